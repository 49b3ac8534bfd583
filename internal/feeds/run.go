package feeds

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/secret"
)

// releaseWithin bounds the recording of a run once the instance is told to stop. Past it, the
// lease runs out by itself.
const releaseWithin = 10 * time.Second

// run does one run of a feed under its lease, and reports whether it did not fail.
func (in *Instance) run(ctx context.Context, f feed, lease ledger.Lease) bool {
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
	result := in.attempt(running, f, lease)
	stop()
	<-renewed

	releasing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(releaseWithin, cancel) })()
	failed := failure{Feed: f.name, Error: result.Error, Counts: result.Counts}
	err := in.ledger.Release(releasing, lease, result, func(now time.Time, failures int) time.Time {
		failed.Failures, failed.Next = failures, f.schedule.next(now, failures)
		return failed.Next
	})
	if err != nil {
		log.Warn().Err(err).Msg("the run is not recorded")
	}
	switch {
	case errors.Is(err, ledger.ErrLeaseLost):
	case result.State == job.Failed:
		log.Error().Int("failures", failed.Failures).Time("next", failed.Next).Msg(result.Error)
		in.background.Go(func() { in.notify(ctx, f, failed) })
		return false
	default:
		c := result.Counts
		log.Info().Int64("read", c.Read).Int64("written", c.Written).Int64("unchanged", c.Unchanged).
			Int64("deleted", c.Deleted).Int64("rejected", c.Rejected).Msg(string(result.State))
	}
	return true
}

// renew keeps a lease until ctx ends or another instance has the feed. While the database is away
// the run goes on: should another take over, the ledger fences one of the two.
func (in *Instance) renew(ctx context.Context, lease ledger.Lease) {
	ticker := time.NewTicker(in.term / 6)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if errors.Is(in.ledger.Renew(ctx, lease, in.term), ledger.ErrLeaseLost) {
			return
		}
	}
}

func (in *Instance) attempt(ctx context.Context, f feed, lease ledger.Lease) job.FeedRun {
	if lease.Completed != nil {
		return job.FeedRun{State: job.Done, Counts: *lease.Completed}
	}
	o, err := in.checked(f)
	if err != nil {
		return job.FeedRun{State: job.Failed, Error: err.Error()}
	}
	receipt, err := in.Runner.Run(ctx, o)
	result := job.FeedRun{State: job.Failed, Counts: receipt.Counts}
	result.Counts.Rejected = max(receipt.Rejected, receipt.Rejects) // a run with nothing new repeats the last outcome
	switch {
	case err == nil && receipt.State == job.Done:
		result.State = job.Done
	case ctx.Err() != nil:
		result.State = job.Interrupted
	case err != nil:
		result.Error = withKeys(err.Error(), in.File.path, f.line)
	default:
		result.Error = cmp.Or(receipt.Error, "the job was "+string(receipt.State))
	}
	return result
}
