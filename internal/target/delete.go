package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// DeleteKeys deletes, or marks, the rows of keys that an Inspector gave. One that the database refuses
// costs only itself. One whose key has been respelled since stays, as the caller judged other bytes.
func DeleteKeys(ctx context.Context, tx *db.Tx, spec job.Target, target job.Table, keys []row.Cells) (
	d job.Deletion, err error,
) {
	if spec.Sharded() || len(target.Key) == 0 {
		return d, job.Usagef("%s must be one table with a key", target.Label)
	}
	spec.Mode = job.Update // which is how rows are marked
	set := newTableSet(tx.DB(), spec, target)
	t, err := set.table(ctx, "", tx)
	if err != nil {
		return d, err
	}
	keys = t.wellFormed(keys)
	s := tx.Statement()
	defer s.Release()
	if t.looseKey() {
		stored := make(map[string]bool, len(keys))
		err = storedKeys(ctx, s, t, &t.Key, keys, func(key row.Cells) { stored[string(key)] = true })
		keys = slices.DeleteFunc(keys, func(key row.Cells) bool { return !stored[string(key)] })
	}
	switch {
	case err != nil:
	case len(target.Marks) > 0 || spec.Changes.Table != "":
		err = set.deleteReviewed(ctx, s, t, keys, &d)
	default:
		err = set.deleteAll(ctx, s, t, keys, &d)
	}
	return d, err
}

// deleteReviewed reads and locks the rows first.
func (ts *tableSet) deleteReviewed(
	ctx context.Context, s *db.Statement, t *table, keys []row.Cells, d *job.Deletion,
) error {
	r, err := ts.newReview(ctx, s.Tx)
	if err != nil {
		return err
	}
	var in input
	var arena row.Arena
	for _, key := range keys {
		in.rows, in.tables = append(in.rows, row.Row{Cells: arena.Add(t.cellsOfKey(key))}), append(in.tables, t)
	}
	err = r.eachSlice(ctx, in, positions(in.rows), in.continues, func(some slice) error {
		if len(ts.target.Marks) > 0 {
			return r.mark(ctx, some, d)
		}
		var stored []row.Cells
		kinds := make([]changeKind, len(some.rows))
		for i, place := range some.places {
			if some.stored[i] != nil {
				stored, kinds[i] = append(stored, keys[place]), removed
			}
		}
		if err := ts.deleteAll(ctx, s, t, stored, d); err != nil {
			return err
		}
		return r.logRows(ctx, some, func(i int) changeKind { return kinds[i] })
	})
	if err != nil {
		return err
	}
	return r.log.flush(ctx)
}

func (ts *tableSet) deleteAll(ctx context.Context, s *db.Statement, t *table, keys []row.Cells, d *job.Deletion) error {
	var err error
	for len(keys) > 0 && err == nil {
		n := listed(s, keys)
		err, keys = ts.delete(ctx, s, t, keys[:n], d), keys[n:]
	}
	return err
}

// cellsOfKey returns a row that names only a key.
func (t *table) cellsOfKey(key row.Cells) []row.Cell {
	cells := make([]row.Cell, len(t.Columns))
	for i, cell := range key.Split(nil) {
		cells[t.Key.Columns[i]] = cell
	}
	return cells
}

// refuseDelete notes that the database keeps a row as it is.
func (t *table) refuseDelete(d *job.Deletion, cells []row.Cell, reason string) {
	key, _ := t.Key.Append(nil, cells)
	d.Refused, d.Reason = append(d.Refused, key), t.showKey(&t.Key, cells)+": "+reason
}

// delete deletes rows with their children. It halves a list of keys that the database refuses.
func (ts *tableSet) delete(ctx context.Context, s *db.Statement, t *table, keys []row.Cells, d *job.Deletion) error {
	var deleted int64
	deleteRows := func() (err error) {
		deleted, err = t.deleteBy(ctx, s, &t.Key, keys)
		return err
	}
	var err error
	if ts.others == nil || len(ts.others.children) == 0 {
		err = s.Tx.Try(ctx, deleteRows)
	} else {
		err = s.Tx.Atomically(ctx, func() error {
			if err := ts.deleteChildren(ctx, s, t, keys); err != nil {
				return err
			}
			return deleteRows()
		})
	}
	switch {
	case err == nil:
		d.Deleted += deleted
		return nil
	case !db.IsReject(err):
		return err
	case len(keys) == 1:
		t.refuseDelete(d, t.cellsOfKey(keys[0]), db.Message(err))
		return nil
	}
	if err := ts.delete(ctx, s, t, keys[:len(keys)/2], d); err != nil {
		return err
	}
	return ts.delete(ctx, s, t, keys[len(keys)/2:], d)
}

// deleteBy deletes the rows that have one of some values of a key, and returns how many those were.
func (t *table) deleteBy(ctx context.Context, s *db.Statement, k *db.Key, keys []row.Cells) (deleted int64, err error) {
	for len(keys) > 0 && err == nil {
		n := listed(s, keys)
		s.Start(&t.Table, "DELETE FROM ", t.Name)
		s.Where(k, keys[:n])
		var rows int64
		rows, err = s.Run(ctx)
		deleted, keys = deleted+rows, keys[n:]
	}
	return deleted, err
}
