package program

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/function/child"
)

const (
	// attempts is how often a record fails by itself before it is rejected, and how often a program
	// that has worked may fail to start.
	attempts = 2
	// narrowing is how many times fewer records a process holds after each crash among them.
	narrowing = 4
	// The shell's statuses for a command that it cannot run.
	statusNotExecutable, statusNotFound = 126, 127
)

// handleExit decides on the open requests of a process that has ended: each is answered, queued again or failed.
func (c *instance) handleExit(p *process, exit child.Exit) {
	failed := exit.Status != 0 || p.killedFor != ""
	failure := withOutput(withOutput(cmp.Or(p.killedFor, exit.How), c.stderr.takeTail()), p.strayOutput)
	held := p.unanswered()
	unrunnable := (exit.Status == statusNotExecutable || exit.Status == statusNotFound) && !c.known().answered
	switch {
	case exit.Consumed == 0 || unrunnable:
		if !failed {
			failure = "ended without reading its input"
		}
		c.failedStart(slices.Concat(p.unproven, held), failure)
		return
	case p.fault != nil && (!failed || p.killedFor != ""):
		c.fail(p.fault)
		return
	}
	c.failedStarts = 0

	// What it never read cannot be to blame, and a line that stood for such a request was one too many.
	isUnread := func(r *request) bool { return r.offset >= exit.Consumed }
	open := slices.Concat(p.unproven, held)
	if slices.ContainsFunc(p.unproven, isUnread) && !c.Discard && c.provenByExit(p) && !failed {
		c.fail(fmt.Errorf("%s: %s printed a line too many: "+oneLineEach, open[0].place(), c.Spec.Code))
		return
	}
	unread := slices.DeleteFunc(slices.Clone(open), func(r *request) bool { return !isUnread(r) })
	c.waiting = slices.Concat(unread, c.waiting)
	held, p.unproven = slices.DeleteFunc(held, isUnread), slices.DeleteFunc(p.unproven, isUnread)

	switch {
	case !failed && (len(held) == 0 || p.closed && (c.Discard || c.Spec.PerGroup && !c.python)):
		c.succeed(p, held)
	case !failed && p.closed && p.given == 1:
		c.fail(fmt.Errorf("%s: %s printed no line for this record: print one for each, and null for a record that "+
			"gives no row", held[0].place(), c.Spec.Code))
	case !failed && !p.closed && p.echoes && p.lines > 0:
		c.waiting = slices.Concat(p.unproven, held, c.waiting) // it chose to exit after some answers
	case len(held)+len(p.unproven) == 0:
		c.Log.Warn().Str("detail", "it "+failure).Msg("the program ended with no record at hand")
	case c.provenByExit(p) && !p.closesAtOnce || p.given == 1:
		c.blameLast(p, held, failure)
	default:
		c.blameSome(p, held, failure)
	}
}

func (c *instance) failedStart(open []*request, failure string) {
	c.waiting = slices.Concat(open, c.waiting)
	if c.failedStarts++; c.failedStarts >= attempts || !c.known().answered {
		c.fail(&call.BrokenError{Reason: fmt.Sprintf("%s does not start: it %s", c.Spec.Code, failure)})
	}
}

// succeed follows a good end, which proves the lines before it. Requests are still held if they are a
// group, or were run only for their effects.
func (c *instance) succeed(p *process, held []*request) {
	all := slices.Concat(p.unproven, held)
	if c.Discard && p.lines != p.given && !p.echoes && len(all) > 0 && !c.Spec.PerGroup {
		c.learn(func(t *behavior) { t.chatty = !c.declared })
		rejected := slices.IndexFunc(p.unproven, func(r *request) bool { return refuses(r.answers[0]) })
		if rejected >= 0 && len(all) > 1 {
			c.fail(fmt.Errorf(`%s: %s printed %s, but %d lines for the %d records from here: `+
				`add the record's "_line" to it`,
				all[0].place(), c.Spec.Code, p.unproven[rejected].answers[0].JSON, p.lines, len(all)))
			return
		}
	}
	if p.closed && !c.Spec.PerGroup {
		c.measure(p, all)
	}
	for _, r := range p.unproven {
		r.finish(r.answers...)
	}
	for _, r := range held {
		r.finish(c.groupAnswer(p.group))
	}
	if len(all) > 0 {
		c.learn(func(t *behavior) { t.answered = true })
	}
}

func refuses(a call.Answer) bool { return a.Rejected || a.Retry != "" }

