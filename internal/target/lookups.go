package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// resolver looks up the values of some rows as they were sent. It serves once.
type resolver struct {
	*otherTables
	input
	*results
	s *db.Statement

	aside   []bool      // for each row, that it is left out
	sets    []*valueSet // for each of sources
	parts   []parts     // of each row
	missing []*value    // those that were to be created
	arena   row.Arena
	cells   []row.Cell
}

// parts is what a row says of other tables.
type parts struct {
	uses  []use         // its own, then those of its lists
	own   int           // how many of them are its own
	lists [][]row.Cells // the rows for each child table; nil where the stored ones are to stay
}

// use is a looked-up cell.
type use struct {
	*value
	lookup *job.LookedUp
}

// resolved is rows as the table would store them, without the records that are left out.
type resolved struct {
	input
	from  []int           // each one's place among the rows that were sent
	lists [][][]row.Cells // each one's, as in parts
}

// supplier gives ids to values that their table lacks, or says in each why it cannot.
type supplier func(context.Context, *valueSet, []*value) error

// resolve rejects the records that have a value with no key, and passes by the rows that are set aside. It calls supply
// with the values that the others would create, in source order.
func (r *resolver) resolve(ctx context.Context, aside []bool, supply supplier) (*resolved, error) {
	r.aside = slices.Clone(aside)
	for _, source := range r.sources {
		set, err := source.open(ctx, r.s)
		if err != nil {
			return nil, err
		}
		r.sets = append(r.sets, set)
	}
	if err := r.collect(); err != nil {
		return nil, err
	}
	for _, set := range r.sets {
		if err := set.find(ctx, set.all, ""); err != nil {
			return nil, err
		}
	}
	r.rejectUnknown()
	for set, values := range r.toCreate() {
		if err := supply(ctx, r.sets[set], values); err != nil {
			return nil, err
		}
	}
	r.rejectUnknown()
	r.replaceInLists()
	for n := range r.children {
		if err := r.rejectRepeats(ctx, n); err != nil {
			return nil, err
		}
	}
	return r.replace(), nil
}

// collect finds the rows' lists and their looked-up values.
func (r *resolver) collect() (err error) {
	uses := make([]use, 0, len(r.rows)*len(r.sent.Lookups))
	note := func(lookups []job.LookedUp, cells []row.Cell) {
		for n := range lookups {
			if l := &lookups[n]; cells[l.At].State == row.Present {
				uses = append(uses, use{r.sets[r.sourceOf(l)].add(cells[l.At]), l})
			}
		}
	}
	r.parts = make([]parts, len(r.rows))
	lists := make([][]row.Cells, len(r.rows)*len(r.children))
	for i := range r.rows {
		if r.aside[i] {
			continue
		}
		p, from := &r.parts[i], len(uses)
		r.cells = r.rows[i].Cells.Split(r.cells[:0])
		note(r.sent.Lookups, r.cells)
		p.own = len(uses) - from
		p.lists, lists = lists[:len(r.children)], lists[len(r.children):]
		for n, c := range r.children {
			if p.lists[n], err = c.listOf(r.cells[r.sent.Width()+n]); err != nil {
				return err
			}
			for j := 0; j < len(p.lists[n]) && len(c.Lookups) > 0; j++ {
				note(c.Lookups, r.s.Split(p.lists[n][j]))
			}
		}
		p.uses = uses[from:]
	}
	return nil
}

// rejectUnknown rejects the records that have a value which has no key, and is not to be created.
func (r *resolver) rejectUnknown() {
	for i, p := range r.parts {
		for _, u := range p.uses {
			if !r.aside[i] && u.id == nil && (u.fault != "" || !u.lookup.In.Create) {
				fault := cmp.Or(u.fault, "matches no row of "+u.lookup.In.Label)
				r.rejectRecord(r.aside, i, fmt.Sprintf("%s: %.100q %s", u.lookup.Stored.Name, u.key.At(0).Data, fault))
			}
		}
	}
}

// rejectRecord rejects the record of a row, and sets it aside.
func (r *resolver) rejectRecord(aside []bool, i int, reason string) {
	from, to := r.recordStart(i), r.recordEnd(i+1)
	r.reject(from, to, reason)
	for ; from < to; from++ {
		aside[from] = true
	}
}

// toCreate returns, for each of r.sets, the values with no key that rows still use.
func (r *resolver) toCreate() [][]*value {
	bySet := make([][]*value, len(r.sets))
	for i, p := range r.parts {
		for _, u := range p.uses {
			if !r.aside[i] && u.id == nil && !u.missing {
				set := r.sourceOf(u.lookup)
				u.missing, u.firstRow = true, i
				bySet[set], r.missing = append(bySet[set], u.value), append(r.missing, u.value)
			}
		}
	}
	return bySet
}

// withKeys returns a row of a table with the keys of its values in their places, and the uses that are left.
func (r *resolver) withKeys(t *job.Table, cells row.Cells, uses []use) (row.Cells, []use) {
	r.cells = cells.Head(r.cells[:0], t.Width())
	for n := range t.Lookups {
		if cell := &r.cells[t.Lookups[n].At]; cell.State == row.Present {
			cell.Data, uses = uses[0].id, uses[1:]
		}
	}
	return r.arena.Add(r.cells), uses
}

// replaceInLists puts each value's key in its place in the lists.
func (r *resolver) replaceInLists() {
	for i, p := range r.parts {
		uses := p.uses[p.own:]
		for n, list := range p.lists {
			for j := 0; j < len(list) && len(r.children[n].Lookups) > 0 && !r.aside[i]; j++ {
				list[j], uses = r.withKeys(&r.children[n].Table, list[j], uses)
			}
		}
	}
}

// replace returns the rows that are not set aside, with each value's key in its place.
func (r *resolver) replace() *resolved {
	n := len(r.rows)
	out := &resolved{from: make([]int, 0, n), lists: make([][][]row.Cells, 0, n)}
	out.rows, out.tables = make([]row.Row, 0, n), make([]*table, 0, n)
	for i, each := range r.rows {
		if r.aside[i] {
			continue
		}
		each.Cells, _ = r.withKeys(&r.sent, each.Cells, r.parts[i].uses)
		each.More = each.More && len(out.from) > 0 && out.from[len(out.from)-1] >= r.recordStart(i)
		out.rows, out.tables = append(out.rows, each), append(out.tables, r.tables[i])
		out.from, out.lists = append(out.from, i), append(out.lists, r.parts[i].lists)
	}
	return out
}
