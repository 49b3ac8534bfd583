package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// present tells which rows the table has, by the first unique index whose columns they name. It gives
// no fates if there is none.
func (t *table) present(ctx context.Context, s *db.Statement, rows []row.Cells) ([]job.Fate, error) {
	rows = slices.DeleteFunc(rows, func(cells row.Cells) bool { return !cells.Holds(len(t.Columns)) })
	if len(rows) == 0 {
		return nil, nil
	}
	given := named(rows[0])
	at := slices.IndexFunc(t.unique, func(x db.Key) bool {
		return !slices.ContainsFunc(x.Columns, func(at int) bool { return !slices.Contains(given, at) })
	})
	if at < 0 {
		return nil, nil
	}
	x, keys := &t.unique[at], make([]row.Cells, len(rows))
	for i, cells := range rows {
		keys[i], _ = x.Append(nil, s.Split(cells))
	}
	fates := slices.Repeat([]job.Fate{job.New}, len(rows))
	f := newFinder(s, t, x, x.Columns)
	err := f.find(ctx, keys, true, func(i int, _ []row.Cell) { fates[i] = job.Unchanged })
	return fates, err
}
