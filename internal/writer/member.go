package writer

import (
	"context"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

const (
	// handBackAfter is how long a member keeps its batches while it cannot reach its database.
	// Another writer may have a route to it.
	handBackAfter = 5 * time.Second
	// probeEvery spaces out the tries to reach a database, and probeWithin bounds each.
	probeEvery  = time.Second
	probeWithin = 15 * time.Second
)

// member is a pool's part in one run. One goroutine owns it. Whatever waits on the database runs
// beside it, and comes back as a function on events.
type member struct {
	pool   *Pool
	link   *protocol.Link
	events chan func()
	tasks  sync.WaitGroup

	plan    *protocol.Plan
	tickets protocol.Tickets
	leaving bool
	failure *protocol.Failure

	database  string // its identity, once it was reached
	serving   bool   // it holds the run
	elsewhere bool   // it does not
	returns   int
	probing   bool
	probed    time.Time
	stall     job.Bottleneck
	detail    string
	stalled   time.Time

	calls calls
	queue queue
}

func newMember(pool *Pool, link *protocol.Link) *member {
	return &member{pool: pool, link: link, events: make(chan func()), queue: newQueue()}
}

func (m *member) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		m.tasks.Wait() // their locks are gone before another writer is given their batches
		m.serving = false
		away := m.request(false)
		away.Leaving = true
		m.link.Tell(protocol.Message{Writer: away})
	}()

	heartbeat := time.NewTicker(protocol.Heartbeat)
	defer heartbeat.Stop()
	m.probe(ctx)
	for leave := m.link.Leave; !m.leaving || m.queue.size() > 0 || m.calls.running; {
		select {
		case message := <-m.link.Inbox:
			m.hear(ctx, message)
		case event := <-m.events:
			event()
		case <-heartbeat.C:
			m.probe(ctx)
			m.ask(true)
		case <-leave:
			leave, m.leaving = nil, true
			m.ask(true)
		case <-ctx.Done():
			return
		}
		m.startBatches(ctx)
		m.ask(false)
	}
}

// beside runs a task beside the member, and then what it returns within the member.
func (m *member) beside(ctx context.Context, task func() func()) {
	m.tasks.Go(func() { m.within(ctx, task()) })
}

func (m *member) within(ctx context.Context, event func()) {
	select {
	case m.events <- event:
	case <-ctx.Done():
	}
}

func (m *member) request(heartbeat bool) *protocol.WriterRequest {
	r := &protocol.WriterRequest{
		Request: m.link.Request(m.pool.size, m.plan, &m.tickets, heartbeat),
		Own:     m.link.Own, Label: m.pool.db.Label(), Database: m.database,
		Position: m.queue.position, Returns: m.returns, Stall: m.stall, Detail: m.detail,
	}
	r.Leaving, r.Away, r.Failure = m.leaving, !m.serving, m.failure
	if heartbeat {
		r.Lacking = m.queue.lacking()
		for _, session := range m.queue.sessions {
			r.Rejects = append(r.Rejects, session.Latest()...)
		}
	}
	return r
}

// ask sends a request for batches if there is anything to say.
func (m *member) ask(heartbeat bool) {
	asked := m.serving && !m.leaving && m.failure == nil && m.tickets.Ask(m.pool.size, m.queue.size())
	if (asked || heartbeat) && !m.elsewhere {
		m.link.Tell(protocol.Message{Writer: m.request(heartbeat)})
	}
}

func (m *member) hear(ctx context.Context, message protocol.Message) {
	switch {
	case message.Beat != nil:
		m.queue.enter(message.Beat.Epoch)
		m.queue.advance(message.Beat.Position)
		m.queue.forget(message.Beat.Committed)
	case message.Plan != nil && (m.plan == nil || message.Plan.Number > m.plan.Number):
		m.plan = message.Plan
		m.openSession(ctx)
		m.serving = m.serving || m.database == m.plan.Database
		m.probe(ctx)
	case message.Batch != nil && m.tickets.Take(message.Batch.Ticket) && m.serving:
		m.queue.add(message.Batch)
	case message.Results != nil:
		m.queue.collect(message.Results, message.Body)
	case message.Call != nil:
		m.answer(ctx, message.Call)
	case message.Echo != nil:
		m.tickets.Echoed(message.Echo, m.link.Now())
	}
}

// probe finds out whether the database can be reached, and whether the run is in it. A member
// that has been stalled for long hands back its batches until it can reach the database again.
func (m *member) probe(ctx context.Context) {
	if m.serving && m.stall == job.OnTarget && time.Since(m.stalled) > handBackAfter {
		m.serving = false
		m.returns++
		m.queue.abandon()
	}
	settled := m.serving || m.elsewhere || m.plan == nil && m.database != ""
	if settled || m.probing || m.stall != "" && time.Since(m.probed) < probeEvery {
		return
	}
	m.probing, m.probed = true, time.Now()
	plan := m.plan
	m.beside(ctx, func() func() {
		identity, holds, err := m.pool.probe(ctx, plan)
		return func() {
			m.probing = false
			m.setStall(job.OnTarget, err)
			if err == nil {
				m.database, m.serving, m.elsewhere = identity, holds, plan != nil && !holds
				m.probe(ctx) // the plan may have come since
			}
			if m.elsewhere {
				m.link.Log.Info().Msg("this job is in another database, and is left to its writers")
			}
			m.ask(true)
		}
	})
}

func (p *Pool) probe(ctx context.Context, plan *protocol.Plan) (identity string, holds bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeWithin)
	defer cancel()
	server, err := p.db.Server(ctx)
	if err != nil || plan == nil {
		return server.Identity, false, err
	}
	// The identity changes in a failover, which the run outlives.
	holds, err = p.ledger.Holds(ctx, plan.Run)
	return server.Identity, holds || server.Identity == plan.Database, err
}

// setStall notes why the member cannot write or, given nil, that it can.
func (m *member) setStall(cause job.Bottleneck, err error) {
	if err == nil {
		if m.stall == cause {
			m.stall, m.detail = "", ""
		}
		return
	}
	if m.stall != cause {
		m.stalled = time.Now()
	}
	m.stall, m.detail = cause, err.Error()
}
