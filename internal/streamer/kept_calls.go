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

func (h *hub) hearRound(round protocol.Round, ops []byte) {
	if h.setup == nil || h.relay.open[round] {
		return
	}
	h.relay.open[round] = true
	call := protocol.Call{Run: h.setup.Run, Calls: &protocol.Calls{Task: job.ApplyCallOps, Ops: ops}}
	go func() {
		h.relay.turns <- struct{}{}
		reply, err := h.call(h.relay.ctx, call)
		<-h.relay.turns
		h.update(func() {
			delete(h.relay.open, round)
			if err == nil {
				h.tell(round.Member, protocol.Message{Round: &round, Body: reply.Answer.Data})
			} else if h.relay.ctx.Err() == nil {
				h.fail(fmt.Errorf("keeping finished calls: %w", err))
			}
		})
	}()
}

func (r *run) tendCalls(ctx context.Context, task job.CallsTask) (job.Answer, error) {
	reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Calls: &protocol.Calls{Task: task}})
	return reply.Answer, err
}

// openCalls readies the ledger for the run's finished calls. Those of a stopped run are used, unless the
// user starts again.
func (r *run) openCalls(ctx context.Context, opened job.Opened) error {
	if r.spec.Function.Pure() || r.spec.DryRun {
		return nil
	}
	task := job.CountCalls
	if r.spec.Restart || opened.Finished {
		task = job.ClearCalls
	} else if r.retry != nil {
		task = job.ClearCallRejects
	}
	answer, err := r.tendCalls(ctx, task)
	switch {
	case err == nil:
		r.keepsCalls = true
		r.hub.update(func() { r.hub.window.Repeats(answer.Count > 0) })
	case ctx.Err() != nil || r.spec.Function.Remember:
		return err
	default: // as when a ledger of an earlier release lacks the table, and its user may not create one
		r.hub.caution("finished calls are not kept, so a stopped job makes some again: " + err.Error())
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
	_, _ = r.tendCalls(ctx, task) // what is left expires, or goes when the job next starts
}
