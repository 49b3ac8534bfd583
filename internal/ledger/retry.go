package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// A retry's batch moves no watermark. It removes the rejects that it tries again, in the transaction
// that stores their rows or their new rejects, and so each lands once.

// linesPage is how many rejects are listed at a time without their texts.
const linesPage = 20_000

// ListRejects returns a page of a source's rejects, which is empty after the last.
func (l *Ledger) ListRejects(ctx context.Context, run job.Run, list job.ListRejects) ([]job.Reject, error) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return nil, err
	}
	text, size := "NULL", linesPage
	if list.Texts {
		text, size = "record", rejectsPage
	}
	query := "SELECT line, " + text + " FROM towline_rejects WHERE source = ? AND line > ? ORDER BY line LIMIT ?"
	var page []job.Reject
	err = db.Retry(ctx, nil, func() error {
		page = nil
		return at.reader().each(ctx, func(rows *sql.Rows) error {
			var r job.Reject
			err := rows.Scan(&r.Line, &r.Text)
			page = append(page, r)
			return err
		}, query, at.sourceID(list.Source), list.After, size)
	})
	return page, err
}

// Settle stores what a retry has found out about a source. None of the run's batches may be under way.
func (l *Ledger) Settle(ctx context.Context, run job.Run, settle job.Settle) error {
	at, err := l.locate(ctx, run)
	if err != nil {
		return err
	}
	id := at.sourceID(settle.Source)
	return at.fenced(ctx, func(c conn, _ runRow) error {
		if err := c.removeRejects(ctx, id, settle.Overtaken); err != nil || settle.Table == "" {
			return err
		}
		sources, err := c.sources(ctx, "id = ?", id)
		if err != nil || len(sources) == 0 {
			return err
		}
		mark := sources[0].mark()
		mark.Table = settle.Table
		if mark.Plan.End != nil {
			mark.Plan.End.Table = settle.Table
		}
		text, err := encodeWatermark(mark)
		if err != nil {
			return err
		}
		return c.exec(ctx, "UPDATE towline_sources SET watermark = ? WHERE id = ?", text, id)
	})
}

func (c conn) removeRejects(ctx context.Context, source string, lines []int64) error {
	for some := range slices.Chunk(lines, c.maxValues()/4) {
		args := []any{source}
		for _, line := range some {
			args = append(args, line)
		}
		removed, err := c.change(ctx,
			"DELETE FROM towline_rejects WHERE source = ? AND line IN "+marks(len(some)), args...)
		if err != nil {
			return err
		}
		err = c.exec(ctx, "UPDATE towline_sources SET rejected = rejected - ? WHERE id = ?", removed, source)
		if err != nil {
			return err
		}
	}
	return nil
}

// takeRetried takes a retry's watermarks out of its batch, since they only name its rejects.
func (f *fence) takeRetried(ctx context.Context) error {
	if marks := f.batch.Watermarks; len(marks) == 0 || marks[0].Retried == nil {
		return nil
	}
	f.retried, f.batch.Watermarks = f.batch.Watermarks, nil
	f.batch.Counts.Retried = f.batch.Counts.Read
	return f.withholdOverwrites(ctx)
}

// removeRetried removes the rejects that the batch has tried again.
func (f *fence) removeRetried(ctx context.Context, c conn, where rowsIn) error {
	for _, mark := range f.retried {
		id := f.session.at.sourceID(mark.Source)
		if err := c.removeRejects(ctx, id, mark.Retried); err != nil {
			return err
		}
		err := c.exec(ctx,
			"UPDATE towline_sources SET kept = kept | ?, rows_in = COALESCE(NULLIF(?, 0), rows_in) WHERE id = ?",
			int(f.flags()), int(where), id)
		if err != nil {
			return err
		}
	}
	return nil
}
