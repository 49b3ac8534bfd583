package writer

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/target"
)

// calls remembers the calls that the streamer still awaits, so that a repeat is answered and not run again.
type calls struct {
	oldest  int64
	open    map[int64]*call
	running int

	inspector *target.Inspector
	inspected int // the number of columns of its table, which is 0 until that is made
}

type call struct {
	cancel context.CancelFunc
	reply  *protocol.Reply
}

// forget ends the calls that the streamer has an answer to, or has given up on.
func (c *calls) forget(oldest int64) {
	c.oldest = max(c.oldest, oldest)
	for number, open := range c.open {
		if number < c.oldest {
			open.cancel()
			delete(c.open, number)
		}
	}
}

func (m *member) reply(reply *protocol.Reply) {
	m.link.Tell(protocol.Message{Reply: reply, Body: reply.Answer.Data})
}

// answer runs a call, unless it has before.
func (m *member) answer(ctx context.Context, c *protocol.Call, body []byte) {
	if c.Run.ID != m.link.Run {
		return
	}
	m.calls.forget(c.Oldest)
	if known := m.calls.open[c.Number]; known != nil || c.Number < m.calls.oldest {
		if known != nil && known.reply != nil {
			m.reply(known.reply)
		}
		return
	}
	if c.Stop != nil {
		m.queue.abandon()
	}
	if c.Calls != nil {
		c.Calls.Ops = body
	}
	if q := c.Question; q != nil {
		q.Data = body
		if m.calls.inspector == nil || m.calls.inspected != len(q.Table.Columns) {
			m.calls.inspector = target.NewInspector(m.pool.db, c.Run.Target, q.Table)
			m.calls.inspected = len(q.Table.Columns)
		}
	}
	callCtx, cancel := context.WithCancel(ctx)
	open, inspector := &call{cancel: cancel}, m.calls.inspector
	m.calls.open[c.Number] = open
	m.calls.running++
	m.background(ctx, func() func() {
		defer cancel()
		reply := m.perform(callCtx, inspector, c)
		return func() {
			m.calls.running--
			m.idle = 0
			if open.reply = reply; m.calls.open[c.Number] == open && ctx.Err() == nil {
				m.reply(reply)
			}
		}
	})
}

// perform runs in the background, and so touches none of its state.
func (m *member) perform(ctx context.Context, inspector *target.Inspector, c *protocol.Call) *protocol.Reply {
	l, reply := m.pool.ledger.Paced(m.awaitPace), &protocol.Reply{Number: c.Number}
	var err error
	switch {
	case c.Open != nil:
		reply.Opened, err = l.Open(ctx, c.Run, *c.Open)
	case c.Search != nil:
		reply.Found, err = l.Search(ctx, c.Run, *c.Search)
	case c.Create != nil:
		reply.Created, err = l.Create(ctx, c.Run, c.Create.Columns)
	case c.Question != nil:
		reply.Answer, err = inspector.Answer(ctx, *c.Question, func(err error) {
			m.post(ctx, func() { m.setStall(job.OnTarget, err) })
		})
	case c.Begin != nil:
		err = l.Begin(ctx, c.Run, *c.Begin)
		if err == nil && c.Begin.Resumed > 0 && !c.Run.DryRun {
			reply.Finished.Rejects, err = l.EarlierRejects(ctx, c.Run)
		}
	case c.Texts != nil:
		reply.Rejects, err = l.FillTexts(ctx, c.Run, c.Texts.Sources, c.Texts.Rejects)
	case c.Rejects != nil:
		reply.Rejects, err = l.ListRejects(ctx, c.Run, *c.Rejects)
	case c.Settle != nil:
		err = l.Settle(ctx, c.Run, *c.Settle)
	case c.Seen != nil:
		reply.Seen, err = l.Seen(ctx, c.Run, c.Seen.Last, c.Seen.After)
	case c.Stale != nil:
		reply.Stale, err = l.Stale(ctx, c.Run, c.Stale.Source, c.Stale.Last)
	case c.Mark != nil:
		reply.Mark, err = l.Mark(ctx, c.Run, c.Mark.Forget)
	case c.Delete != nil:
		reply.Deletion, err = l.Delete(ctx, c.Run, c.Delete.Table, c.Delete.Last, c.Delete.Keys)
	case c.Calls != nil:
		reply.Answer, err = l.Calls(ctx, c.Run, c.Calls.Task, c.Calls.Ops)
	case c.Finish != nil:
		reply.Finished, err = l.Finish(ctx, c.Run, *c.Finish)
	case c.Stop != nil:
		reply.Finished, err = l.Stop(ctx, c.Run, *c.Stop)
	default:
		err = errors.New("the writer does not know this call")
	}
	reply.Failure = protocol.FailureOf(err)
	return reply
}
