package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

// oneJob is a ledger that seems to hold a single job.
type oneJob struct {
	whole Ledger
	id    string
}

func (o oneJob) Jobs(ctx context.Context, filter string) ([]ledger.Job, error) {
	if filter == "" {
		filter = o.id
	}
	jobs, err := o.whole.Jobs(ctx, filter)
	return slices.DeleteFunc(jobs, func(j ledger.Job) bool { return j.ID != o.id }), err
}

func (oneJob) Feeds(context.Context) ([]job.Feed, error) { return nil, nil }

func (o oneJob) Rejecting(ctx context.Context, filter string) ([]job.Watermark, error) {
	if err := o.check(ctx, filter); err != nil {
		return nil, err
	}
	return o.whole.Rejecting(ctx, o.id)
}

func (o oneJob) Rejects(ctx context.Context, filter string, each func(job.Reject) error) error {
	if err := o.check(ctx, filter); err != nil {
		return err
	}
	return o.whole.Rejects(ctx, o.id, each)
}

// check returns an error unless a filter names the job.
func (o oneJob) check(ctx context.Context, filter string) error {
	jobs, err := o.Jobs(ctx, filter)
	if err == nil && len(jobs) == 0 {
		return fmt.Errorf("only the streamer of job %s answers, and that job does not go by %q; "+
			"for another, start a writer or give --db", o.id, filter)
	}
	return err
}
