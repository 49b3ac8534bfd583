package ledger

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/job"
)

// overLimit is a failure on --max-rejects or --max-delete.
type overLimit struct {
	error
	// committed says that committed records have a part in it. Going on from them could fail in the
	// same way for ever, even if they would now fare better.
	committed bool
	rejects   []job.Reject // of the batch that was not committed
}

// limits is a digest of the run's limits.
func (at *runScope) limits() string {
	return digest(at.run.Target.MaxRejects.String(), at.run.Target.MaxDelete.String())
}

// noteExceeded returns a run's failure. If that is an overLimit, it first stores what the user and the
// next run must know of it. sources are the watermarks of the batch that failed.
func (at *runScope) noteExceeded(ctx context.Context, failure error, sources ...job.Watermark) error {
	over, is := errors.AsType[*overLimit](failure)
	if !is {
		return failure
	}
	return errors.Join(failure, at.transact(ctx, func(c conn) error {
		if _, err := c.lockRun(ctx, at.run.ID); err != nil {
			return err
		}
		err := at.addToReport(ctx, c, report{Rejects: over.rejects, Sources: sources})
		if err != nil || !over.committed {
			return err
		}
		return at.markExceeded(ctx, c)
	}))
}

func (at *runScope) markExceeded(ctx context.Context, c conn) error {
	return c.exec(ctx, "UPDATE towline_sources SET exceeded = ? WHERE holder = ?", at.limits(), at.run.ID)
}
