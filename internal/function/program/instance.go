package program

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/function/child"
)

// instance is one copy of a program, with one process at a time. Callers queue requests, and whoever holds
// the lock sends them to the process.
type instance struct {
	*Program
	stderr *stderrLog

	lock         sync.Mutex
	process      *process // nil between processes
	waiting      []*request
	failedStarts int
	err          error
	reported     bool          // a Call has returned err
	stopped      chan struct{} // closed when err is set
	scanner      scanner
	buffer       []byte
}

// Call implements call.Function.
func (c *instance) Call(ctx context.Context, in []call.Input, answered func(int, call.Answer)) (time.Duration, error) {
	size := max(c.Spec.Batch, 1)
	x := &pendingCall{answered: answered, open: (len(in) + size - 1) / size, done: make(chan struct{})}
	requests := make([]request, x.open)
	c.update(func() {
		for i := range requests {
			requests[i] = request{pendingCall: x, inputs: in[i*size : min((i+1)*size, len(in))], first: i * size}
			c.waiting = append(c.waiting, &requests[i])
		}
	})
	select {
	case <-x.done:
	case <-c.stopped:
	case <-ctx.Done():
		c.update(func() { c.fail(ctx.Err()) })
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.reported = c.err != nil
	return x.setup, c.err
}

// Close lets the process end in its own way. It is an error if that had more to say than its answers.
func (c *instance) Close() error {
	var p *process
	c.update(func() {
		if p = c.process; p != nil {
			p.retiring = true
		}
	})
	if p != nil {
		<-p.ended
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.reported {
		return nil
	}
	return c.err
}

func (c *instance) update(change func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	change()
	if c.err == nil {
		c.feed()
	}
}

// fail ends the copy for good.
func (c *instance) fail(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	close(c.stopped)
	if c.process != nil {
		c.process.Kill()
	}
}

// provenByExit reports whether answers are matched to records by position alone. Only the process's exit
// then shows that it printed no line too many.
func (c *instance) provenByExit(p *process) bool {
	return !p.echoes && c.Spec.Batch == 0 && c.Spec.Concurrency() == 1
}

// feed starts a process if one is needed, gives it what it may have, and closes its input when it is due.
func (c *instance) feed() {
	if c.process == nil && len(c.waiting) > 0 {
		c.start()
	}
	p := c.process
	if p == nil || p.closed {
		return
	}
	// Where no rows are kept, no answer can be misplaced.
	oneAtATime := c.provenByExit(p) && (!c.Discard || !p.closesAtOnce)
	now := time.Now()
	c.buffer = c.buffer[:0]
	for i := 0; i < len(c.waiting) && !p.retiring && (!oneAtATime || p.holding == 0); {
		r := c.waiting[i]
		if !p.hasRoomFor(r) {
			break
		}
		if c.holdsSameLine(p, r) {
			if i++; c.Spec.Concurrency() == 1 {
				break
			}
			continue
		}
		copy(c.waiting[1:i+1], c.waiting[:i])
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		c.give(p, r, now)
	}
	if len(c.buffer) > 0 {
		p.Send(c.buffer)
	}
	if p.closesAtOnce || p.holding == 0 && (p.retiring || c.provenByExit(p) || len(c.waiting) > 0) {
		p.closeInput(now)
	}
}

// holdsSameLine reports whether the process has a record, of another file, that an echo could not tell from
// one of the request's.
func (c *instance) holdsSameLine(p *process, r *request) bool {
	return !c.python && slices.ContainsFunc(r.inputs, func(in call.Input) bool { return p.held[in.Line] != nil })
}

func (c *instance) give(p *process, r *request, now time.Time) {
	p.given++
	r.number, r.offset, r.sent, r.expired = p.given, p.bytes, now, false
	before := len(c.buffer)
	c.buffer = c.appendRequest(c.buffer, r)
	p.bytes += int64(len(c.buffer) - before)
	p.hold(r, c.python, now)

	p.records += int64(len(r.inputs))
	p.retiring = r.last || c.Spec.RestartAfter > 0 && p.records >= c.Spec.RestartAfter
}

func (c *instance) start() {
	cmd, err := c.command()
	if err != nil {
		c.fail(err)
		return
	}
	cmd.Env = c.Environment
	t := c.known()
	closesAtOnce := c.Spec.PerGroup && !c.python || t.buffers || t.chatty || c.waiting[0].skipped
	c.stderr.takeTail()
	// A terminal makes a program flush each line. The runner does so by itself.
	started, err := child.Start(cmd, !c.python && !closesAtOnce, c.stderr)
	if err != nil {
		c.fail(&call.BrokenError{Reason: fmt.Sprintf("%s does not start: %v", c.Spec.Code, err)})
		return
	}
	c.process = newProcess(started, closesAtOnce)
	c.process.echoes = t.echoes
	go c.read(c.process)
	go c.watch(c.process)
}
