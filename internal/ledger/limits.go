package ledger

import (
	"context"
	"errors"
)

// overLimit is a failure on --max-rejects or --max-delete in which committed records have a part.
// Going on from them could fail in the same way for ever, even if they would now fare better.
type overLimit struct{ error }

// limits is a digest of the run's limits.
func (at *place) limits() string {
	return digest(at.run.Target.MaxRejects.String(), at.run.Target.MaxDelete.String())
}

// noteExceeded returns a run's failure. If that is an overLimit, it first tells the next run.
func (at *place) noteExceeded(ctx context.Context, failure error) error {
	if _, over := errors.AsType[overLimit](failure); !over {
		return failure
	}
	return errors.Join(failure, at.transact(ctx, func(c conn) error {
		return c.exec(ctx, "UPDATE towline_sources SET exceeded = ? WHERE holder = ?", at.limits(), at.run.ID)
	}))
}
