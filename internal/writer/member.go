package writer

import (
	"context"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// member is a pool's part in one run. One goroutine owns it. Whatever waits on the database runs
// in the background, and comes back as a function on events.
type member struct {
	pool   *Pool
	link   *protocol.Link
	events chan func()
	tasks  sync.WaitGroup

	setup   *protocol.Setup
	tickets protocol.Tickets
	leaving bool
	failure *protocol.Failure

	health
	returns int
	stall   job.Bottleneck // why a batch is being retried or held back
	detail  string

	textRequests textRequests
	calls        calls
	queue        queue
}

func newMember(pool *Pool, link *protocol.Link) *member {
	return &member{
		pool: pool, link: link, events: make(chan func()),
		queue: newQueue(), calls: calls{open: map[int64]*call{}},
	}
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
	m.ask(true)
	for leave := m.link.Leave; !m.leaving || m.queue.size() > 0 || m.calls.running > 0; {
		select {
		case message := <-m.link.Inbox:
			m.hear(ctx, message)
		case event := <-m.events:
			event()
		case <-heartbeat.C:
			m.watch(ctx)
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

// background runs a task on a goroutine of its own, and then posts the function that it returns.
func (m *member) background(ctx context.Context, task func() func()) {
	m.tasks.Go(func() { m.post(ctx, task()) })
}

// post has the member's goroutine run a function.
func (m *member) post(ctx context.Context, event func()) {
	select {
	case m.events <- event:
	case <-ctx.Done():
	}
}

func (m *member) request(heartbeat bool) *protocol.WriterRequest {
	r := &protocol.WriterRequest{
		Request: m.link.Request(m.pool.size, m.setup, &m.tickets, heartbeat),
		Own:     m.link.Own, Label: m.pool.db.Label(), Database: m.database,
		Far:      m.database != "" && !m.pool.near.Load(),
		Position: m.queue.position, Returns: m.returns, Stall: m.stall, Detail: m.detail,
	}
	if m.unreachable != nil {
		r.Stall, r.Detail = job.OnTarget, m.unreachable.Error()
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
	if asked || heartbeat {
		m.link.Tell(protocol.Message{Writer: m.request(heartbeat)})
	}
}

func (m *member) hear(ctx context.Context, message protocol.Message) {
	switch {
	case message.Beat != nil:
		m.queue.enter(message.Beat.Epoch)
		m.queue.advance(message.Beat.Position)
		m.queue.forget(message.Beat.Committed)
	case message.Setup != nil && (m.setup == nil || message.Setup.Number > m.setup.Number):
		m.setup = message.Setup
		m.openSession(ctx)
		m.serving = m.serving || m.database == m.setup.Database && m.unreachable == nil
		m.findRun(ctx)
	case message.Batch != nil && m.tickets.Take(message.Batch.Ticket) && m.serving:
		m.queue.add(message.Batch)
	case message.Results != nil:
		m.queue.collect(message.Results, message.Body)
	case message.TextRequest != nil:
		m.textRequests.hear(message.TextRequest)
	case message.Call != nil:
		m.answer(ctx, message.Call, message.Body)
	case message.Echo != nil:
		m.tickets.Echoed(message.Echo, m.link.Now())
	}
}

// setStall notes why the member cannot write or, given nil, that it can.
func (m *member) setStall(cause job.Bottleneck, err error) {
	if err == nil {
		if m.stall == cause {
			m.stall, m.detail = "", ""
		}
		return
	}
	m.stall, m.detail = cause, err.Error()
}
