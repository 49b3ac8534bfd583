package worker

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// member is a pool's part in one run. One goroutine owns it; items run beside it and come back
// through finished.
type member struct {
	pool *Pool
	link *protocol.Link

	setup   *protocol.Setup
	tickets protocol.Tickets
	leaving bool
	paused  bool
	halted  bool // the run is stopping
	failure *protocol.Failure
	refusal *protocol.Refusal

	// These are for a run with code of the user's.
	code        job.Code
	scripts     *string // their digest, once the code is known
	lacksScript bool
	calls       *call.Pool
	ledger      *callLedger
	advice      atomic.Pointer[string]

	share      share
	processors processors
	working    map[int64]bool    // by item
	results    map[int64]*result // by item, until it is committed
	committed  int64
	finished   chan *result
	tasks      sync.WaitGroup
}

func newMember(pool *Pool, link *protocol.Link) *member {
	return &member{
		pool: pool, link: link, processors: processors{attached: !link.Own, turns: make(chan struct{}, pool.size)},
		working: map[int64]bool{}, results: map[int64]*result{}, finished: make(chan *result),
	}
}

func (m *member) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		away := m.request(false)
		away.Away = true
		m.link.Tell(protocol.Message{Worker: away})
		m.tasks.Wait()
		if m.calls == nil {
			return
		}
		if err := m.calls.Close(); err != nil {
			m.link.Log.Warn().Err(err).Msg("the program did not end well")
		}
	}()

	heartbeat := time.NewTicker(protocol.Heartbeat)
	defer heartbeat.Stop()
	m.ask(true)
	for leave := m.link.Leave; !m.leaving || m.refusal == nil && len(m.working)+len(m.results) > 0; {
		var changed <-chan struct{}
		if m.calls != nil {
			changed = m.calls.Changed()
		}
		select {
		case <-changed:
			m.ask(m.halted)
		case message := <-m.link.Inbox:
			m.hear(ctx, message)
		case r := <-m.finished:
			m.finish(r)
		case <-heartbeat.C:
			m.ask(true)
		case <-leave:
			leave, m.leaving = nil, true
			m.ask(true)
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) request(heartbeat bool) *protocol.WorkerRequest {
	r := &protocol.WorkerRequest{Request: m.link.Request(m.pool.size, m.setup, &m.tickets, heartbeat)}
	r.Leaving, r.Failure, r.Away = m.leaving, m.failure, m.refusal != nil
	r.Halted, r.Idle = m.halted, m.halted && len(m.working) == 0
	r.Paused = m.paused
	r.Scripts, r.Calls = m.scripts, m.callStatus()
	return r
}

// ask sends a request for items if there is anything to say.
func (m *member) ask(heartbeat bool, done ...protocol.Done) {
	inHand := len(m.working)
	if m.calls != nil {
		inHand = m.calls.Occupied()
	}
	wants := m.setup != nil && !m.leaving && !m.halted && m.failure == nil && m.refusal == nil
	if asked := wants && m.tickets.Ask(m.pool.size, inHand); asked || heartbeat || len(done) > 0 {
		r := m.request(heartbeat)
		r.Done = done
		m.link.Tell(protocol.Message{Worker: r, Refusal: m.refusal})
	}
}

func (m *member) fail(err error) {
	if m.failure == nil {
		m.failure = protocol.FailureOf(err)
		m.ask(true)
	}
}

func (m *member) hear(ctx context.Context, message protocol.Message) {
	switch {
	case m.refusal != nil:
	case message.Beat != nil:
		m.hearBeat(message.Beat)
	case message.Setup != nil:
		m.adopt(ctx, message.Setup)
	case message.Item != nil && m.tickets.Take(message.Item.Ticket):
		m.start(ctx, message.Item, message.Body)
	case message.Round != nil && m.ledger != nil:
		m.ledger.hear(message)
	case message.Send != nil:
		m.send(ctx, message.Send)
	case message.Echo != nil:
		m.tickets.Echoed(message.Echo, m.link.Now())
		m.ask(false, m.reports(message.Echo.Unfinished...)...)
	}
}

func (m *member) hearBeat(beat *protocol.Beat) {
	if beat.Committed > m.committed {
		m.committed = beat.Committed
		maps.DeleteFunc(m.results, func(_ int64, r *result) bool { return m.forget(r) })
	}
	news := beat.Halted && !m.halted || m.scripts == nil && beat.Code.Kind != "" && m.findCode(beat.Code)
	news = news || beat.Paused != m.paused
	m.halted, m.paused = m.halted || beat.Halted, beat.Paused
	if m.calls != nil {
		m.calls.Heed(m.halted, m.paused, beat.Slowed)
	}
	if news {
		m.ask(true)
	}
}

// forget reports whether a result is committed, and then has the ledger let go of its calls.
func (m *member) forget(r *result) bool {
	if r.done.Item > m.committed {
		return false
	}
	if m.ledger != nil && len(r.calls) > 0 {
		m.ledger.Apply(opsFor(job.DropCall, r.calls))
	}
	return true
}

func (m *member) adopt(ctx context.Context, setup *protocol.Setup) {
	if m.setup != nil && setup.Number <= m.setup.Number {
		return
	}
	// The beat was checked too, but only the setup's code would be run.
	if !m.findCode(setup.Function.Code) {
		return
	}
	setup.Function.Code = m.code
	if m.calls == nil && !setup.Function.Pure() {
		m.startCalls(ctx, setup)
	}
	m.setup = setup
	m.ask(false)
}

// reports returns the reports of those items that are finished here.
func (m *member) reports(items ...int64) (done []protocol.Done) {
	for _, item := range items {
		if r := m.results[item]; r != nil {
			done = append(done, r.done)
		}
	}
	return done
}

// start runs an item, unless this member has had it before: the streamer may have given up on
// the member and then taken it back.
func (m *member) start(ctx context.Context, item *protocol.Item, data []byte) {
	if r := m.results[item.Number]; r != nil && r.done.Unsettled != "" && r.done.Try != item.Try {
		delete(m.results, item.Number)
	}
	if item.Number <= m.committed || m.working[item.Number] || m.results[item.Number] != nil {
		m.ask(false, m.reports(item.Number)...)
		return
	}
	m.working[item.Number] = true
	t := task{setup: m.setup, item: item, data: data}
	if m.calls != nil {
		t.calls = m.calls.NewItem(item.Repeat) // its calls take the slots, and it only waits for them
		t.calls.Anew = item.Layout.Parsed      // these are rejects that are tried again
		m.tasks.Go(func() { m.sendBack(ctx, m.processors.run(ctx, t)) })
		return
	}
	turn := m.pool.slots.queue(&m.share)
	m.tasks.Go(func() {
		var r *result
		m.pool.slots.use(ctx, turn, func() { r = m.processors.run(ctx, t) })
		m.sendBack(ctx, r)
	})
}

// sendBack hands a result to the member's goroutine.
func (m *member) sendBack(ctx context.Context, r *result) {
	if ctx.Err() != nil { // the result may be missing, or only say that
		return
	}
	select {
	case m.finished <- r:
	case <-ctx.Done():
	}
}

func (m *member) finish(r *result) {
	delete(m.working, r.done.Item)
	if r.err != nil {
		m.handleError(r.err)
		m.ask(m.halted)
		return
	}
	if !m.forget(r) {
		m.results[r.done.Item] = r
	}
	m.pool.items.Add(1)
	m.pool.records.Add(r.result.Counts.Read)
	m.tickets.Worked(r.done.Cost)
	m.ask(false, r.done)
}

// send publishes the results that it can. The writer's heartbeat asks again for any others.
func (m *member) send(ctx context.Context, send *protocol.Send) {
	var results []protocol.Result
	var rows [][]byte
	for _, item := range send.Items {
		r := m.results[item]
		if r == nil || r.done.Unsettled != "" {
			continue
		}
		ready, err := r.encode(m.setup)
		if err != nil {
			m.fail(err)
			return
		}
		if ready {
			results, rows = append(results, r.result), append(rows, r.rows)
		}
	}
	if len(results) == 0 {
		return
	}
	// A large message goes at the writer's pace, and heartbeats must not wait for it.
	m.tasks.Go(func() {
		if err := m.link.Deliver(send.Writer, results, rows); err != nil {
			m.sendBack(ctx, &result{err: err})
		}
	})
}
