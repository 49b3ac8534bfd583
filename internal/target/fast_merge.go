package target

import (
	"context"
	"maps"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Merging. Live updates are few for each table and come all the time, so their cost is the number of statements.
// Where it can, Merge keeps one row for each key and writes those in one statement, where Apply takes four or more.

// Merge is Apply for rows of one table. Rows that gave way to another of their key may be in no count, and
// Unchanged may count only stale rows.
func (l *Loader) Merge(ctx context.Context, tx *db.Tx, rows []row.Row) (Outcome, error) {
	upserter, upserts := l.db.Dialect.(db.Upserter)
	if !upserts || len(rows) == 0 {
		return l.Apply(ctx, tx, rows)
	}
	server, err := l.db.Server(ctx)
	if err != nil {
		return Outcome{}, err
	}
	t, err := l.table(ctx, rows[0].Shard, tx)
	if err != nil {
		return Outcome{}, err
	}
	if !mergeable(t, rows, server) {
		return l.Apply(ctx, tx, rows)
	}
	s := tx.Statement()
	defer s.Release()
	w := db.Write{Table: &t.Table, Columns: named(rows[0].Cells)}
	var late int64
	w.Rows, late = winners(s, t, rows)
	stale, err := upserter.Merge(ctx, s, w)
	if db.IsReject(err) {
		return l.Apply(ctx, tx, rows)
	}
	return Outcome{Counts: job.Counts{Written: int64(len(w.Rows)) - stale, Unchanged: late + stale}}, l.failed(err)
}

// mergeable reports whether an upsert that looks at nothing ends as Apply would. The rows' values fit the job's
// columns, so a table that has exactly those has nothing to warn of.
func mergeable(t *table, rows []row.Row, server db.Server) bool {
	columns := named(rows[0].Cells)
	odd := func(r row.Row) bool {
		screened := t.Screen != nil && t.Screen(r.Cells.Split(nil)) != ""
		return screened || !r.Cells.SameShape(rows[0].Cells) || len(r.Cells) > server.MaxStatement/4
	}
	return t != nil && !t.differs && t.Upsertable(columns) && (t.Version < 0 || slices.Contains(columns, t.Version)) &&
		!slices.ContainsFunc(rows, odd)
}

// winners returns each key's last or newest row, and how many rows came after a newer one.
func winners(s *db.Statement, t *table, rows []row.Row) (won []row.Cells, late int64) {
	best := make(map[string]int, len(rows))
	var key row.Cells
	for i := range rows {
		cells := s.Split(rows[i].Cells)
		key, _ = t.Key.Append(key[:0], cells)
		last, seen := best[string(key)]
		if seen && t.Version >= 0 && !db.Newer(cells[t.Version], rows[last].Cells.At(t.Version)) {
			late++
		} else {
			best[string(key)] = i
		}
	}
	numbers := slices.Sorted(maps.Values(best))
	// Writers that lock in one order do not deadlock. Without a version, though, the order of
	// arrival must decide between two spellings of one key.
	if t.Version >= 0 || !t.looseKey() {
		sortRows(s, t, t.keyOrder, numbers, func(i int) row.Cells { return rows[i].Cells })
	}
	won = make([]row.Cells, len(numbers))
	for n, i := range numbers {
		won[n] = rows[i].Cells
	}
	return won, late
}
