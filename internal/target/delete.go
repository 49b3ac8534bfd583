package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// DeleteKeys deletes the rows of keys that an Inspector gave. One that the database refuses to delete
// costs only itself. One whose key has been respelled since stays, as the caller judged other bytes.
func DeleteKeys(ctx context.Context, tx *db.Tx, spec job.Target, target job.Table, keys []row.Cells) (
	d job.Deletion, err error,
) {
	if spec.Sharded() || len(target.Key) == 0 {
		return d, job.Usagef("%s must be one table with a key", target.Label)
	}
	t, err := newTableSet(tx.DB(), spec, target).table(ctx, "", tx)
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
	for len(keys) > 0 && err == nil {
		n := listed(s, keys)
		err, keys = t.delete(ctx, s, keys[:n], &d), keys[n:]
	}
	return d, err
}

// delete halves a list of keys that the database refuses.
func (t *table) delete(ctx context.Context, s *db.Statement, keys []row.Cells, d *job.Deletion) error {
	s.Start(&t.Table, "DELETE FROM ", t.Name)
	s.Where(&t.Key, keys)
	var deleted int64
	err := s.Tx.Try(ctx, func() (err error) {
		deleted, err = s.Run(ctx)
		return err
	})
	switch {
	case err == nil:
		d.Deleted += deleted
		return nil
	case !db.IsReject(err):
		return err
	case len(keys) == 1:
		cells := make([]row.Cell, len(t.Columns))
		for i, cell := range s.Split(keys[0]) {
			cells[t.Key.Columns[i]] = cell
		}
		d.Refused, d.Reason = append(d.Refused, keys[0]), t.showKey(&t.Key, cells)+": "+db.Message(err)
		return nil
	}
	if err := t.delete(ctx, s, keys[:len(keys)/2], d); err != nil {
		return err
	}
	return t.delete(ctx, s, keys[len(keys)/2:], d)
}
