package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
)

// cascades returns the tables whose rows a delete from the target deletes too, and those in which it
// clears a reference.
func (ts *tableSet) cascades(ctx context.Context, tx *db.Tx) (deleted, cleared []string, err error) {
	name, err := db.ParseName(ts.spec.Table)
	for pending := []db.Name{name}; len(pending) > 0 && err == nil; pending = pending[1:] {
		var found []db.Cascade
		found, err = ts.db.Cascades(ctx, tx, pending[0])
		for _, c := range found {
			if label := ts.db.TableLabel(c.Table); !c.Deletes {
				cleared = append(cleared, label)
			} else if !slices.Contains(deleted, label) {
				deleted, pending = append(deleted, label), append(pending, c.Table)
			}
		}
	}
	slices.Sort(deleted)
	slices.Sort(cleared)
	return deleted, slices.Compact(cleared), err
}
