package worker

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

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
	failure *protocol.Failure

	share     share
	stations  stations
	working   map[int64]bool    // by item
	results   map[int64]*result // by item, until it is committed
	committed int64
	finished  chan *result
	tasks     sync.WaitGroup
}

func newMember(pool *Pool, link *protocol.Link) *member {
	return &member{
		pool: pool, link: link,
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
		m.stations.close(m.link.Log)
	}()

	heartbeat := time.NewTicker(protocol.Heartbeat)
	defer heartbeat.Stop()
	m.ask(true)
	for leave := m.link.Leave; !m.leaving || len(m.working)+len(m.results) > 0; {
		select {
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
	r.Leaving, r.Failure = m.leaving, m.failure
	return r
}

// ask sends a request-next if there is anything to say.
func (m *member) ask(heartbeat bool, done ...protocol.Done) {
	asked := m.setup != nil && !m.leaving && m.failure == nil && m.tickets.Ask(m.pool.size, len(m.working))
	if asked || heartbeat || len(done) > 0 {
		r := m.request(heartbeat)
		r.Done = done
		m.link.Tell(protocol.Message{Worker: r})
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
	case message.Beat != nil && message.Beat.Committed > m.committed:
		m.committed = message.Beat.Committed
		maps.DeleteFunc(m.results, func(item int64, _ *result) bool { return item <= m.committed })
	case message.Setup != nil:
		m.adopt(message.Setup)
	case message.Item != nil && m.tickets.Take(message.Item.Ticket):
		m.start(ctx, message.Item, message.Body)
	case message.Send != nil:
		m.send(ctx, message.Send)
	case message.Echo != nil:
		m.tickets.Echoed(message.Echo, m.link.Now())
		m.ask(false, m.reports(message.Echo.Unfinished...)...)
	}
}

func (m *member) adopt(setup *protocol.Setup) {
	if m.setup != nil && setup.Number <= m.setup.Number {
		return
	}
	// The beat was checked too, but only the setup's command would be run.
	command, refusal := m.pool.command(m.link.Run, setup.Function.Exec)
	if refusal != "" {
		m.fail(errors.New(refusal))
		return
	}
	setup.Function.Exec = command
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
	setup, turn := m.setup, m.pool.slots.queue(&m.share)
	m.tasks.Go(func() {
		var r *result
		m.pool.slots.use(ctx, turn, func() { r = m.stations.run(ctx, setup, item, data, m.link.Log) })
		m.comeBack(ctx, r)
	})
}

func (m *member) comeBack(ctx context.Context, r *result) {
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
		m.fail(r.err)
		return
	}
	if r.done.Item > m.committed {
		m.results[r.done.Item] = r
	}
	m.pool.items.Add(1)
	m.pool.records.Add(r.result.Counts.Read)
	m.tickets.Worked(r.done.Took)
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
			m.comeBack(ctx, &result{err: err})
		}
	})
}
