package streamer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/streamer/window"
)

const (
	// tick is the step of the window's clock.
	tick = 50 * time.Millisecond
	// largeItem is the size past which sending an item may wait for its worker, which the other
	// members must not have to.
	largeItem = 1 << 20
)

// coordinator joins a run's window to NATS and the clock. Whatever changes under its lock is followed by
// the messages that it caused, and wakes whoever waits.
type coordinator struct {
	conn  *bus.Conn
	notes *notes
	fail  context.CancelCauseFunc
	read  map[string]bool // the folded names of the fields that expressions use

	mu             sync.Mutex
	changed        *sync.Cond
	window         *window.Window
	beat           protocol.Beat
	setup          *protocol.Setup
	members        map[string]bool // all that were heard
	paused, ending bool
	writers        writers
	calls          calls
	callers        callers
	relay          relay

	survey    mapping.Survey               // of the rows that wait for a table
	unsettled map[*window.Source]unsettled // sources that need a survey, with the value that showed it
	meter     meter
}

// start lets the coordinator hear its members. The returned function announces the end of the run.
func (c *coordinator) start(ctx context.Context) (end func(last bool), err error) {
	c.changed = sync.NewCond(&c.mu)
	c.members, c.unsettled = map[string]bool{}, map[*window.Source]unsettled{}
	c.calls.replies = map[int64]*protocol.Reply{}
	c.callers = callers{refused: map[string]bool{}, tallies: map[string]tally{}}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.relay = newRelay(ctx)

	var stops []func()
	stop := func() {
		for _, stop := range stops {
			stop()
		}
	}
	hear := func(m protocol.Message) { c.update(func() { c.hear(m) }) }
	for _, subscribe := range []func() (func(), error){
		func() (func(), error) { return protocol.Listen(c.conn, c.beat.Run, protocol.Streamer, hear) },
		func() (func(), error) { return protocol.Subscribe(c.conn, protocol.Refusals(c.beat.Run), hear) },
		func() (func(), error) {
			return protocol.Subscribe(c.conn, protocol.Hello, func(protocol.Message) { c.update(c.announce) })
		},
	} {
		unsubscribe, err := subscribe()
		if err != nil {
			stop()
			cancel()
			return nil, err
		}
		stops = append(stops, unsubscribe)
	}

	var clock sync.WaitGroup
	clock.Go(func() { c.keepTime(ctx) })
	return func(last bool) {
		cancel()
		clock.Wait()
		stop()
		c.update(func() {
			c.beat.Ended, c.beat.Last = true, last
			c.announce()
		})
	}, nil
}

// keepTime drives the window's clock. That stands still while this process is frozen or cut off
// from NATS, since members' silence then says nothing about them.
func (c *coordinator) keepTime(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	last := time.Now()
	for n := 0; ; n++ {
		c.update(func() {
			elapsed := min(time.Since(last), 4*tick)
			last = time.Now()
			c.measure(elapsed) // a tick may hand out all that waited for the rate, which would look like a slow source
			if c.conn.Connected() {
				c.window.Tick(elapsed)
			}
			if n%int(protocol.Heartbeat/tick) == 0 {
				c.beat.Slowed = c.window.Calls().Slowed
				c.announce()
			}
		})
		select {
		case <-ticker.C:
		case err := <-c.conn.Failed():
			c.fail(err)
			return
		case <-ctx.Done():
			return
		}
	}
}

// update runs change under the lock.
func (c *coordinator) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	position, committed, epoch := c.window.Progress()
	halted := c.window.Halted()
	paused := c.paused && !c.window.Writing() // a batch may need calls made again
	if b := &c.beat; committed != b.Committed || epoch != b.Epoch || halted != b.Halted || paused != b.Paused {
		b.Position, b.Committed, b.Epoch, b.Halted, b.Paused = position, committed, epoch, halted, paused
		c.announce()
	}
	for _, out := range c.window.Outbox() {
		c.tell(out.Member, out.Message)
	}
	c.changed.Broadcast()
}

// await waits until ready, which runs under the lock after each change and each tick, is true.
func (c *coordinator) await(ctx context.Context, ready func() bool) error {
	defer context.AfterFunc(ctx, func() { c.update(func() {}) })()
	c.mu.Lock()
	defer c.mu.Unlock()
	for ctx.Err() == nil {
		if ready() {
			return nil
		}
		c.changed.Wait()
	}
	return context.Cause(ctx)
}

func (c *coordinator) announce() {
	c.check(protocol.Publish(c.conn, protocol.Beats, protocol.Message{Beat: &c.beat}))
}

func (c *coordinator) tell(member string, m protocol.Message) {
	send := func() { c.check(protocol.Tell(c.conn, c.beat.Run, member, m)) }
	if len(m.Body) > largeItem {
		go send()
		return
	}
	send()
}

func (c *coordinator) check(err error) {
	if err != nil {
		c.fail(err)
	}
}

// adopt makes a setup the run's, and sends it ahead of anything that depends on it.
func (c *coordinator) adopt(setup protocol.Setup) {
	c.update(func() {
		setup.Number, setup.Database = 1, c.writers.database
		if c.setup != nil {
			setup.Number = c.setup.Number + 1
		}
		c.setup = &setup
		for member := range c.members {
			c.tell(member, protocol.Message{Setup: c.setup})
		}
		c.window.HasTable(setup.Run.Target.Discard || len(setup.Table.Columns) > 0)
	})
}

func (c *coordinator) hear(m protocol.Message) {
	switch {
	case m.Worker != nil:
		c.hearMember(m.Worker.Request)
		news := c.window.HearWorker(m.Worker)
		for _, done := range news {
			c.hearDone(done)
		}
		c.hearCaller(m.Worker, news)
	case m.Round != nil:
		c.hearRound(*m.Round, m.Body)
	case m.Writer != nil:
		c.hearMember(m.Writer.Request)
		c.writers.hear(m.Writer)
		if err := c.writers.checkMoved(m.Writer, c.setup != nil); err != nil {
			c.fail(err)
		}
		c.window.HearWriter(m.Writer)
	case m.Reply != nil:
		c.calls.hear(m.Reply, m.Body)
	case m.Results != nil:
		c.window.HearResults(m.Results, m.Body)
	case m.TextRequest != nil:
		go c.sendTexts(m.TextRequest, c.window.Cuts(m.TextRequest.Batch))
	}
	if m.Refusal != nil {
		c.hearRefusal(m.Refusal)
	}
}

func (c *coordinator) hearMember(r protocol.Request) {
	c.members[r.Member] = true
	if c.setup != nil && r.Setup < c.setup.Number && r.Clock != 0 {
		c.tell(r.Member, protocol.Message{Setup: c.setup})
	}
	if err := r.Failure.Err(); err != nil {
		if r.Name != protocol.Name() {
			err = fmt.Errorf("%w (on %s)", err, r.Name)
		}
		c.fail(err)
	}
}

func (c *coordinator) hearDone(done protocol.Done) {
	if done.Survey != nil {
		c.survey.Merge(*done.Survey)
	}
	if done.Unsettled != "" {
		from, layout := c.window.SourceOf(done.Item)
		if _, known := c.unsettled[from]; !known {
			c.unsettled[from] = unsettled{value: done.Unsettled, layout: layout}
		}
	}
	c.nameUnused(done.Unused)
}
