package streamer

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// maxRounds bounds the workers' rounds that writers work on at once, and so the connections that they take.
// Calls that finish meanwhile join each worker's next round.
const maxRounds = 4

// relay passes workers' rounds on to a writer, since workers never see the database.
type relay struct {
	ctx   context.Context
	open  map[protocol.Round]bool
	turns chan struct{}
}

func newRelay(ctx context.Context) relay {
	return relay{ctx: ctx, open: map[protocol.Round]bool{}, turns: make(chan struct{}, maxRounds)}
}

func (c *coordinator) hearRound(round protocol.Round, ops []byte) {
	if c.setup == nil || c.relay.open[round] {
		return
	}
	c.relay.open[round] = true
	call := protocol.Call{Run: c.setup.Run, Calls: &protocol.Calls{Task: job.ApplyCallOps, Ops: ops}}
	go func() {
		c.relay.turns <- struct{}{}
		reply, err := c.call(c.relay.ctx, call)
		<-c.relay.turns
		c.update(func() {
			delete(c.relay.open, round)
			if err == nil {
				c.tell(round.Member, protocol.Message{Round: &round, Body: reply.Answer.Data})
			} else if c.relay.ctx.Err() == nil {
				c.fail(fmt.Errorf("keeping finished calls: %w", err))
			}
		})
	}()
}

func (r *run) callsTask(ctx context.Context, task job.CallsTask) (job.Answer, error) {
	reply, err := r.call(ctx, protocol.Call{Calls: &protocol.Calls{Task: task}})
	return reply.Answer, err
}

// openCalls readies the ledger for the run's finished calls. Those of a stopped run are used, unless the
// user starts again.
func (r *run) openCalls(ctx context.Context) error {
	if r.spec.Function.Pure() || r.spec.DryRun {
		return nil
	}
	task := job.CountCalls
	if r.spec.Restart || r.opened.Finished {
		task = job.ClearCalls
	} else if r.retry != nil {
		task = job.ClearCallRejects
	}
	answer, err := r.callsTask(ctx, task)
	switch {
	case err == nil:
		r.keepsCalls = true
		r.coord.update(func() { r.coord.window.Repeats(answer.Count > 0) })
	case ctx.Err() != nil || r.spec.Function.Remember:
		return err
	default: // as when a ledger of an earlier release lacks the table, and its user may not create one
		r.notes.caution("finished calls are not kept, so a stopped job makes some again: " + err.Error())
	}
	return nil
}

// closeCalls removes the calls that no later run may use. A failed run's rejects are among them, since what
// the user mends, such as a wrong key, may be their cause.
func (r *run) closeCalls(ctx context.Context, state job.State) {
	task := map[job.State]job.CallsTask{job.Done: job.ClearCalls, job.Failed: job.ClearCallRejects}[state]
	if !r.keepsCalls || task == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
	defer cancel()
	_, _ = r.callsTask(ctx, task) // what is left expires, or goes when the job next starts
}
