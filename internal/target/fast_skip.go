package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Skipping refused rows. Halving takes about twenty statements for each row that the database refuses. Where no row's
// fate depends on another's, those rows are left out instead: some are foreseen, and of new rows the database may skip
// others, which reading back finds. Writing each alone tells why.
//
// With 1% of rows refused, halving takes over 3 times the CPU for new rows, and 1.25 times for updates.

// errCannotSkip means that writeSkipping does not apply, and tried nothing.
var errCannotSkip = &db.Error{Kind: db.Refused, Message: "no row may be skipped"}

// errEntangled means that it might apply to fewer rows.
var errEntangled = fmt.Errorf("%w", errCannotSkip)

// errUnforeseen means that a row was refused which the database may be able to foresee.
var errUnforeseen = &db.Error{Kind: db.Refused, Message: "a row was refused"}

// minSkippedRows is the shortest range in which skipping saves statements.
const minSkippedRows = 200

// writeInParts writes a range of records whatever the database refuses, and returns how many rows it skipped.
// While rows are being refused, it divides those that depend on each other until they are in different parts.
func (p *pass) writeInParts(ctx context.Context, from, to int) (skipped int, err error) {
	skipped, err = p.writeSkipping(ctx, from, to)
	if !db.IsReject(err) {
		return skipped, err
	}
	middle := p.recordStart((from + to) / 2)
	if !errors.Is(err, errEntangled) || !p.hints.breaksRules.Load() || middle-from < minSkippedRows {
		return 0, p.writeInRanges(ctx, from, to)
	}
	if skipped, err = p.writeInParts(ctx, from, middle); err != nil {
		return 0, err
	}
	more, err := p.writeInParts(ctx, middle, to)
	return skipped + more, err
}

// writeSkipping writes a range, and returns how many the database refused. Where that is not sure to end as
// writing them one by one would, it leaves no trace and its error has the outcome Reject.
func (p *pass) writeSkipping(ctx context.Context, from, to int) (refused int, err error) {
	// A hidden trigger could store a row otherwise than it was sent, which would then look skipped.
	unfit := func(t *table) bool { return t == nil || !t.guarded || t.Ordered || t.Blind }
	if p.lookup.lock || slices.ContainsFunc(p.tables[from:to], unfit) {
		return 0, errCannotSkip
	}
	refused, err = p.trySkipping(ctx, from, to, p.hints.breaksRules.Load())
	if errors.Is(err, errUnforeseen) {
		return p.trySkipping(ctx, from, to, true)
	}
	return refused, err
}

func (p *pass) trySkipping(ctx context.Context, from, to int, foresees bool) (refused int, err error) {
	planned := p.planner.plan(from, to)
	if planned.entangled {
		p.lookup.revert(&planned.undo, 0)
		return 0, errEntangled
	}
	if len(planned.writes) == 0 {
		return 0, nil
	}
	var refusals map[int]error
	err = p.undoable(ctx, planned, func() (err error) {
		refusals, err = p.executeSkipping(ctx, planned.writes, foresees)
		return err
	})
	for _, w := range planned.writes {
		if refusal := refusals[w.row]; refusal != nil {
			p.refuse(w.row, w.row+1, refusal)
			p.forget(w)
		}
	}
	return len(refusals), err
}

// forget takes a write that was skipped out of the lookup, so that later parts do not build on it.
func (p *pass) forget(w rowWrite) {
	if w.entry != nil {
		w.entry.cells = w.before
	}
	for n := 0; p.lookup.taken != nil && n < len(w.t.unique); n++ {
		if value, whole := w.t.unique[n].Append(nil, p.s.Split(w.cells)); whole {
			delete(p.lookup.taken, uniqueValue{&w.t.unique[n], string(value)})
		}
	}
}

// executeSkipping returns the database's error for each row that it skipped.
func (p *pass) executeSkipping(ctx context.Context, writes []rowWrite, foresees bool) (map[int]error, error) {
	groups, refusals := p.groups(writes), map[int]error{}
	inSourceOrder := p.hints.duplicates.Load() && len(groups) == 1 && groups[0].inserts
	for _, g := range groups {
		if !inSourceOrder {
			p.sort(g)
		}
		if err := p.skipInGroup(ctx, g, foresees, refusals); err != nil {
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

// skipInGroup writes a group, and adds the database's error for each row that it left out to refusals.
func (p *pass) skipInGroup(ctx context.Context, g *group, foresees bool, refusals map[int]error) (err error) {
	var suspects []int
	if foresees && p.mayForesee(g.t) {
		if suspects, err = p.foresee(ctx, g); err != nil {
			return err
		}
	}
	onRefusal := db.Skip
	if len(g.t.unique) == 0 { // nothing would tell which were skipped
		if onRefusal = db.Fail; suspects == nil && p.hints.gap.Load() > 0 { // it would most likely fail
			return db.ErrSkipped
		}
	}
	// Suspects go first, so that none is refused for a value of a later row.
	if err := p.explain(ctx, g, suspects, refusals); err != nil {
		return err
	}
	var count int64
	if len(g.members) > 0 {
		count, err = p.writeGroup(ctx, g, onRefusal)
	}
	if db.IsReject(err) && !db.IsDuplicate(err) && !foresees && p.mayForesee(g.t) {
		return errUnforeseen
	}
	var skipped []int
	if err == nil && count > 0 {
		skipped, err = p.skippedInserts(ctx, g)
	}
	if err != nil || int64(len(skipped)) != count {
		return cmp.Or(err, error(db.ErrSkipped))
	}
	if err := p.checkMissing(ctx, g, skipped); err != nil { // it saves explaining them
		return err
	}
	if err := p.explain(ctx, g, skipped, refusals); err != nil {
		return err
	}
	return p.checkMissing(ctx, g, append(suspects, skipped...))
}

// explain writes some members of a group alone, and fails unless the database refuses each.
func (p *pass) explain(ctx context.Context, g *group, members []int, refusals map[int]error) error {
	return p.s.Tx.TryEach(ctx, len(members), func(n int) error {
		alone := *g
		alone.members = members[n : n+1]
		_, err := p.writeGroup(ctx, &alone, db.Fail)
		return err
	}, func(n int, refusal error) error {
		if refusal == nil {
			p.hints.misled.Store(true)
		}
		if !db.IsReject(refusal) || db.KindOf(refusal) == db.Altered { // the row is in the table
			return cmp.Or(refusal, error(db.ErrSkipped))
		}
		refusals[g.writes[members[n]].row] = refusal
		return nil
	})
}

// checkMissing fails if the table has the key of a refused new row after all: in another spelling, or from another
// row or job. That calls for an update.
func (p *pass) checkMissing(ctx context.Context, g *group, refused []int) error {
	if !g.inserts || !p.set.keyed || len(refused) == 0 {
		return nil
	}
	keys := make([]row.Cells, len(refused))
	for n, i := range refused {
		keys[n], _ = p.lookup.arena.Pick(p.s.Split(g.writes[i].cells), g.t.Key.Columns)
	}
	if !allMissing(ctx, p.s, map[*table][]row.Cells{g.t: keys}) {
		return db.ErrSkipped
	}
	if p.lookup.entries == nil { // otherwise trace finds them
		p.miss(g.t, keys...)
	}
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
