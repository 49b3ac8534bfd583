package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Deferring repeated keys. A key that a batch has twice spoils its bulk insert, and one that an uncommitted batch
// also has makes the two wait for each other. So a batch that loads early leaves such rows to a second pass, at its
// turn. That keeps each key's rows in order, which is all that matters where rows can clash in only one index, and
// each key has one spelling.
//
// Without it, a first load with 1% of its keys repeated takes 1.7 times the CPU, and an append with 1% of
// duplicates 1.8 times.

// deferral is the rows of a batch that its second pass writes.
type deferral struct {
	hashes []uint64 // of each row's key; nil if no row may be deferred
	marked []bool
}

// announce tells later batches of this one's keys, and marks the rows that repeat one.
func (b *batch) announce() (d deferral) {
	keys := newHashSet(0)
	defer func() { b.turns.announce(b.number, keys) }()
	if b.spec.ByLine || b.distinct.Load() || b.keysVary.Load() { // lines never repeat a key
		return deferral{}
	}
	keys = newHashSet(len(b.rows))
	d = deferral{hashes: make([]uint64, len(b.rows)), marked: make([]bool, len(b.rows))}
	var cells []row.Cell
	var key row.Cells
	for i, t := range b.tables {
		if t.sole == nil || b.rows[i].More {
			return deferral{}
		}
		cells = b.rows[i].Cells.Head(cells[:0], max(slices.Max(t.sole.Columns), t.serial)+1)
		if t.serial >= 0 && cells[t.serial].State == row.Present {
			return deferral{}
		}
		var whole bool
		if key, whole = t.sole.Append(key[:0], cells); whole {
			d.hashes[i] = t.hash(key)
			d.marked[i] = keys.add(d.hashes[i])
		}
	}
	return d
}

// markShared marks the rows whose keys earlier batches have.
func (d deferral) markShared(earlier []hashSet) {
	for _, keys := range earlier {
		for i, hash := range d.hashes {
			d.marked[i] = d.marked[i] || hash != 0 && keys.has(hash)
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
	if first.lookup.aliased || second.lookup.aliased || second.collided {
		b.keysVary.Store(true)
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
