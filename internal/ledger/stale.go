package ledger

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

// A backfill's stale records wait in towline_blobs, one row each: run is its number of tries, number
// its line, and data its key. The batch that skips one stores it, and the batch that lands or rejects it
// removes it, so each lands once whatever is killed.

// stalePage is how many stale records a streamer gets at a time.
const stalePage = 2000

func (at *runScope) staleOwner(source string) string { return digest(at.sourceID(source), "stale") }

// saveStale brings the stale records up to date with a backfill's batch. It returns the batch's
// outcome, in which a record counts as read only once it is settled.
func (f *fence) saveStale(ctx context.Context, c conn, out target.Outcome) (target.Outcome, error) {
	if b := f.session.table.Backfill; b == nil || !b.Checked {
		return out, nil
	}
	if f.retried != nil { // they stay rejects, for the next retry
		for _, s := range out.Stale {
			s.Reject.Reason = "its row was changed or locked during the retry; use --retry-rejects once more"
			out.Rejects = append(out.Rejects, s.Reject)
		}
		return out, nil
	}
	mark := f.batch.Watermarks[0]
	owner, tries := f.session.at.staleOwner(mark.Source), mark.Redone.Tries+1
	switch {
	case mark.Redone.Tries > 0:
		settled, err := c.change(ctx, "DELETE FROM towline_blobs WHERE owner = ? AND run = ? AND number <= ?",
			owner, strconv.Itoa(mark.Redone.Tries), mark.Redone.Line)
		if err != nil {
			return out, err
		}
		vanished := settled - f.batch.Counts.Read // the query gives their rows no more
		out.Counts = out.Plus(job.Counts{Read: vanished, Unmatched: vanished})
	case mark.Records == f.batch.Counts.Read: // the job starts, and an earlier one may have left some
		if err := c.dropBlobs(ctx, owner); err != nil {
			return out, err
		}
	}
	var rows [][]any
	for _, s := range out.Stale {
		if tries == job.MaxTries {
			out.Rejects = append(out.Rejects, s.Reject)
		} else {
			rows = append(rows, []any{owner, strconv.Itoa(tries), s.Line, []byte(s.Key)})
		}
	}
	out.Read -= int64(len(rows))
	return out, c.insert(ctx, insertBlobs, rows, "")
}

// Stale returns the first of a source's stale records that have had the fewest tries. last is the
// run's last batch. Before the run has begun it is nil, and the records are only counted.
func (l *Ledger) Stale(ctx context.Context, run job.Run, source string, last *job.Position) (job.StalePage, error) {
	var page job.StalePage
	at, err := l.locate(ctx, run)
	if err != nil {
		return page, err
	}
	owner := at.staleOwner(source)
	if last == nil {
		err := db.Retry(ctx, nil, func() error {
			return at.reader().row(ctx, "SELECT COUNT(*) FROM towline_blobs WHERE owner = ?", owner).Scan(&page.Waiting)
		})
		return page, err
	}
	err = at.afterLastBatch(ctx, *last, func(c conn, _ runRow) error {
		page = job.StalePage{}
		return c.each(ctx, func(rows *sql.Rows) error {
			var tries int
			var s job.Stale
			err := rows.Scan(&tries, &s.Line, (*[]byte)(&s.Key))
			if page.Tries == 0 || tries == page.Tries {
				page.Tries, page.Records = tries, append(page.Records, s)
			}
			return err
		}, "SELECT run, number, data FROM towline_blobs WHERE owner = ? ORDER BY run, number LIMIT ?", owner, stalePage)
	})
	return page, err
}
