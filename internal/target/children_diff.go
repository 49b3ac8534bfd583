package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/row"
)

// listDiff is what makes one parent's child rows equal to its record's list.
type listDiff struct {
	*family
	inserts []row.Cells // in the order of the list
	updates []rowChange
	deletes []row.Cells // as they are stored
	clears  bool        // all the stored rows go, so deletes is empty
}

type rowChange struct{ stored, wanted row.Cells }

func (d *listDiff) empty() bool {
	return !d.clears && len(d.inserts)+len(d.updates)+len(d.deletes) == 0
}

// String is for a dry run: 1 new and 2 deleted.
func (d *listDiff) String() string {
	deleted := len(d.deletes)
	if d.clears {
		deleted = d.count
	}
	var parts []string
	for i, n := range []int{len(d.inserts), len(d.updates), deleted} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, []string{" new", " changed", " deleted"}[i]))
		}
	}
	return strings.Join(parts, " and ")
}

// diff pairs a family's wanted rows with its stored ones: by the table's key where they have it, and else by their
// values. Their order does not count. It does no I/O.
func (c *childTable) diff(t *table, f *family) listDiff {
	switch {
	case f.count == len(f.wanted) && slices.EqualFunc(f.stored, f.wanted, t.keeps):
		return listDiff{family: f}
	case len(f.wanted) == 0:
		return listDiff{family: f, clears: true}
	}
	d := listDiff{family: f, inserts: slices.Clone(f.wanted), deletes: slices.Clone(f.stored)} // a paired row is nil
	t.pairByValues(&d, c.pairByKey(t, &d))
	paired := func(cells row.Cells) bool { return cells == nil }
	d.inserts, d.deletes = slices.DeleteFunc(d.inserts, paired), slices.DeleteFunc(d.deletes, paired)
	if len(d.deletes) > 0 && t.identity() == nil { // no statement can name one of its rows
		return listDiff{family: f, clears: true, inserts: f.wanted}
	}
	return d
}

// keeps reports whether writing a row would leave a stored one as it is.
func (t *table) keeps(stored, wanted row.Cells) bool { return !t.changes(stored, wanted, nil) }

// changes reports whether writing a row would change one of some columns. If those are nil, any counts.
func (t *table) changes(stored, wanted row.Cells, among []bool) bool {
	for at := range t.Columns {
		var old, cell row.Cell
		old, stored = stored.Next()
		cell, wanted = wanted.Next()
		if t.Changes(at, old, cell) && (among == nil || among[at]) {
			return true
		}
	}
	return false
}

// pairByKey settles the wanted rows that have the table's key, and returns the places of the others.
func (c *childTable) pairByKey(t *table, d *listDiff) (keyless []int) {
	parts := c.ownParts(t.Key.Columns)
	var arena row.Arena
	places := make(map[string]int, len(d.deletes))
	for i, stored := range d.deletes {
		if key, whole := arena.Pick(stored.Split(nil), parts); whole {
			places[string(key)] = i
		}
	}
	for n, wanted := range d.inserts {
		key, whole := arena.Pick(wanted.Split(nil), parts)
		switch i, found := places[string(key)]; {
		case !whole || t.Key.Columns == nil:
			keyless = append(keyless, n)
		case !found || d.deletes[i] == nil:
		case t.changes(d.deletes[i], wanted, t.Contested):
			// Two rows may trade the values of another unique index, which no order of updates allows.
		default:
			if !t.keeps(d.deletes[i], wanted) {
				d.updates = append(d.updates, rowChange{d.deletes[i], wanted})
			}
			d.inserts[n], d.deletes[i] = nil, nil
		}
	}
	return keyless
}

// pairByValues settles the wanted rows at some places by finding stored ones that hold them. Those that name the most
// columns go first.
func (t *table) pairByValues(d *listDiff, places []int) {
	if len(places) == 0 {
		return
	}
	slices.SortStableFunc(places, func(a, b int) int { return len(named(d.inserts[b])) - len(named(d.inserts[a])) })
	// Rows are found by the columns that all of them name, but for documents, which may be equal in other bytes.
	columns := slices.DeleteFunc(positions(t.Columns), func(at int) bool {
		lacks := func(n int) bool { return d.inserts[n].At(at).State == row.Absent }
		return t.Storage[at].ParsedJSON || slices.ContainsFunc(places, lacks)
	})
	var arena row.Arena
	valuesOf := func(cells row.Cells) string {
		values, _ := arena.Pick(cells.Split(nil), columns)
		return string(values)
	}
	alike := map[string][]int{}
	for i, stored := range d.deletes {
		if stored != nil {
			alike[valuesOf(stored)] = append(alike[valuesOf(stored)], i)
		}
	}
	for _, n := range places {
		values := valuesOf(d.inserts[n])
		left := alike[values]
		if at := slices.IndexFunc(left, func(i int) bool { return t.keeps(d.deletes[i], d.inserts[n]) }); at >= 0 {
			d.inserts[n], d.deletes[left[at]] = nil, nil
			left[at], alike[values] = left[0], left[1:]
		}
	}
}
