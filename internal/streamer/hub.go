package streamer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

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

// hub joins a run's window to NATS and the clock. Whatever changes under its lock is followed by
// the messages that it caused, and wakes whoever waits.
type hub struct {
	conn *bus.Conn
	log  zerolog.Logger
	fail context.CancelCauseFunc
	read map[string]bool // the folded names of the fields that expressions use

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
	said      map[string]bool              // notes and warnings, each said once
	notes     []string
	dropped   int // notes past maxNotes
	meter     meter
}

// start lets the hub hear its members. The returned function announces the end of the run.
func (h *hub) start(ctx context.Context) (end func(last bool), err error) {
	h.changed = sync.NewCond(&h.mu)
	h.members, h.said, h.unsettled = map[string]bool{}, map[string]bool{}, map[*window.Source]unsettled{}

	h.calls.replies = map[int64]*protocol.Reply{}
	h.callers = callers{refused: map[string]bool{}, tallies: map[string]tally{}}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	h.relay = newRelay(ctx)

	var stops []func()
	stop := func() {
		for _, stop := range stops {
			stop()
		}
	}
	hear := func(m protocol.Message) { h.update(func() { h.hear(m) }) }
	for _, subscribe := range []func() (func(), error){
		func() (func(), error) { return protocol.Listen(h.conn, h.beat.Run, protocol.Streamer, hear) },
		func() (func(), error) { return protocol.Subscribe(h.conn, protocol.Refusals(h.beat.Run), hear) },
		func() (func(), error) {
			return protocol.Subscribe(h.conn, protocol.Hello, func(protocol.Message) { h.update(h.announce) })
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
	clock.Go(func() { h.keepTime(ctx) })
	return func(last bool) {
		cancel()
		clock.Wait()
		stop()
		h.update(func() {
			h.beat.Ended, h.beat.Last = true, last
			h.announce()
		})
	}, nil
}

// keepTime drives the window's clock. That stands still while this process is frozen or cut off
// from NATS, since members' silence then says nothing about them.
func (h *hub) keepTime(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	last := time.Now()
	for n := 0; ; n++ {
		h.update(func() {
			elapsed := min(time.Since(last), 4*tick)
			last = time.Now()
			h.measure(elapsed) // a tick may hand out all that waited for the rate, which would look like a slow source
			if h.conn.Connected() {
				h.window.Tick(elapsed)
			}
			if n%int(protocol.Heartbeat/tick) == 0 {
				h.beat.Slowed = h.window.Calls().Slowed
				h.announce()
			}
		})
		select {
		case <-ticker.C:
		case err := <-h.conn.Failed():
			h.fail(err)
			return
		case <-ctx.Done():
			return
		}
	}
}

// update runs change under the lock.
func (h *hub) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	position, committed, epoch := h.window.Progress()
	halted := h.window.Halted()
	paused := h.paused && !h.window.Writing() // a batch may need calls made again
	if b := &h.beat; committed != b.Committed || epoch != b.Epoch || halted != b.Halted || paused != b.Paused {
		b.Position, b.Committed, b.Epoch, b.Halted, b.Paused = position, committed, epoch, halted, paused
		h.announce()
	}
	for _, out := range h.window.Outbox() {
		h.tell(out.Member, out.Message)
	}
	h.changed.Broadcast()
}

// await waits until ready, which runs under the lock after each change and each tick, is true.
func (h *hub) await(ctx context.Context, ready func() bool) error {
	defer context.AfterFunc(ctx, func() { h.update(func() {}) })()
	h.mu.Lock()
	defer h.mu.Unlock()
	for ctx.Err() == nil {
		if ready() {
			return nil
		}
		h.changed.Wait()
	}
	return context.Cause(ctx)
}

func (h *hub) announce() {
	h.check(protocol.Publish(h.conn, protocol.Beats, protocol.Message{Beat: &h.beat}))
}

func (h *hub) tell(member string, m protocol.Message) {
	send := func() { h.check(protocol.Tell(h.conn, h.beat.Run, member, m)) }
	if len(m.Body) > largeItem {
		go send()
		return
	}
	send()
}

func (h *hub) check(err error) {
	if err != nil {
		h.fail(err)
	}
}

// adopt makes a setup the run's, and sends it ahead of anything that depends on it.
func (h *hub) adopt(setup protocol.Setup) {
	h.update(func() {
		setup.Number, setup.Database = 1, h.writers.database
		if h.setup != nil {
			setup.Number = h.setup.Number + 1
		}
		h.setup = &setup
		for member := range h.members {
			h.tell(member, protocol.Message{Setup: h.setup})
		}
		h.window.HasTable(setup.Run.Target.Discard || len(setup.Table.Columns) > 0)
	})
}

func (h *hub) hear(m protocol.Message) {
	switch {
	case m.Worker != nil:
		h.hearMember(m.Worker.Request)
		news := h.window.HearWorker(m.Worker)
		for _, done := range news {
			h.hearDone(done)
		}
		h.hearCaller(m.Worker, news)
	case m.Round != nil:
		h.hearRound(*m.Round, m.Body)
	case m.Writer != nil:
		h.hearMember(m.Writer.Request)
		h.writers.hear(m.Writer)
		if err := h.writers.checkMoved(m.Writer); err != nil {
			h.fail(err)
		}
		h.window.HearWriter(m.Writer)
	case m.Reply != nil:
		h.calls.hear(m.Reply, m.Body)
	case m.Results != nil:
		h.window.HearResults(m.Results, m.Body)
	case m.Quote != nil:
		go h.quote(m.Quote, h.window.Cuts(m.Quote.Batch))
	}
	if m.Refusal != nil {
		h.hearRefusal(m.Refusal)
	}
}

func (h *hub) hearMember(r protocol.Request) {
	h.members[r.Member] = true
	if h.setup != nil && r.Setup < h.setup.Number && r.Clock != 0 {
		h.tell(r.Member, protocol.Message{Setup: h.setup})
	}
	if err := r.Failure.Err(); err != nil {
		if r.Name != protocol.Name() {
			err = fmt.Errorf("%w (on %s)", err, r.Name)
		}
		h.fail(err)
	}
}

func (h *hub) hearDone(done protocol.Done) {
	if done.Survey != nil {
		h.survey.Merge(*done.Survey)
	}
	if done.Unsettled != "" {
		from, layout := h.window.SourceOf(done.Item)
		if _, known := h.unsettled[from]; !known {
			h.unsettled[from] = unsettled{value: done.Unsettled, layout: layout}
		}
	}
	h.nameUnused(done.Unused)
}
