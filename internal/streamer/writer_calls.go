package streamer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// maxRepeatAfter is the longest wait before a call is sent again. One that may be large waits twice as
// long each time, so that it gets through a slow link, and its copies do not pile up.
const maxRepeatAfter = 16 * time.Second

// calls holds the calls that await a writer's reply.
type calls struct {
	last    int64
	replies map[int64]*protocol.Reply // nil until one has come
}

func (c *calls) hear(reply *protocol.Reply, body []byte) {
	if known, open := c.replies[reply.Number]; open && known == nil {
		reply.Answer.Data = body
		c.replies[reply.Number] = reply
	}
}

// call has a writer run a call, and repeats it until one has answered. Several may be under way.
func (c *coordinator) call(ctx context.Context, call protocol.Call) (protocol.Reply, error) {
	if err := c.await(ctx, func() bool {
		// Finished calls of the user's code are kept also in a pause, since they may have cost money.
		if c.paused && call.Calls == nil {
			return false
		}
		c.calls.last++
		call.Number, c.calls.replies[c.calls.last] = c.calls.last, nil
		return true
	}); err != nil {
		return protocol.Reply{}, err
	}
	defer c.update(func() { delete(c.calls.replies, call.Number) })
	var body []byte
	if call.Question != nil {
		body = call.Question.Data
	} else if call.Calls != nil {
		body = call.Calls.Ops
	}
	var reply *protocol.Reply
	var sent time.Time
	callee, wait := "", protocol.Heartbeat
	err := c.await(ctx, func() bool {
		if reply = c.calls.replies[call.Number]; reply != nil {
			return true
		}
		writer := c.writers.pick()
		if writer == "" || writer == callee && time.Since(sent) < wait {
			return false
		}
		if wait = min(2*wait, maxRepeatAfter); body == nil && call.Open == nil || writer != callee {
			wait = protocol.Heartbeat
		}
		message := call
		message.Oldest = slices.Min(slices.Collect(maps.Keys(c.calls.replies)))
		c.tell(writer, protocol.Message{Call: &message, Body: body})
		callee, sent = writer, time.Now()
		return false
	})
	if err != nil {
		return protocol.Reply{}, err
	}
	return *reply, reply.Failure.Err()
}

// call has a writer do something for this run.
func (r *run) call(ctx context.Context, call protocol.Call) (protocol.Reply, error) {
	call.Run = r.id
	return r.coord.call(ctx, call)
}

// ask is the run's plan.Ask.
func (r *run) ask(ctx context.Context, q job.Question) (job.Answer, error) {
	reply, err := r.call(ctx, protocol.Call{Question: &q})
	return reply.Answer, err
}
