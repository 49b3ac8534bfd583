package target

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Deferring repeated values. A unique value that a batch has twice spoils its bulk insert, and one that an uncommitted
// batch also has makes the two wait for each other. So a batch that loads early leaves such rows to a second pass, at
// its turn. That keeps the rows of each value in order. Where the order of any others may have shown, the batch is
// written again, and the run defers no more.
//
// Without it, a first load with 1% of its keys repeated takes 1.7 times the CPU, and an append with 1% of
// duplicates 1.8 times.

// deferral is the rows of a batch that its second pass writes.
type deferral struct {
	hashes []uint64 // for each row, of its value in each unique index or else 0; nil if no row may be deferred
	marked []bool
}

// announce tells later batches of this one's unique values, and marks the rows that repeat one.
func (b *batch) announce() (d deferral) {
	values := newHashSet(0)
	defer func() { b.turns.announce(b.number, values) }()
	indexes := len(b.tables[0].unique)
	// Lines never repeat a key.
	if b.spec.ByLine || b.deferredBadly.Load() || indexes == 0 || indexes == 1 && b.distinct.Load() {
		return deferral{}
	}
	values = newHashSet(indexes * len(b.rows))
	d = deferral{hashes: make([]uint64, indexes*len(b.rows)), marked: make([]bool, len(b.rows))}
	omitted := make([]bool, indexes) // the rows leave a part of that index to the database
	var cells []row.Cell
	var value row.Cells
	for i, t := range b.tables {
		if t.otherClashes || len(t.unique) != indexes || b.rows[i].More {
			return deferral{}
		}
		cells = b.rows[i].Cells.Head(cells[:0], t.uniqueEnd)
		for n := range t.unique {
			var whole bool
			if value, whole = t.unique[n].Append(value[:0], cells); whole {
				hash := t.hash(value) + uint64(n)
				d.hashes[i*indexes+n], d.marked[i] = hash, values.add(hash) || d.marked[i]
			}
			omits := !whole && slices.ContainsFunc(t.unique[n].Columns, func(at int) bool {
				return cells[at].State == row.Absent
			})
			if i > 0 && indexes > 1 && omits != omitted[n] { // one row could get a value that another brings
				return deferral{}
			}
			omitted[n] = omits
		}
	}
	return d
}

// markShared marks the rows that have a value of an earlier batch.
func (d deferral) markShared(earlier []hashSet) {
	indexes := len(d.hashes) / len(d.marked)
	for _, values := range earlier {
		for i, hash := range d.hashes {
			if hash != 0 && values.has(hash) {
				d.marked[i/indexes] = true
			}
		}
	}
}

// pick returns the rows that are deferred, or else the others.
func (d deferral) pick(all input, deferred bool) (some input) {
	if !deferred {
		some = input{rows: make([]row.Row, 0, len(all.rows)), tables: make([]*table, 0, len(all.rows))}
	}
	for i, marked := range d.marked {
		if marked == deferred {
			some.rows, some.tables = append(some.rows, all.rows[i]), append(some.tables, all.tables[i])
		}
	}
	return some
}

// writeDeferred writes the second pass, and returns the results of the whole batch.
func (b *batch) writeDeferred(ctx context.Context, tx *db.Tx, d deferral, first *pass) (results, error) {
	second := newPass(b.tableSet, b.deferredHints, tx, d.pick(b.input, true), false)
	if second.run(ctx) != nil {
		return results{}, errTooEarly
	}
	respelled := first.lookup.aliased || second.lookup.aliased || second.collided && !second.clashedExactly(ctx, tx)
	if respelled || first.freed || second.freed && (first.collided || second.collided) {
		b.deferredBadly.Store(true)
		return results{}, errTooEarly
	}
	first.updated = append(first.updated, second.updated...)
	all, deferred := newResults(len(b.rows)), 0
	for i, marked := range d.marked {
		from, at := &first.planner.results, i-deferred
		if marked {
			from, at = &second.planner.results, deferred
			deferred++
		}
		all.fates[i] = from.fates[at]
		if all.fates[i] == rejected {
			all.reasons[i] = from.reasons[at]
		}
	}
	return all, nil
}

// clashedExactly reports whether the rows that a pass rejected can have clashed only with the very bytes of their own
// values. No later row has brought those, since it would have been deferred too.
func (p *pass) clashedExactly(ctx context.Context, tx *db.Tx) bool {
	s, exact := tx.Statement(), true
	defer s.Release()
	byTable := map[*table][]row.Cells{}
	for i, f := range p.planner.fates {
		if f == rejected {
			byTable[p.tables[i]] = append(byTable[p.tables[i]], p.rows[i].Cells)
		}
	}
	for t, rows := range byTable {
		for n := range t.unique {
			k, seen := &t.unique[n], map[string]bool{}
			var values []row.Cells
			for _, cells := range rows {
				value, whole := k.Append(nil, s.Split(cells))
				if exact = exact && (whole || t.isSerial(*k)); whole && !seen[string(value)] {
					values, seen[string(value)] = append(values, value), true
				}
			}
			err := newFinder(s, t, k, k.Columns).find(ctx, values, true, func(i int, stored []row.Cell) {
				value, _ := k.Append(nil, stored)
				exact = exact && bytes.Equal(value, values[i])
			})
			exact = exact && err == nil
		}
	}
	return exact
}
