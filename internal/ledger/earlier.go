package ledger

import (
	"context"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// EarlierRejects counts the rejects of the unfinished runs that a run resumes, once it has begun.
func (l *Ledger) EarlierRejects(ctx context.Context, run job.Run) (int64, error) {
	var r runRow
	err := db.Retry(ctx, nil, func() error {
		s, err := l.store(ctx)
		if err == nil {
			r, err = s.reader().run(ctx, run.ID)
		}
		return err
	})
	return r.priorRejects, err
}
