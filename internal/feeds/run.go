package feeds

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// releaseWithin bounds the recording of a run once the instance is told to stop. Past it, the
// lease runs out by itself.
const releaseWithin = 10 * time.Second

// run does one run of a feed under its lease, and returns how it went, or nothing if it lost the lease.
func (in *Instance) run(ctx context.Context, f *feed, lease leases.Lease) job.FeedRun {
	defer secret.Hold(f.secrets())()
	log := in.Log.With().Str("feed", f.name).Logger()
	log.Info().Msg("started")
	running, stop := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		in.renew(running, lease)
		stop()
	}()
	result, cause := in.attempt(running, f, lease)
	stop()
	<-renewed

	releasing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(releaseWithin, cancel) })()
	told := alert{Event: eventOf(result, cause, lease.State), Error: result.Error, Counts: result.Counts}
	err := in.leases.Release(releasing, lease, result, func(now time.Time, failures int) time.Time {
		told.Failures, told.Next = failures, f.schedule.next(now, failures)
		return told.Next
	})
	if err != nil {
		log.Warn().Err(err).Msg("the run is not recorded")
	}
	switch c := result.Counts; {
	case errors.Is(err, leases.ErrLeaseLost):
		return job.FeedRun{}
	case result.State == job.Failed:
		log.Error().Int("failures", told.Failures).Time("next", told.Next).Str("detail", result.Error).Msg("failed")
	default:
		log.Info().Int64("read", c.Read).Int64("written", c.Written).Int64("unchanged", c.Unchanged).
			Int64("deleted", c.Deleted).Int64("rejected", c.Rejected).Msg(string(result.State))
	}
	told.Notes = result.Notes
	in.notify(ctx, f, told)
	return result
}

// renew keeps a lease until ctx ends or another instance has the feed. While the database is away
// the run goes on: should another take over, the ledger fences one of the two.
func (in *Instance) renew(ctx context.Context, lease leases.Lease) {
	ticker := time.NewTicker(in.term / 6)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if errors.Is(in.leases.Renew(ctx, lease, in.term), leases.ErrLeaseLost) {
			return
		}
	}
}

// attempt returns how a run went, and the error behind a failure.
func (in *Instance) attempt(ctx context.Context, f *feed, lease leases.Lease) (job.FeedRun, error) {
	if lease.Completed != nil {
		return job.FeedRun{State: job.Done, Counts: *lease.Completed}, nil
	}
	o, err := in.checked(f)
	if err != nil {
		return job.FeedRun{State: job.Failed, Error: err.Error()}, err
	}
	if request := lease.State.Request; request != nil {
		o.MaxDelete, o.AcceptChanges = cmp.Or(request.MaxDelete, o.MaxDelete), o.AcceptChanges || request.AcceptChanges
	}
	receipt, err := in.Runner.Run(ctx, o)
	return f.outcome(ctx, receipt, err), err
}

func (f *feed) outcome(ctx context.Context, receipt job.Receipt, err error) job.FeedRun {
	result := job.FeedRun{State: job.Failed, Counts: receipt.Counts, Notes: receipt.Notes}
	result.Counts.Rejected = max(receipt.Rejected, receipt.Rejects) // a run with nothing new repeats the last outcome
	switch {
	case err == nil && receipt.State == job.Done:
		result.State = job.Done
	case ctx.Err() != nil:
		result.State = job.Interrupted
	case receipt.State == job.Interrupted:
		result.State = job.Stopped
	case err != nil:
		result.Error = f.withKeys(err.Error())
	default:
		result.Error = cmp.Or(receipt.Error, "the job was "+string(receipt.State))
	}
	return result
}
