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
func DeleteKeys(ctx context.Context, tx *db.Tx, spec job.Target, target job.Table, keys []row.Cells) (d job.Deletion, err error) {
	t, err := keyedTable(ctx, tx.DB(), tx, spec, target)
	if err != nil {
		return d, err
	}
	keys = t.wellFormed(keys)
	s := newStatement(tx)
	defer s.release()
	if t.looseKey() {
		stored := make(map[string]bool, len(keys))
		err = s.storedKeys(ctx, t, &t.key, keys, func(key row.Cells) { stored[string(key)] = true })
		keys = slices.DeleteFunc(slices.Clone(keys), func(key row.Cells) bool { return !stored[string(key)] })
	}
	for len(keys) > 0 && err == nil {
		n := t.listed(keys)
		err, keys = s.delete(ctx, t, keys[:n], &d), keys[n:]
	}
	return d, err
}

// delete halves a list of keys that the database refuses.
func (s *statement) delete(ctx context.Context, t *table, keys []row.Cells, d *job.Deletion) error {
	s.start(t, "DELETE FROM ", t.name)
	s.where(&t.key, keys)
	deleted, err := s.runWhole(ctx)
	switch {
	case err == nil:
		d.Deleted += deleted
		return nil
	case db.Classify(err) != db.Reject:
		return err
	case len(keys) == 1:
		cells := make([]row.Cell, len(t.columns))
		for i, cell := range s.split(keys[0]) {
			cells[t.key.columns[i]] = cell
		}
		d.Refused, d.Reason = append(d.Refused, keys[0]), t.showKey(&t.key, cells)+": "+db.Message(err)
		return nil
	}
	if err := s.delete(ctx, t, keys[:len(keys)/2], d); err != nil {
		return err
	}
	return s.delete(ctx, t, keys[len(keys)/2:], d)
}

// runWhole runs the statement, and leaves no trace of one that is refused.
func (s *statement) runWhole(ctx context.Context) (int64, error) {
	if !s.t.sqlite() {
		return s.tx.Run(ctx, string(s.text), nil)
	}
	if _, err := s.tx.Run(ctx, "SAVEPOINT towline_whole", nil); err != nil {
		return 0, err
	}
	end := "RELEASE towline_whole"
	affected, failure := s.tx.Run(ctx, string(s.text), s.args)
	if db.Classify(failure) == db.Reject {
		end = "ROLLBACK TO towline_whole; " + end
	} else if failure != nil {
		return 0, failure
	}
	if _, err := s.tx.Run(ctx, end, nil); err != nil {
		return 0, err
	}
	return affected, failure
}
