package ledger

import (
	"context"
	"encoding/json"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// The mark of a job by --since is the last watermark of its last run that completed. It is kept apart
// from the source's own, which each run starts afresh.

func (at *runScope) markOwner() string { return digest("since", at.run.Job) }

// Mark returns a job's mark, or nil. With forget, it removes it first.
func (l *Ledger) Mark(ctx context.Context, run job.Run, forget bool) (mark *job.Progress, err error) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return nil, err
	}
	if forget {
		return nil, at.fenced(ctx, func(c conn, _ runRow) error { return c.dropBlobs(ctx, at.markOwner()) })
	}
	err = db.Retry(ctx, nil, func() error {
		data, err := at.reader().blob(ctx, "owner = ?", at.markOwner())
		if err != nil || data == nil {
			return err
		}
		return json.Unmarshal(data, &mark)
	})
	if absent(err) { // a dry run makes no ledger
		return nil, nil
	}
	return mark, err
}

func (at *runScope) saveMark(ctx context.Context, c conn, mark *job.Progress) error {
	if mark == nil {
		return nil
	}
	data, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	return at.replaceBlob(ctx, c, at.markOwner(), data)
}
