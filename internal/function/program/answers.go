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
)

// read takes in a process's output, and then its end.
func (c *copyOf) read(p *process) {
	defer close(p.ended)
	var pending []byte
	for {
		pending = slices.Grow(pending, readSize)
		n, err := p.Read(pending[len(pending):cap(pending)])
		end := bytes.LastIndexByte(pending[len(pending):len(pending)+n], '\n')
		whole := len(pending) + end + 1
		pending = pending[:len(pending)+n]
		if end >= 0 {
			more := c.hearLines(p, bytes.Clone(pending[:whole]))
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
		c.hearLines(p, pending)
	}
	c.update(func() {
		if exit.Status != 0 {
			p.lastWords = append(p.lastWords, printable(pending))
		}
		if c.process = nil; c.err == nil {
			c.conclude(p, exit)
		}
	})
}

func (c *copyOf) tooMuch() error {
	return fmt.Errorf("%s printed more than %s at once: answer with fewer or smaller rows",
		c.Spec.Code, humanize.IBytes(maxOutput))
}

// hearLines reports whether many more answers are about to come.
func (c *copyOf) hearLines(p *process, text []byte) (more bool) {
	c.update(func() {
		before, now := p.lines, time.Now()
		for line := range bytes.Lines(text) {
			if line = clean(line); len(line) > 0 && c.err == nil {
				c.hear(p, line, now)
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
func (c *copyOf) progressed(p *process, now time.Time) {
	if p.firstLine.IsZero() {
		p.firstLine = now
	}
	gap := now.Sub(p.heard)
	p.heard, p.lastLine = now, now
	if p.reading.IsZero() {
		p.reading, gap = now, 0
	}
	c.learn(func(t *traits) {
		t.answered = true
		if !p.closed {
			t.streams, t.holds = true, false
		}
		if t.streams {
			t.patience = max(t.patience, 2*(gap+p.silence))
		}
	})
	if p.holding == 0 && !p.closed && p.records-p.memory.records >= measureRecords {
		c.checkMemory(p)
	}
}

// hear finds the request that a line answers.
func (c *copyOf) hear(p *process, line []byte, now time.Time) {
	if p.fault != nil {
		p.lastWords = append(p.lastWords[:min(len(p.lastWords), tailLines)], printable(line))
		return
	}
	reply := c.parse(line)
	r := p.held[reply.line]
	switch {
	case reply.fault != "" && !c.Discard:
		// It may be the last words of a crash, as PHP prints them. How the process ends will tell.
		p.fault = c.errorAt(p, "printed %s, %s", column.Show(line), reply.fault)
		p.lastWords = append(p.lastWords, printable(line))
		p.closeInput(now)
		return
	case reply.fault != "" && !c.counted(p) && !c.python:
		return
	case c.Spec.PerGroup && !c.python:
		p.group = append(p.group, line)
		if p.groupBytes += len(line); p.groupBytes > maxOutput {
			c.fail(c.tooMuch())
		}
		return
	case reply.echoed && r == nil:
		c.fail(c.errorAt(p, "answered with _line %d, which is no record that awaits an answer: "+
			"print one line for each record, and anything else to standard error", reply.line))
		return
	case reply.echoed:
		c.checkEcho(p)
	case p.holding == 0 && c.Discard:
		c.learn(func(t *traits) { t.chatty = !t.echoes })
		p.lines++
		return
	case p.holding == 0:
		c.fail(fmt.Errorf("%s printed a line too many, %s: print one line for each record, "+
			"and anything else to standard error", c.Spec.Code, column.Show(line)))
		return
	case reply.hasRows && !c.Discard && (p.echoes && c.Spec.Batch == 0 || c.Spec.Concurrency() > 1):
		c.fail(c.errorAt(p, `printed %s, which lacks the "_line" that it needs with --in-flight, or once any answer `+
			`has one: add it, and print anything but answers to standard error`, column.Show(line)))
		return
	case !p.shuffled:
		r, p.bare = p.inOrder[0], true
	}
	if r != nil {
		p.release(r, c.python)
	}
	if p.shuffled && (p.bare || r == nil) {
		c.fail(c.errorAt(p, `answers out of order, or has left out or added a line, and some answers have no "_line": `+
			`add it to each, as in {"_line": 7} for no row`))
		return
	}
	if c.err == nil {
		c.accept(p, r, reply, len(line))
	}
}

// checkEcho notes that the program echoes, which all its answers with rows then must.
func (c *copyOf) checkEcho(p *process) {
	if p.echoes {
		return
	}
	p.echoes = true
	c.learn(func(t *traits) { t.echoes, t.chatty = true, false })
	if i := slices.IndexFunc(p.unproven, func(r *request) bool { return r.hasRows }); i >= 0 && !c.Discard {
		c.fail(fmt.Errorf(`%s: %s printed %s, which lacks the "_line" that its other answers have: add it, and print `+
			`anything but answers to standard error`, p.unproven[i].place(), c.Spec.Code,
			column.Show(p.unproven[i].answers[0].JSON)))
	}
}

// accept hands over a request's answers, at once if they are sure to be its own.
func (c *copyOf) accept(p *process, r *request, reply reply, size int) {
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
	for !c.counted(p) && len(p.unproven) > 0 && p.unproven[0].provenBy <= p.lines {
		p.unproven[0].finish(p.unproven[0].answers...)
		p.unproven = p.unproven[1:]
	}
}

// errorAt returns an error about the program, at the first record that it has not answered.
func (c *copyOf) errorAt(p *process, format string, args ...any) error {
	text := c.Spec.Code.String() + " " + fmt.Sprintf(format, args...)
	if held := p.unanswered(); len(held) > 0 {
		return fmt.Errorf("%s: %s", held[0].place(), text)
	}
	return errors.New(text)
}

// appendRequest appends a request's line. The runner's starts with a number, which it echoes.
func (c *copyOf) appendRequest(dst []byte, r *request) []byte {
	if c.python {
		dst = append(strconv.AppendInt(dst, r.number, 10), ' ')
	}
	switch {
	case c.Spec.PerGroup && c.python:
		dst = append(append(append(dst, '['), bytes.ReplaceAll(r.inputs[0].JSON, []byte("\n"), []byte(","))...), ']')
	case c.Spec.Batch > 0:
		separator := byte('[')
		for _, in := range r.inputs {
			dst = append(append(dst, separator), in.JSON...)
			separator = ','
		}
		dst = append(dst, ']')
	default:
		dst = append(dst, r.inputs[0].JSON...)
	}
	return append(dst, '\n')
}

// parse reads a line. What it returns holds until the next.
func (c *copyOf) parse(line []byte) reply {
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
