package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/target"
)

const (
	// maxDeleteRows bounds the rows that one transaction deletes, and so how long others wait.
	maxDeleteRows = 1000
	// maxDeleteRounds is the deepest tree of rows that one run is sure to delete.
	maxDeleteRounds = 100
	// lookupKeys is how many keys one short transaction looks up.
	lookupKeys = 10_000
	// seenParts is the room for one batch in the numbers of towline_blobs, whose parts take up to 1 MiB.
	seenParts = 1 << 16
)

// defaultMaxDelete keeps an empty or cut-off file from emptying the table.
var defaultMaxDelete = job.Limit{Given: true, Value: 10, Percent: true}

// saveSeen stores the keys of a batch's rows and rejects, as the source spells them. A reject
// whose keys are not all known leaves a row with a negative number.
func (at *place) saveSeen(ctx context.Context, c conn, table job.Table, batch *job.Batch, rejects []job.Reject) error {
	var keys []byte
	for _, r := range rejects {
		if r.Key == nil {
			return at.saveBlob(ctx, c, at.areaID, -batch.Number, []byte(clip(fmt.Sprintf("%s:%d", r.Source, r.Line))))
		}
		keys = appendKey(keys, r.Key)
	}
	for _, mark := range batch.Watermarks {
		for _, key := range mark.Spared {
			keys = appendKey(keys, key)
		}
	}
	var cells []row.Cell
	var key row.Cells
	for i := range batch.Rows {
		cells, key = batch.Rows[i].Cells.Split(cells[:0]), key[:0]
		for _, at := range table.Key {
			key = key.Append(cells[at])
		}
		keys = appendKey(keys, key)
	}
	return at.saveBlob(ctx, c, at.areaID, batch.Number*seenParts, keys)
}

// sync deletes the rows of the area whose keys the pass has not seen, and finishes the run.
func (at *place) sync(ctx context.Context, table job.Table) error {
	unread, err := at.reader().texts(ctx, "SELECT data FROM towline_blobs WHERE owner = ? AND number < 0 LIMIT 1", at.areaID)
	if err != nil {
		return err
	}
	var note string
	if len(unread) > 0 {
		note = fmt.Sprintf("no rows were deleted: the key of the rejected record at %s cannot be read, "+
			"so any row could be its own", unread[0])
	} else if len(table.Key) > 0 {
		if err := at.deleteUnseen(ctx, table); err != nil {
			return err
		}
	}
	return at.fenced(ctx, func(c conn, _ runRow) error {
		if err := at.done(ctx, c, note); err != nil {
			return err
		}
		return c.exec(ctx, "DELETE FROM towline_blobs WHERE owner = ?", at.areaID)
	})
}

func (at *place) deleteUnseen(ctx context.Context, table job.Table) (err error) {
	c := at.reader()
	var size int64
	if err := c.row(ctx, "SELECT COALESCE(SUM(LENGTH(data)), 0) FROM towline_blobs WHERE owner = ?", at.areaID).Scan(&size); err != nil {
		return err
	}
	diff, err := newDifference(size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, diff.close()) }()
	seen := keyStream{each: func(key row.Cells) error { diff.addSeen(key); return nil }}
	if err := c.eachBlob(ctx, at.areaID, func(part []byte) error { _, err := seen.Write(part); return err }); err != nil {
		return err
	}
	if len(seen.rest) > 0 {
		return errors.New("the seen keys in towline_blobs are damaged; run again with --restart")
	}
	if err := target.ScanKeys(ctx, at.db, at.run.Target, table, diff.addStored); err != nil {
		return err
	}
	if err := diff.compare(); err != nil || diff.unseen.keys == 0 {
		return err
	}
	if err := at.spareRespelled(ctx, table, diff); err != nil {
		return err
	}
	limit, unseen := at.run.Target.MaxDelete, diff.unseen.keys
	if !limit.Given {
		limit = defaultMaxDelete
	}
	if limit.Exceeded(unseen, diff.stored) {
		return overLimit{fmt.Errorf("the source lacks %d of the %d rows in %s, which is more than --max-delete %s, so none was deleted; "+
			"if it is complete, run again with --max-delete %d", unseen, diff.stored, table.Label, limit, unseen)}
	}
	return at.deleteRounds(ctx, table, diff)
}

// spareRespelled takes out of the unseen keys those that the table holds equal to a seen one. Only
// a seen key that it does not store in the same bytes can be such a one.
func (at *place) spareRespelled(ctx context.Context, table job.Table, diff *difference) error {
	rest, err := newDifference(diff.unstored.size)
	if err != nil {
		return err
	}
	err = diff.unstored.pages(lookupKeys, func(keys []row.Cells) error {
		return at.db.Transact(ctx, func(tx *database.Tx) error {
			return target.StoredKeys(ctx, tx, at.run.Target, table, keys, rest.addSeen)
		})
	})
	if err == nil {
		err = diff.unseen.each(func(key row.Cells) error { rest.addStored(key); return nil })
	}
	if err == nil {
		err = rest.compare()
	}
	diff.unseen, rest.unseen = rest.unseen, diff.unseen
	return errors.Join(err, rest.close())
}

// deleteRounds tries the rows that the database keeps again while that helps, since they may be
// kept by others that go too.
func (at *place) deleteRounds(ctx context.Context, table job.Table, diff *difference) error {
	for round := 1; diff.unseen.keys > 0; round++ {
		kept, err := newKeyFile()
		if err != nil {
			return err
		}
		tried, reason := diff.unseen, ""
		diff.unseen = kept
		err = tried.pages(maxDeleteRows, func(keys []row.Cells) error {
			d, err := at.delete(ctx, table, keys)
			for _, key := range d.Refused {
				kept.add(key)
			}
			reason = cmp.Or(d.Reason, reason)
			return err
		})
		if err := errors.Join(err, closeAll(tried)); err != nil {
			return err
		}
		if kept.keys == tried.keys || kept.keys > 0 && round == maxDeleteRounds {
			return fmt.Errorf("the database refuses to delete %d of the rows of %s that the source no longer has, such as %s; "+
				"remove what keeps them and run the same command again, or use --mode upsert", kept.keys, table.Label, reason)
		}
	}
	return nil
}

// delete deletes the rows of keys in one transaction, and counts them.
func (at *place) delete(ctx context.Context, table job.Table, keys []row.Cells) (d target.Deletion, err error) {
	if err := at.pace(ctx); err != nil {
		return d, err
	}
	err = at.fenced(ctx, func(c conn, r runRow) (err error) {
		if d, err = target.DeleteKeys(ctx, c.q.(*database.Tx), at.run.Target, table, keys); err != nil {
			return fmt.Errorf("deleting the rows that the source no longer has from %s: %w", table.Label, err)
		}
		return at.addDeleted(ctx, c, r, d.Deleted)
	})
	return d, err
}
