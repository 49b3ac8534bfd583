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
	// seenParts is the room for one batch in the numbers of towline_blobs: parts for 4 billion keys.
	seenParts = 1 << 16
)

// defaultMaxDelete keeps an empty or cut-off file from emptying the table.
var defaultMaxDelete = job.Limit{Given: true, Value: 10, Percent: true}

// saveSeen stores the hashes of the keys that a batch had, with those of its rejects. A reject
// whose key could not be read leaves a row with a negative number.
func (at *place) saveSeen(ctx context.Context, tx *database.Tx, table job.Table, batch int64, seen []row.Cells, rejects []job.Reject) error {
	c := conn{at.store, tx}
	var spared []row.Cells
	for _, r := range rejects {
		if r.Key == nil {
			return at.saveBlob(ctx, c, at.areaID, -batch, []byte(clip(fmt.Sprintf("%s:%d", r.Source, r.Line))))
		}
		spared = append(spared, r.Key)
	}
	if len(spared) > 0 {
		var err error
		if spared, err = target.StoredKeys(ctx, tx, at.run.Target, table, spared); err != nil {
			return err
		}
	}
	hashes := make([]byte, 0, (len(seen)+len(spared))*hashSize)
	for _, keys := range [][]row.Cells{seen, spared} {
		for _, key := range keys {
			h := hashKey(key)
			hashes = append(hashes, h[:]...)
		}
	}
	return at.saveBlob(ctx, c, at.areaID, batch*seenParts, hashes)
}

// sync deletes the rows of the area whose keys the pass has not seen, and finishes the run.
func (at *place) sync(ctx context.Context, table job.Table) error {
	unread, err := at.reader().texts(ctx, "SELECT data FROM towline_blobs WHERE owner = ? AND number < 0 LIMIT 1", at.areaID)
	if err != nil {
		return err
	}
	var note string
	if len(unread) > 0 {
		note = fmt.Sprintf("no rows were deleted: the key of the rejected record at %s cannot be read, so any row could be its own", unread[0])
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
	diff, err := newDifference(size/hashSize, partitionKeys)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, diff.close()) }()
	if err := c.eachBlob(ctx, at.areaID, diff.addSeen); err != nil {
		return err
	}
	if err := target.ScanKeys(ctx, at.db, at.run.Target, table, diff.addStored); err != nil {
		return err
	}
	unseen, err := diff.compare()
	if err != nil {
		return err
	}
	limit := at.run.Target.MaxDelete
	if !limit.Given {
		limit = defaultMaxDelete
	}
	if limit.Exceeded(unseen, diff.stored) {
		return fmt.Errorf("the source lacks %d of the %d rows in %s, which is more than --max-delete %s, so none was deleted; "+
			"if it is complete, run again with --max-delete %d", unseen, diff.stored, table.Label, limit, unseen)
	}
	return at.deleteRounds(ctx, table, diff, unseen)
}

// deleteRounds tries the rows that the database keeps again while that helps, since they may be
// kept by others that go too.
func (at *place) deleteRounds(ctx context.Context, table job.Table, diff *difference, left int64) error {
	for round := 1; left > 0; round++ {
		var reason string
		kept, err := diff.siftUnseen(maxDeleteRows, func(keys []row.Cells) ([]row.Cells, error) {
			if err := at.pace(ctx); err != nil {
				return nil, err
			}
			var d target.Deletion
			err := at.fenced(ctx, func(c conn, r runRow) (err error) {
				if d, err = target.DeleteKeys(ctx, c.q.(*database.Tx), at.run.Target, table, keys); err != nil {
					return fmt.Errorf("deleting the rows that the source no longer has from %s: %w", table.Label, err)
				}
				return at.addDeleted(ctx, c, r, d.Deleted)
			})
			reason = cmp.Or(d.Reason, reason)
			return d.Refused, err
		})
		if err != nil {
			return err
		}
		if kept == left || kept > 0 && round == maxDeleteRounds {
			return fmt.Errorf("the database refuses to delete %d of the rows of %s that the source no longer has, such as %s; "+
				"remove what keeps them and run the same command again, or use --mode upsert", kept, table.Label, reason)
		}
		left = kept
	}
	return nil
}
