package program

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/function/child"
)

const (
	// A process's clocks and memory are looked at soon after its start, and then ever more rarely.
	firstLook  = 10 * time.Millisecond
	rarestLook = 200 * time.Millisecond
	// startLimit is the least time that a program gets to reach its first read.
	startLimit = time.Minute
	// exitGrace is how long a program has to finish up once its input is closed, and endLimit how long if
	// only its end can prove its answers.
	exitGrace = 5 * time.Second
	endLimit  = 30 * time.Second
	// warnAfter is how long a program whose input stays open may keep its first answer before the log says so.
	warnAfter = 30 * time.Second

	// Without --max-memory, a process may grow by its share of a quarter of the machine's memory, kept
	// within these bounds, or by half its size if that is more.
	leastGrowth = 8 << 20
	mostGrowth  = 128 << 20
	// The memory of a process that keeps answering is measured after this many records, or this long.
	measureRecords = 64
	measureEvery   = 2 * time.Second
)

// watch holds a process to its limits until it has ended.
func (c *copyOf) watch(p *process) {
	for wait := firstLook; ; wait = min(2*wait, rarestLook) {
		select {
		case <-p.ended:
			return
		case <-time.After(wait):
		}
		c.update(func() {
			if now := time.Now(); c.process == p && c.err == nil {
				c.checkClocks(p, now)
				stuck := p.holding > 0 && now.Sub(p.heard) >= rarestLook
				if stuck || now.Sub(p.memory.measured) >= measureEvery || p.lines > 0 && p.memory.base == 0 {
					c.checkMemory(p)
				}
			}
		})
	}
}

func (c *copyOf) checkClocks(p *process, now time.Time) {
	timeout := c.Spec.Timeout
	if p.reading.IsZero() {
		if limit := max(timeout, startLimit); p.Consumed() > 0 {
			p.reading, p.heard = now, now
		} else if now.Sub(p.started) > limit {
			p.killFor(fmt.Sprintf("had read nothing after %s (--timeout)", limit))
		}
		return
	}
	silence := now.Sub(p.heard)
	switch {
	case p.closed && (c.Discard && c.counted(p) || c.Spec.PerGroup && !c.python):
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
	case !p.closed && !c.declared && silence > min(c.patience(p), timeout):
		p.silence = silence
		p.closeInput(now)
		if !c.known().streams {
			p.heard = now // it may not have begun before
		}
	}
	if c.declared && !c.python && p.lines == 0 && silence > warnAfter {
		c.advised.Do(func() {
			c.Advise(fmt.Sprintf("the program has not answered in %s; with --batch or --in-flight "+
				"its input stays open, so it must answer each line without waiting for more", warnAfter))
		})
	}
}

func (c *copyOf) patience(p *process) time.Duration {
	t := c.known()
	if p.echoes && t.streams {
		return max(t.patience, echoPatience)
	}
	return t.patience
}

func (c *copyOf) tooSlow() string {
	return fmt.Sprintf("gave no answer within %s (--timeout)", c.Spec.Timeout)
}

// checkExit ends a process that outstays the end of its input.
func (c *copyOf) checkExit(p *process, now time.Time) {
	if !p.closed {
		return
	}
	waited := min(now.Sub(p.closedAt), now.Sub(p.heard))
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
func (c *copyOf) checkEach(p *process, now time.Time) {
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

// memory follows the size of a process.
type memory struct {
	base     int64 // from which its growth counts; 0 before its first answer
	warm     bool  // it has had its one spurt, as a model has that warms up
	records  int64 // that it had been given when it was last measured
	measured time.Time
}

// checkMemory retires a process that has grown too much, and kills one that cannot be left to finish.
func (c *copyOf) checkMemory(p *process) {
	size, m := p.Memory(), &p.memory
	m.records, m.measured = p.records, time.Now()
	runaway := child.MachineMemory() / 4 * 3
	if c.Spec.MaxMemory > 0 {
		runaway = max(2*c.Spec.MaxMemory, c.Spec.MaxMemory+mostGrowth)
	}
	if size > runaway {
		p.killFor(fmt.Sprintf("grew to %s (--max-memory)", humanize.IBytes(uint64(size))))
	}
	if p.lines == 0 || p.retiring {
		return
	}
	m.base = cmp.Or(m.base, size)
	growth := max(min(max(child.MachineMemory()/4/int64(c.Copies), leastGrowth), mostGrowth), m.base/2)
	switch {
	case size <= cmp.Or(c.Spec.MaxMemory, m.base+growth):
	case !m.warm && c.Spec.MaxMemory == 0:
		m.warm, m.base = true, size
	default:
		p.retiring = true
		c.Log.Info().Int64("bytes", size).Msg("the program has grown too large, so it starts again; see --max-memory")
	}
}
