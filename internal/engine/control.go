package engine

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/streamer"
)

// runControlled runs the task's job, and answers people's commands about it meanwhile.
func (t *task) runControlled(ctx context.Context, run streamer.Options) (job.Receipt, error) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	stopJob, err := control.ServeJob(run.Conn, run.Run, t.job.Status, func(order control.Order) {
		run.Log.Info().Str("order", order.String()).Str("by", order.By).Msg("obeying streamer control")
		t.obey(order, interrupt)
	})
	if err != nil {
		return job.Receipt{}, err
	}
	defer stopJob()
	if t.db != nil {
		stopLedger, err := control.ServeLedger(run.Conn, t.db, t.job.ID)
		if err != nil {
			return job.Receipt{}, err
		}
		defer stopLedger()
	}
	return t.job.Run(ctx, run)
}

func (t *task) obey(order control.Order, interrupt func()) {
	switch order.Action {
	case control.Pause, control.Resume:
		t.job.Pause(order.Action == control.Pause)
	case control.SetRate:
		t.job.SetRate(order.Rate)
	case control.Stop:
		t.job.Note(fmt.Sprintf("stopped by `streamer control`, from %.100s", order.By))
		interrupt()
	}
}
