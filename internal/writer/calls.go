package writer

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
)

// calls remembers the streamer's latest call, so that a repeat is answered and not run again.
type calls struct {
	number  int64
	running bool
	cancel  context.CancelFunc
	reply   *protocol.Reply
}

// answer runs a call. A later one ends an earlier one, which the streamer has given up on.
func (m *member) answer(ctx context.Context, call *protocol.Call) {
	if call.Number == m.calls.number && m.calls.reply != nil {
		m.link.Tell(protocol.Message{Reply: m.calls.reply})
	}
	if call.Number <= m.calls.number || call.Run.ID != m.link.Run {
		return
	}
	if m.calls.running {
		m.calls.cancel()
	}
	if call.Stop != nil {
		m.queue.abandon()
	}
	callCtx, cancel := context.WithCancel(ctx)
	m.calls = calls{number: call.Number, running: true, cancel: cancel}
	m.beside(ctx, func() func() {
		defer cancel()
		reply := perform(callCtx, m.pool.ledger.Paced(m.keepPace), call)
		return func() {
			if m.calls.number == call.Number && ctx.Err() == nil {
				m.calls.running, m.calls.reply = false, reply
				m.link.Tell(protocol.Message{Reply: reply})
			}
		}
	})
}

func perform(ctx context.Context, l *ledger.Ledger, call *protocol.Call) *protocol.Reply {
	reply := &protocol.Reply{Number: call.Number}
	var err error
	switch {
	case call.Open != nil:
		reply.Opened, err = l.Open(ctx, call.Run, *call.Open)
	case call.Search != nil:
		reply.Found, err = l.Search(ctx, call.Run, *call.Search)
	case call.Create != nil:
		reply.Created, err = l.Create(ctx, call.Run, call.Create.Columns)
	case call.Begin != nil:
		err = l.Begin(ctx, call.Run, *call.Begin)
	case call.Finish != nil:
		reply.Finished, err = l.Finish(ctx, call.Run, call.Finish.Table, call.Finish.Last)
	case call.Stop != nil:
		reply.Finished, err = l.Stop(ctx, call.Run, call.Stop.State, call.Stop.Reason)
	default:
		err = errors.New("the writer does not know this call")
	}
	reply.Failure = protocol.FailureOf(err)
	return reply
}
