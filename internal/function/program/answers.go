package program

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/column"
)

const (
	// maxOutput bounds the answers to one group of records, which are all held until it is done.
	maxOutput = 256 << 20
	readSize  = 32 << 10
	// Reading pauses for gatherPause while more than gatherLines answers are to come, so that a quick
	// program that flushes each line does not wake us for each.
	gatherLines = 64
	gatherPause = 500 * time.Microsecond

	oneLineEach = "print one line for each record, and anything else to standard error"
)

// read takes in a process's output, and then its end.
func (c *instance) read(p *process) {
	defer close(p.ended)
	var pending []byte
	for {
		pending = slices.Grow(pending, readSize)
		n, err := p.Read(pending[len(pending):cap(pending)])
		end := bytes.LastIndexByte(pending[len(pending):len(pending)+n], '\n')
		whole := len(pending) + end + 1
		pending = pending[:len(pending)+n]
		if end >= 0 {
			more := c.handleLines(p, bytes.Clone(pending[:whole]))
			pending = pending[:copy(pending, pending[whole:])]
			if more && n < 1<<10 {
				time.Sleep(gatherPause)
			}
		}
		if len(pending) > maxOutput {
			pending = nil
			c.update(func() { c.fail(c.tooMuch()) })
		}
		if err != nil {
			break
		}
	}
	exit := p.Wait()
	c.stderr.flush()
	if exit.Status == 0 {
		c.handleLines(p, pending)
	}
	c.update(func() {
		if exit.Status != 0 {
			p.strayOutput = append(p.strayOutput, printable(pending))
		}
		if c.process = nil; c.err == nil {
			c.handleExit(p, exit)
		}
	})
}

func (c *instance) tooMuch() error {
	return fmt.Errorf("%s printed more than %s at once: answer with fewer or smaller rows",
		c.Spec.Code, humanize.IBytes(maxOutput))
}

// handleLines reports whether many more answers are about to come.
func (c *instance) handleLines(p *process, text []byte) (more bool) {
	c.update(func() {
		before, now := p.lines, time.Now()
		for line := range bytes.Lines(text) {
			if line = clean(line); len(line) > 0 && c.err == nil {
				c.handleLine(p, line, now)
			}
		}
		if p.lines > before {
			c.progressed(p, now)
		}
		more = p.holding > gatherLines && c.Spec.Concurrency() == 1
	})
	return more
}

// progressed notes that the process has answered.
func (c *instance) progressed(p *process, now time.Time) {
	if p.firstLine.IsZero() {
		p.firstLine = now
	}
	gap := now.Sub(p.lastProgress)
	p.lastProgress, p.lastLine = now, now
	if p.reading.IsZero() {
		p.reading, gap = now, 0
	}
	c.learn(func(t *behavior) {
		t.answered = true
		if !p.closed {
			t.streams, t.buffers = true, false
		}
		if t.streams {
			t.silenceLimit = max(t.silenceLimit, 2*(gap+p.silence))
		}
	})
	if p.holding == 0 && !p.closed && p.records-p.memory.records >= measureRecords {
		c.checkMemory(p)
	}
}

