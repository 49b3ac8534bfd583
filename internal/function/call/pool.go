package call

import (
	"context"
	"crypto/sha256"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
)

// minOpenItems bounds the items that wait for their calls, each of which may hold its parsed records.
// A pool with more in flight may have two for each call.
const minOpenItems = 1024

// Options describes a Pool.
type Options struct {
	Spec   job.Function
	Copies int             // of the code, at most
	New    func() Function // makes one
	// Version is all that decides an answer besides the record.
	Version string
	Ledger  Ledger // nil keeps nothing
	// Share runs work when the process has a worker free for it. Calls with several in flight mostly
	// wait, and do not go through it.
	Share func(ctx context.Context, work func())
}

// Pool makes one run's calls in one worker process. Items put their records into one queue, and each
// copy of the code takes a group from it whenever it has room.
type Pool struct {
	Options
	version [sha256.Size]byte
	ctx     context.Context
	stop    context.CancelCauseFunc
	changed chan struct{}
	groups  sync.WaitGroup

	mu        sync.Mutex
	copies    []*copyState
	running   int // groups
	queue     queue
	sizer     sizer
	throttle  throttle
	crashes   crashes
	items     map[*Item]bool // that have unanswered calls
	preparing int            // items that are announced and have not yet queued their calls
	halted    bool
	paused    bool
	timer     *time.Timer // wakes the pool after a pause
	status    job.CallStatus
}

type copyState struct {
	Function
	running int             // groups
	kept    <-chan struct{} // for its last group, if it has not waited for that
}

// NewPool returns a pool that works until ctx ends or Close is called.
func NewPool(ctx context.Context, options Options) *Pool {
	p := &Pool{
		Options: options, version: sha256.Sum256([]byte(options.Version)),
		changed: make(chan struct{}, 1), items: map[*Item]bool{},
		sizer: newSizer(options.Spec), throttle: newThrottle(options.Copies * options.Spec.Concurrency()),
	}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	p.timer = time.AfterFunc(math.MaxInt64, func() { p.update(func() {}) })
	return p
}

// Changed signals that Occupied or Status may have changed.
func (p *Pool) Changed() <-chan struct{} { return p.changed }

// Occupied counts the copies that want no further item, and the items that wait for a copy. While it is
// less than Copies, the pool wants that many more items.
func (p *Pool) Occupied() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := min(p.Copies, p.room(time.Now()))
	if p.queue.size >= p.sizer.least() {
		wanted = 0
	}
	if p.throttle.outage() && len(p.queue.fresh) == 0 {
		wanted = max(wanted, 1) // only another record can show that the failing ones are at fault
	}
	if wanted <= 0 || len(p.items) >= max(minOpenItems, 2*p.throttle.most) {
		return p.Copies + p.preparing + len(p.queue.fresh)
	}
	return p.Copies + p.preparing - wanted
}

// Status returns the pool's state, for the streamer.
func (p *Pool) Status() job.CallStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	status.Slowed, status.Outage = p.throttle.slowed(time.Now()), p.throttle.lasting(time.Now())
	if status.Slowed == 0 && !status.Outage {
		status.Retry = ""
	}
	return status
}

// Heed takes in the state of the run. While it is paused, and once it is halted, the calls in flight finish and
// no more start. slowed is the share of their concurrency that most of its workers have given up, and this one is to.
func (p *Pool) Heed(halted, paused bool, slowed float64) {
	p.update(func() { p.halted, p.paused, p.throttle.others = halted, paused, slowed })
}

// Close abandons the calls in flight, and ends the copies, all at once since each may take its time.
func (p *Pool) Close() error {
	p.update(func() { p.stop(nil) })
	p.timer.Stop()
	p.groups.Wait()
	errs := make([]error, len(p.copies))
	var closing sync.WaitGroup
	for i, c := range p.copies {
		closing.Go(func() { errs[i] = c.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

// update runs change under the lock, and then starts whatever can start.
func (p *Pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.ctx.Err() == nil {
		p.advance(time.Now())
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *Pool) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool) submit(it *Item, calls []*call) {
	p.preparing--
	p.status.Reused += int64(it.Reused)
	p.items[it], it.open = true, len(calls)
	p.queue.add(calls, time.Now())
	p.finishItem(it)
}

// finishItem lets an item's Run return, if it has nothing more to wait for.
func (p *Pool) finishItem(it *Item) {
	if p.items[it] && (it.open == 0 || p.halted && it.inFlight == 0) {
		delete(p.items, it)
		it.halted = it.open > 0
		close(it.done)
	}
}

// room is how many more groups may start now.
func (p *Pool) room(now time.Time) int {
	if p.halted || p.paused || p.crashes.stopsCalls() {
		return 0
	}
	return p.throttle.allowed(now) - p.running
}

func (p *Pool) advance(now time.Time) {
	wake := p.throttle.pausedUntil
	for p.room(now) > 0 && p.queue.size > 0 {
		if due := p.queue.due(p.sizer.least(), p.preparing > 0, now); due.After(now) {
			wake = due
			break
		}
		p.start(p.queue.take(p.sizer.most(p.throttle.slowed(now) > 0), p.throttle.outage()))
	}
	if due := p.judgeCrashes(now); due.After(now) {
		wake = due
	}
	if wake.After(now) {
		p.timer.Reset(wake.Sub(now))
	}
	if p.halted {
		for it := range p.items {
			p.finishItem(it)
		}
	}
}

// freeCopy returns the copy that has least to do. It makes another only if all are at work.
func (p *Pool) freeCopy() *copyState {
	if len(p.copies) < p.Copies && !slices.ContainsFunc(p.copies, func(c *copyState) bool { return c.running == 0 }) {
		p.copies = append(p.copies, &copyState{Function: p.New()})
	}
	return slices.MinFunc(p.copies, func(a, b *copyState) int { return a.running - b.running })
}
