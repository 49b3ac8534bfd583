package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/target"
)

// A sync that commits as it goes keeps what each batch saw in towline_blobs. The keys are numbered
// from the batch's number times seenParts. The rest of job.Seen has the batch's number, negated,
// less one of the offsets.
const (
	seenParts      = 1 << 16
	presumedOffset = 1 << 40
	rekeyedOffset  = 2 << 40
)

// saveSeen stores the keys of a batch's rows and rejects.
func (at *runScope) saveSeen(
	ctx context.Context, c conn, table job.Table, batch *job.Batch, rejects []job.Reject,
) error {
	var seen job.Seen
	for _, r := range rejects {
		seen.AddReject(r)
	}
	for _, mark := range batch.Watermarks {
		seen.AddLeftOut(mark)
	}
	var cells []row.Cell
	var key row.Cells
	for i := range batch.Rows {
		cells = batch.Rows[i].Cells.Split(cells[:0])
		key = table.AppendKey(key[:0], cells)
		seen.Keys = seen.Keys.Append(key)
	}
	blobs := map[int64][]byte{
		batch.Number * seenParts:       seen.Keys,
		-batch.Number:                  []byte(Clip(seen.Unknown)),
		-batch.Number - presumedOffset: []byte(Clip(seen.Presumed)),
	}
	if batch.Rekeyed {
		blobs[-batch.Number-rekeyedOffset] = []byte{1}
	}
	for number, data := range blobs {
		if err := at.saveBlob(ctx, c, at.areaID, number, data); err != nil {
			return err
		}
	}
	return nil
}

// Seen returns the page that follows another, of what the run and those that it resumes have seen.
// last is the run's last batch, or nil before it has begun.
func (l *Ledger) Seen(ctx context.Context, run job.Run, last *job.Position, after job.SeenPage) (
	page job.SeenPage, err error,
) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return page, err
	}
	read := func(c conn, _ runRow) error {
		page = job.SeenPage{}
		var data []byte
		err := c.row(ctx,
			`SELECT run, number, data FROM towline_blobs WHERE owner = ? AND run >= ? AND (run > ? OR number > ?)
			ORDER BY run, number LIMIT 1`,
			at.areaID, after.Run, after.Run, after.Number).Scan(&page.Run, &page.Number, &data)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return nil
		case err != nil:
			return err
		case page.Number < -rekeyedOffset:
			page.Rekeyed = true
		case page.Number < -presumedOffset:
			page.Presumed = string(data)
		case page.Number < 0:
			page.Unknown = string(data)
		default:
			page.Keys = data
			return c.each(ctx, func(rows *sql.Rows) error {
				err := rows.Scan(&page.Number, &data)
				page.Keys = append(page.Keys, data...)
				return err
			}, "SELECT number, data FROM towline_blobs WHERE owner = ? AND run = ? AND number > ? AND number < ? "+
				"ORDER BY number", at.areaID, page.Run, page.Number, page.Number+seenParts)
		}
		return nil
	}
	if last == nil {
		err = db.Retry(ctx, nil, func() error { return read(at.reader(), runRow{}) })
	} else {
		err = at.afterLastBatch(ctx, *last, read)
	}
	return page, err
}

// Delete deletes the rows of keys in one transaction, and counts them. last is the run's last batch.
func (l *Ledger) Delete(ctx context.Context, run job.Run, table job.Table, last job.Position, list row.List) (
	d job.Deletion, err error,
) {
	keys, err := list.Elements()
	if err != nil {
		return d, err
	}
	at, err := l.locate(ctx, run)
	if err == nil {
		err = at.pace(ctx)
	}
	if err != nil {
		return d, err
	}
	err = at.afterLastBatch(ctx, last, func(c conn, r runRow) (err error) {
		if err := at.checkRejects(r, 0, true, nil); err != nil {
			return err
		}
		if d, err = target.DeleteKeys(ctx, c.q.(*db.Tx), at.run.Target, table, keys); err != nil {
			return fmt.Errorf("deleting the rows that the source no longer has from %s: %w", table.Label, err)
		}
		return at.addCounts(ctx, c, r, job.Counts{Deleted: d.Deleted})
	})
	return d, at.noteExceeded(ctx, err)
}

// afterLastBatch is fenced, for a run whose batches must all be in the database.
func (at *runScope) afterLastBatch(ctx context.Context, last job.Position, f func(conn, runRow) error) error {
	return at.fenced(ctx, func(c conn, r runRow) error {
		if r.phase < loading || r.position.Batch != last.Batch {
			return ErrBehind
		}
		return f(c, r)
	})
}
