package target

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Skipping refused rows. Halving takes about twenty statements for each row that the database refuses. Where no
// row's fate depends on another's, the database may instead leave those rows out. Reading back tells which they
// are, and writing each alone tells why.
//
// With 1% of rows refused, halving takes over 3 times the CPU for new rows, and 1.25 times for updates.

// errCannotSkip means that writeSkipping does not apply, and tried nothing.
var errCannotSkip = &db.Error{Kind: db.Refused, Message: "no row may be skipped"}

// writeSkipping writes every row, and returns how many the database refused. Where that is not sure to end as
// writing them one by one would, it leaves no trace and its error has the outcome Reject.
func (p *pass) writeSkipping(ctx context.Context) (refused int, err error) {
	// A hidden trigger could store a row otherwise than it was sent, which would then look skipped.
	unfit := func(t *table) bool { return t == nil || !t.guarded || t.Ordered || t.Blind || len(t.unique) == 0 }
	if p.lookup.lock || slices.ContainsFunc(p.tables, unfit) {
		return 0, errCannotSkip
	}
	planned := p.planner.plan(0, len(p.rows))
	if planned.entangled {
		p.lookup.revert(&planned.undo, 0)
		return 0, errCannotSkip
	}
	if len(planned.writes) == 0 {
		return 0, nil
	}
	var refusals map[int]error
	skipsUpdates := p.hints.refusesUpdates.Load()
	err = p.undoable(ctx, planned, func() (err error) {
		refusals, err = p.executeSkipping(ctx, planned.writes, skipsUpdates)
		return err
	})
	if db.IsReject(err) && !skipsUpdates && p.hints.refusesUpdates.Load() {
		return p.writeSkipping(ctx)
	}
	for i, refusal := range refusals {
		p.refuse(i, i+1, refusal)
	}
	return len(refusals), err
}

// executeSkipping returns the database's error for each row that it skipped. Updates that may skip are slower,
// so they wait for a first refusal.
func (p *pass) executeSkipping(ctx context.Context, writes []rowWrite, skipsUpdates bool) (map[int]error, error) {
	groups, refusals := p.groups(writes), map[int]error{}
	inSourceOrder := p.hints.duplicates.Load() && len(groups) == 1 && groups[0].inserts
	for _, g := range groups {
		if !inSourceOrder {
			p.sort(g)
		}
		onRefusal := db.Skip
		if !g.inserts && !skipsUpdates {
			onRefusal = db.Fail
		}
		skipped, err := p.writeGroup(ctx, g, onRefusal)
		if onRefusal == db.Fail && db.IsReject(err) {
			p.hints.refusesUpdates.Store(true)
		}
		if err == nil && skipped > 0 {
			err = p.explainSkipped(ctx, g, skipped, refusals)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, refusal := range refusals {
		if db.IsDuplicate(refusal) && !inSourceOrder { // which of two duplicates lands depends on their order
			p.hints.duplicates.Store(true)
			return nil, db.ErrSkipped
		}
	}
	return refusals, nil
}

// explainSkipped finds the rows that the database left out of a group, and adds its error for each to refusals.
func (p *pass) explainSkipped(ctx context.Context, g *group, count int64, refusals map[int]error) error {
	find := p.skippedUpdates
	if g.inserts {
		find = p.skippedInserts
	}
	skipped, err := find(ctx, g)
	if err != nil || int64(len(skipped)) != count {
		return cmp.Or(err, error(db.ErrSkipped))
	}
	// A new key that the table has after all, in another spelling or from another job, calls for an update.
	newKeys := map[*table][]row.Cells{}
	for _, i := range skipped {
		if g.inserts && p.set.keyed {
			key, _ := p.lookup.arena.Pick(p.s.Split(g.writes[i].cells), g.t.Key.Columns)
			newKeys[g.t] = append(newKeys[g.t], key)
		}
	}
	if !allMissing(ctx, p.s, newKeys) {
		return db.ErrSkipped
	}
	for _, i := range skipped {
		alone := *g
		alone.members = []int{i}
		refusal := p.s.Tx.Try(ctx, func() error {
			_, err := p.writeGroup(ctx, &alone, db.Fail)
			return err
		})
		if !db.IsReject(refusal) || db.KindOf(refusal) == db.Altered { // the row is in the table
			return cmp.Or(refusal, error(db.ErrSkipped))
		}
		refusals[g.writes[i].row] = refusal
	}
	if !allMissing(ctx, p.s, newKeys) { // another job may have committed one since
		return db.ErrSkipped
	}
	p.miss(g.t, newKeys[g.t]...)
	return nil
}

// skippedInserts returns the members of a group whose values of a unique index are missing. It overlooks one whose
// value is there as another row's.
func (p *pass) skippedInserts(ctx context.Context, g *group) ([]int, error) {
	cells := p.s.Split(g.writes[g.members[0]].cells)
	by := slices.IndexFunc(g.t.unique, func(k db.Key) bool { _, whole := k.Append(nil, cells); return whole })
	index := &g.t.unique[max(by, 0)]
	if p.set.keyed {
		index = &g.t.Key
	}
	var values []row.Cells
	missing := make(map[string]int, len(g.members))
	for _, i := range g.members {
		if value, whole := p.lookup.arena.Pick(p.s.Split(g.writes[i].cells), index.Columns); whole {
			values, missing[string(value)] = append(values, value), i
		}
	}
	err := storedKeys(ctx, p.s, g.t, index, values, func(value row.Cells) { delete(missing, string(value)) })
	return slices.Collect(maps.Values(missing)), err
}

// skippedUpdates returns the members of a group whose rows are as they stood. Any that is neither so nor as it was
// sent has been altered.
func (p *pass) skippedUpdates(ctx context.Context, g *group) (skipped []int, err error) {
	t, columns, keys := g.t, g.columns(), make([]row.Cells, len(g.members))
	for n, i := range g.members {
		keys[n] = g.writes[i].entry.key
	}
	var cells []row.Cell
	holds := func(stored []row.Cell, want row.Cells) bool {
		cells = want.Split(cells[:0])
		return !slices.ContainsFunc(columns, func(at int) bool {
			return !t.InKey(at) && (cells[at].State == row.Absent || t.Changes(at, stored[at], cells[at]))
		})
	}
	altered := false
	err = newFinder(p.s, t, &t.Key, columns).find(ctx, keys, false, func(n int, stored []row.Cell) {
		if w := &g.writes[g.members[n]]; !holds(stored, w.cells) {
			skipped, altered = append(skipped, g.members[n]), altered || !holds(stored, w.before)
		}
	})
	if err == nil && altered {
		err = db.ErrSkipped
	}
	return skipped, err
}
