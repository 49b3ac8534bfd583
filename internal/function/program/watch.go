package program

import (
	"fmt"
	"time"
)

const (
	// A process's timeouts and memory are polled soon after its start, and then ever more rarely.
	firstPoll   = 10 * time.Millisecond
	slowestPoll = 200 * time.Millisecond
	// startLimit is the least time that a program gets to reach its first read.
	startLimit = time.Minute
	// exitGrace is how long a program has to finish up once its input is closed, and endLimit how long if
	// only its end can prove its answers.
	exitGrace = 5 * time.Second
	endLimit  = 30 * time.Second
	// warnAfter is how long a program whose input stays open may keep its first answer before the log says so.
	warnAfter = 30 * time.Second
)

// watch holds a process to its limits until it has ended.
func (c *instance) watch(p *process) {
	for wait := firstPoll; ; wait = min(2*wait, slowestPoll) {
		select {
		case <-p.ended:
			return
		case <-time.After(wait):
		}
		c.update(func() {
			if now := time.Now(); c.process == p && c.err == nil {
				c.checkClocks(p, now)
				stuck := p.holding > 0 && now.Sub(p.lastProgress) >= slowestPoll
				if stuck || now.Sub(p.memory.measured) >= measureEvery || p.lines > 0 && p.memory.base == 0 {
					c.checkMemory(p)
				}
			}
		})
	}
}

func (c *instance) checkClocks(p *process, now time.Time) {
	timeout := c.Spec.Timeout
	if p.reading.IsZero() {
		if limit := max(timeout, startLimit); p.Consumed() > 0 {
			p.reading, p.lastProgress = now, now
		} else if now.Sub(p.started) > limit {
			p.killFor(fmt.Sprintf("had read nothing after %s (--timeout)", limit))
		}
		return
	}
	silence := now.Sub(p.lastProgress)
	switch {
	case p.closed && (c.Discard && c.provenByExit(p) || c.Spec.PerGroup && !c.python):
		// Its lines say little about how far it is.
		if records := max(p.records, int64(p.groupSize())); silence/time.Duration(records) > timeout {
			p.killFor(fmt.Sprintf("had not ended within %s for each record (--timeout)", timeout))
		}
	case p.holding == 0 || p.fault != nil:
		c.checkExit(p, now)
	case c.Spec.Concurrency() > 1:
		c.checkEach(p, now)
	case silence/time.Duration(p.groupSize()) > timeout && (p.closed || c.declared || c.known().streams):
		p.killFor(c.tooSlow())
	case !p.closed && !c.declared && silence > min(c.silenceLimit(p), timeout):
		p.silence = silence
		p.closeInput(now)
		if !c.known().streams {
			p.lastProgress = now // it may not have begun before
		}
	}
	if c.declared && !c.python && p.lines == 0 && silence > warnAfter {
		c.advised.Do(func() {
			c.Advise(fmt.Sprintf("the program has not answered in %s; with --batch or --in-flight "+
				"its input stays open, so it must answer each line without waiting for more", warnAfter))
		})
	}
}

func (c *instance) silenceLimit(p *process) time.Duration {
	t := c.known()
	if p.echoes && t.streams {
		return max(t.silenceLimit, minEchoSilence)
	}
	return t.silenceLimit
}

func (c *instance) tooSlow() string {
	return fmt.Sprintf("gave no answer within %s (--timeout)", c.Spec.Timeout)
}

// checkExit ends a process that outstays the end of its input.
func (c *instance) checkExit(p *process, now time.Time) {
	if !p.closed {
		return
	}
	waited := min(now.Sub(p.closedAt), now.Sub(p.lastProgress))
	limit := min(endLimit, max(c.Spec.Timeout, exitGrace))
	switch proves := len(p.unproven) > 0 && p.fault == nil; {
	case proves && waited > limit:
		c.fail(fmt.Errorf("%s: %s had not ended %s after its input did, so more lines may come: %s, "+
			"or exit at the end of the input", p.unproven[0].place(), c.Spec.Code, limit, addEcho))
	case !proves && waited > exitGrace:
		p.killFor(fmt.Sprintf("was killed, as it had not ended %s after its input did", exitGrace))
	}
}

// checkEach times each request by itself. Once one has expired, the others get a while to finish.
func (c *instance) checkEach(p *process, now time.Time) {
	timeout := c.Spec.Timeout
	var longest time.Duration
	all := true
	for _, r := range p.held {
		took := min(now.Sub(r.sent), now.Sub(p.reading))
		r.expired = took > timeout
		longest, all = max(longest, took), all && r.expired
	}
	p.retiring = p.retiring || longest > timeout
	if all || longest > timeout+min(timeout, endLimit) {
		p.killFor(c.tooSlow())
	}
}