// handleLine finds the request that a line answers.
func (c *instance) handleLine(p *process, line []byte, now time.Time) {
	if p.fault != nil {
		p.strayOutput = append(p.strayOutput[:min(len(p.strayOutput), tailLines)], printable(line))
		return
	}
	reply := c.parse(line)
	r := p.held[reply.line]
	switch {
	case reply.fault != "" && !c.Discard:
		// It may be the last words of a crash, as PHP prints them. How the process ends will tell.
		p.fault = c.errorAt(p, "printed %s, %s", column.Show(line), reply.fault)
		p.strayOutput = append(p.strayOutput, printable(line))
		p.closeInput(now)
		return
	case reply.fault != "" && !c.provenByExit(p) && !c.python:
		return
	case c.Spec.PerGroup && !c.python:
		p.group = append(p.group, line)
		if p.groupBytes += len(line); p.groupBytes > maxOutput {
			c.fail(c.tooMuch())
		}
		return
	case reply.echoed && r == nil:
		c.fail(c.errorAt(p, "answered with _line %d, which is no record that awaits an answer: "+
			oneLineEach, reply.line))
		return
	case reply.echoed:
		c.checkEcho(p)
	case p.holding == 0 && c.Discard:
		c.learn(func(t *behavior) { t.chatty = !t.echoes })
		p.lines++
		return
	case p.holding == 0:
		c.fail(fmt.Errorf("%s printed a line too many, %s: "+oneLineEach, c.Spec.Code, column.Show(line)))
		return
	case reply.hasRows && !c.Discard && (p.echoes && c.Spec.Batch == 0 || c.Spec.Concurrency() > 1):
		c.fail(c.errorAt(p, `printed %s, which lacks the "_line" that it needs with --in-flight, or once any answer `+
			`has one: add it, and print anything but answers to standard error`, column.Show(line)))
		return
	case !p.outOfOrder:
		r, p.placedByOrder = p.inOrder[0], true
	}
	if r != nil {
		p.release(r, c.python)
	}
	if p.outOfOrder && (p.placedByOrder || r == nil) {
		c.fail(c.errorAt(p, `answers out of order, or has left out or added a line, and some answers have no "_line": `+
			`add it to each, as in {"_line": 7} for no row`))
		return
	}
	if c.err == nil {
		c.accept(p, r, reply, len(line))
	}
}

// checkEcho notes that the program echoes, which all its answers with rows then must.
func (c *instance) checkEcho(p *process) {
	if p.echoes {
		return
	}
	p.echoes = true
	c.learn(func(t *behavior) { t.echoes, t.chatty = true, false })
	if i := slices.IndexFunc(p.unproven, func(r *request) bool { return r.hasRows }); i >= 0 && !c.Discard {
		c.fail(fmt.Errorf(`%s: %s printed %s, which lacks the "_line" that its other answers have: add it, and print `+
			`anything but answers to standard error`, p.unproven[i].place(), c.Spec.Code,
			column.Show(p.unproven[i].answers[0].JSON)))
	}
}

// accept hands over a request's answers, at once if they are sure to be its own.
func (c *instance) accept(p *process, r *request, reply reply, size int) {
	answers, fault := c.scanner.answersFor(reply, r.inputs, c.python)
	if r.bytes += size; r.bytes > maxOutput {
		c.fail(c.tooMuch())
		return
	}
	if fault != "" {
		c.fail(fmt.Errorf("%s: %s %s", r.place(), c.Spec.Code, fault))
		return
	}
	if reply.echoed {
		r.finish(answers...)
	} else {
		// Its position holds if all that the process has now are answered in order, too.
		r.answers, r.hasRows, r.provenBy = slices.Clone(answers), reply.hasRows, p.given
		p.unproven = append(p.unproven, r)
	}
	for !c.provenByExit(p) && len(p.unproven) > 0 && p.unproven[0].provenBy <= p.lines {
		p.unproven[0].finish(p.unproven[0].answers...)
		p.unproven = p.unproven[1:]
	}
}

// errorAt returns an error about the program, at the first record that it has not answered.
func (c *instance) errorAt(p *process, format string, args ...any) error {
	text := c.Spec.Code.String() + " " + fmt.Sprintf(format, args...)
	if held := p.unanswered(); len(held) > 0 {
		return fmt.Errorf("%s: %s", held[0].place(), text)
	}
	return errors.New(text)
}

// parse reads a line. What it returns holds until the next.
func (c *instance) parse(line []byte) reply {
	if !c.python {
		return c.scanner.reply(line, c.Spec.Batch > 0)
	}
	number, text, _ := bytes.Cut(line, []byte{' '})
	reply := c.scanner.reply(text, c.Spec.Batch > 0)
	if reply.fault != "" && !c.Discard {
		reply = notARow(text, c.Spec.Batch > 0)
	}
	reply.line, _ = strconv.ParseInt(string(number), 10, 64)
	reply.echoed = true
	return reply
}
