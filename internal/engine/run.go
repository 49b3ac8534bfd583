package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/streamer"
)

// run runs the job, with its own members on the same connection as any others. It answers people's commands meanwhile.
func (t *task) run(ctx context.Context, run streamer.Options) (job.Receipt, error) {
	run.Run, run.OwnWorkers, run.OwnWriter = protocol.NewID(), t.workers != nil, t.writers != nil
	attending, stop := context.WithCancel(context.WithoutCancel(ctx))
	var members sync.WaitGroup
	defer members.Wait()
	defer stop()
	attend := func(role protocol.Role) {
		members.Go(func() { Warn(run.Log, protocol.Attend(attending, run.Conn, role, run.Run, run.Log)) })
	}
	if t.workers != nil {
		attend(t.workers)
	}
	if t.writers != nil {
		attend(t.writers)
		stopLedger, err := control.ServeLedger(run.Conn, t.db, t.job.ID)
		if err != nil {
			return job.Receipt{}, err
		}
		defer stopLedger()
	}

	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	stopJob, err := control.ServeJob(run.Conn, run.Run, t.job.Status, func(order control.Order) {
		run.Log.Info().Str("order", order.String()).Str("by", order.By).Msg("obeying streamer control")
		switch order.Action {
		case control.Pause, control.Resume:
			t.job.Pause(order.Action == control.Pause)
		case control.SetRate:
			t.job.SetRate(order.Rate)
		case control.Stop:
			t.job.Note(fmt.Sprintf("stopped by `streamer control`, from %.100s", order.By))
			interrupt()
		}
	})
	if err != nil {
		return job.Receipt{}, err
	}
	defer stopJob()
	return t.job.Run(ctx, run)
}
