package target

import (
	"context"
	"maps"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// errUnsiftable means that sift does not apply, and tried nothing.
var errUnsiftable = &db.RowError{Reason: "the rows cannot be sifted"}

// sift writes a batch of new rows of which the database may refuse some, without halving it: a
// lenient insert skips them. Where that is not sure to be as if serial, sift leaves no trace and ends
// in a Reject outcome.
func (p *pass) sift(ctx context.Context) error {
	t := p.tables[0]
	if t == nil || !t.guarded || t.sqlite() || t.ordered || t.blind || p.lock || p.later != nil || len(p.relied) > 0 {
		return errUnsiftable
	}
	cells := p.s.split(p.rows[0].Cells)
	by := slices.IndexFunc(t.unique, func(x index) bool { _, whole := x.appendKey(nil, cells); return whole })
	planned := p.plan(0, len(p.rows))
	plain := len(planned.steps) == len(p.rows) && !slices.ContainsFunc(planned.steps, func(st step) bool {
		return st.t != t || st.before != nil || st.replaces > 0 || st.barrier || p.rows[st.row].More || !st.cells.SameShape(p.rows[0].Cells)
	})
	if by < 0 || !plain {
		return p.undo(ctx, planned, errUnsiftable)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	// Sorted rows go in faster, but which of two duplicates lands depends on their order.
	sorted := !p.clashing.Load()
	if sorted && !slices.ContainsFunc(t.primary, func(at int) bool { return p.s.split(p.rows[0].Cells)[at].State == row.Absent }) {
		p.s.sort(t, t.primary, planned.steps)
	}
	refusals, err := p.insertLeniently(ctx, &group{t: t, steps: planned.steps}, &t.unique[by])
	if sorted && slices.ContainsFunc(slices.Collect(maps.Values(refusals)), db.IsDuplicate) {
		p.clashing.Store(true)
		err = errSkipped
	}
	if err != nil {
		return p.undo(ctx, planned, err)
	}
	for i, refusal := range refusals {
		p.refuse(i, i+1, refusal)
	}
	p.keep()
	p.habits.sawFailures(len(refusals), len(p.rows))
	return nil
}

// insertLeniently returns the database's error for each row that it skipped, which x tells apart.
func (p *pass) insertLeniently(ctx context.Context, g *group, x *index) (map[int]error, error) {
	columns := named(g.steps[0].cells)
	p.s.lenient, p.s.skipped, p.skipped = true, 0, nil
	err := p.insert(ctx, g, columns)
	if p.s.lenient = false; err == nil && p.s.skipped > 0 {
		err = p.findSkipped(ctx, g, x)
	}
	if err != nil {
		return nil, err
	}
	// A key that the table has, in another spelling or from another job, calls for an update.
	var skipped []*entry
	for _, i := range p.skipped {
		if p.keyed {
			key, _ := cut(&p.arena, &g.t.key, p.s.split(p.rows[i].Cells))
			skipped = append(skipped, &entry{t: g.t, key: key})
		}
	}
	if !stillMissing(ctx, p.s.tx, skipped) {
		return nil, errSkipped
	}
	refusals := map[int]error{}
	for _, i := range p.skipped {
		err := p.s.insert(ctx, g.t, columns, []step{{cells: p.rows[i].Cells}})
		if err == nil {
			return nil, errSkipped
		}
		// After a warning the row is in the table, which the server's own errors never leave it.
		if db.Classify(err) != db.Reject || db.Number(err) == 0 {
			return nil, err
		}
		refusals[i] = err
	}
	if !stillMissing(ctx, p.s.tx, skipped) { // another job may have committed one since
		return nil, errSkipped
	}
	p.missed = append(p.missed, skipped...)
	return refusals, nil
}
