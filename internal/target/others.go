package target

import (
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// otherTables is the lookup tables and child tables of a job. It is safe for concurrent use.
//
// Their work surrounds the plain write and the review, which know nothing of it:
//
//  1. lookups.go turns rows as they were sent into rows to store.
//  2. A pass writes those, or compares them.
//  3. children_write.go writes the lists of the rows that landed, or children_compare.go compares them.
type otherTables struct {
	sent     job.Table       // the target, with the columns of rows as they are sent
	sources  []*lookupSource // each once, however many columns it serves
	children []*childTable
}

// newOtherTables returns nil for a table with no lookups and no children.
func newOtherTables(database *db.DB, sent job.Table) *otherTables {
	if len(sent.Lookups)+len(sent.Children) == 0 {
		return nil
	}
	o := &otherTables{sent: sent}
	setOf := func(name string, t job.Table) *tableSet {
		return newTableSet(database, job.Target{Table: name, Mode: job.Append}, t)
	}
	for _, c := range sent.Children {
		child := &childTable{ChildTable: c, set: setOf(c.Name, c.Stored())}
		for _, key := range c.OtherKeys {
			t := c.Stored()
			t.Key = key
			child.byOtherKeys = append(child.byOtherKeys, setOf(c.Name, t))
		}
		o.children = append(o.children, child)
	}
	for _, l := range sent.AllLookups() {
		t := job.Table{Label: l.In.Label, Columns: l.In.Columns}
		if l.In.Unique {
			t.Key = []int{0}
		}
		if o.sourceOf(&l) < 0 {
			o.sources = append(o.sources, &lookupSource{l.In, setOf(l.In.Name, t)})
		}
	}
	return o
}

// sourceOf returns a lookup's place in o.sources.
func (o *otherTables) sourceOf(l *job.LookedUp) int {
	return slices.IndexFunc(o.sources, func(s *lookupSource) bool { return sameSource(s.LookupTable, l.In) })
}

// addOrder adds to an order what writing the other tables calls for. A new value is spelled as its first record has it.
func (o *otherTables) addOrder(order *job.Order) {
	for _, s := range o.sources {
		order.Fixed, order.Guarded = order.Fixed || s.Create, order.Guarded || s.Create
	}
	for _, c := range o.children {
		order.Fixed, order.Guarded = order.Fixed || c.Ordered, true
	}
}

// errSetAside undoes an attempt that wrote something for a record which did not land.
var errSetAside = &db.Error{Kind: db.Refused, Message: "some records must be left out"}

// runWithOthers is run for rows as they are sent. A record lands with all its child rows or not at all, and no value is
// created for one that does not. That shows only after some of it is written, so such records are set aside, and the
// others are written again. A record that does not land leaves no trace, so they fare as they would have one by one.
func (b *batch) runWithOthers(ctx context.Context, sent *pass) error {
	defer sent.release()
	s, aside := sent.s, make([]bool, len(sent.rows))
	attempt := func() error {
		r := &resolver{otherTables: b.others, s: s, input: sent.input, results: &sent.planner.results}
		rows, err := r.resolve(ctx, aside, create)
		if err != nil {
			return err
		}
		p := newPass(b.tableSet, b.hints, s.Tx, rows.input, sent.lookup.lock)
		if err := b.run(ctx, p); err != nil {
			return err
		}
		refusals, err := b.writeChildren(ctx, s, rows, p.planner.fates)
		if err != nil {
			return err
		}
		return r.settle(aside, rows, p.planner.results, refusals)
	}
	for {
		if err := s.Tx.Atomically(ctx, attempt); !errors.Is(err, errSetAside) {
			return err
		}
	}
}

// settle takes over what became of the resolved rows. refusals says why the lists of some could not be written.
// If anything was written for a record that did not land, it marks those to leave out, and returns errSetAside.
func (r *resolver) settle(aside []bool, rows *resolved, theirs results, refusals map[int]string) error {
	for i, from := range rows.from {
		r.fates[from] = theirs.fates[i]
		if theirs.fates[i] == rejected && !rows.rows[i].More {
			r.reasons[from] = theirs.reasons[i]
		}
	}
	for i, reason := range refusals {
		r.rejectRecord(aside, rows.from[i], reason)
	}
	if len(refusals) > 0 { // they go first, since others may land in their place
		return errSetAside
	}
	failed := func(i int) bool { return r.fates[i] == rejected || r.fates[i] == unmatched }
	r.created = 0
	for _, v := range r.missing {
		if v.created && failed(v.firstRow) {
			for i := range aside { // all of them, so that none creates a value next time
				aside[i] = failed(i)
			}
			return errSetAside
		}
		if v.created {
			r.created++
		}
	}
	return nil
}