// groupAnswer makes one answer of any number of lines.
func (c *instance) groupAnswer(lines [][]byte) call.Answer {
	for _, line := range lines {
		if reply := c.scanner.reply(line, false); reply.fault == "" && refuses(reply.parts[0].Answer) {
			return reply.parts[0].Answer
		}
	}
	if len(lines) == 0 {
		return call.Answer{JSON: null}
	}
	return call.Answer{JSON: bytes.Join(lines, []byte("\n"))}
}

// measure learns from a process that ended well after its input did, for the sake of speed alone.
func (c *instance) measure(p *process, open []*request) {
	now := time.Now()
	life, n := now.Sub(p.started), time.Duration(p.given)
	heldBack := p.firstLine.IsZero() || p.firstLine.After(p.closedAt)
	if heldBack && !c.declared && (p.silence > 0 || c.known().buffers) {
		worked := now.Sub(p.closedAt)
		if p.reading.After(p.closedAt) {
			worked = now.Sub(p.reading)
		}
		c.learn(func(t *behavior) { t.heldBack(p.silence, worked/n) })
	}
	t := c.known()
	switch {
	case c.provenByExit(p) || t.buffers:
		c.restarted()
	case p.silence > 0:
		c.Log.Info().Stringer("silence", p.silence.Round(time.Second)).Msg("the program was silent, so its input " +
			"was closed, and it starts again; --in-flight N says that it answers as it goes")
	}
	if len(open) == 0 || t.buffers && c.provenByExit(p) && !c.Discard {
		return
	}
	setup := cmp.Or(t.setup, life/2)
	if !heldBack && n > 1 {
		setup = max(life-p.lastLine.Sub(p.firstLine)*n/(n-1), p.reading.Sub(p.started))
		c.learn(func(t *behavior) { t.setup = setup })
	} else if p.closesAtOnce {
		setup = min(setup, life/2)
		c.learn(func(t *behavior) { t.setup = setup })
	}
	open[0].setup += setup
}

// blameLast follows the failure of a process that took one request at a time. Its earlier answers cannot
// be counted, so their requests go again, in a process that ends before the suspect.
func (c *instance) blameLast(p *process, held []*request, failure string) {
	open := slices.Concat(p.unproven, held)
	suspect, earlier := open[len(open)-1], open[:len(open)-1]
	// Where no row can be misplaced, it matters more that effects are not repeated.
	if t := c.known(); c.Discard && !t.chatty && t.restarts > 0 {
		for _, r := range earlier {
			r.finish(r.answers...)
		}
	} else if len(earlier) > 0 {
		earlier[len(earlier)-1].last = true
		c.waiting = slices.Concat(earlier, c.waiting)
	}
	suspect.maxHeld, suspect.last, suspect.skipped = 1, c.provenByExit(p), suspect.skipped || p.silence > 0
	if len(open) > 1 || !c.blame(suspect, failure) {
		c.waiting = slices.Concat([]*request{suspect}, c.waiting)
	}
}

// blameSome follows the failure of a process that may have been at work on several requests.
func (c *instance) blameSome(p *process, held []*request, failure string) {
	if c.provenByExit(p) || len(held) == 0 {
		held, p.unproven = slices.Concat(p.unproven, held), nil
	}
	timedOut := slices.ContainsFunc(held, func(r *request) bool { return r.expired })
	var again []*request
	for i, r := range held {
		// One that timed out while the process went on answering was not held up by another.
		sure := len(held) == 1 || r.expired && p.lastProgress.Sub(r.sent) > c.Spec.Timeout/2
		if sure && c.blame(r, failure) {
			continue
		}
		switch {
		case timedOut && (sure || !r.expired):
		case i == 0: // the culprit, if the program goes in order
			r.maxHeld = 1
		default:
			r.maxHeld = max(len(held)/narrowing, 1)
		}
		r.skipped = r.maxHeld == 1 && p.silence > 0
		again = append(again, r)
	}
	c.waiting = slices.Concat(again, p.unproven, c.waiting)
}

// blame counts a failure that is surely a request's own, and reports whether that has finished it. A batch
// gets no second attempt, since its halves follow.
func (c *instance) blame(r *request, failure string) (finished bool) {
	if r.failures++; r.failures < attempts && len(r.inputs) == 1 {
		return false
	}
	r.finish(call.Answer{Failure: "the program " + failure, OfBatch: len(r.inputs) > 1})
	return true
}
