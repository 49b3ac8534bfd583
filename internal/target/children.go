package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// pageParents is how many parents' child rows are in memory at once.
const pageParents = 4000

// childTable is a table that holds the records' lists.
type childTable struct {
	job.ChildTable
	set         *tableSet
	byOtherKeys []*tableSet // the same table, keyed by each of OtherKeys
}

// listOf returns the rows in a child table's cell, which is nil only if that is absent.
func (c *childTable) listOf(cell row.Cell) ([]row.Cells, error) {
	if cell.State != row.Present {
		return nil, nil
	}
	rows, err := row.List(cell.Data).Elements()
	if err != nil || slices.ContainsFunc(rows, func(cells row.Cells) bool { return !cells.Holds(len(c.Columns)) }) {
		return nil, fmt.Errorf("the rows for %s are malformed; this is a fault in Towline", c.Label)
	}
	if rows == nil {
		rows = []row.Cells{}
	}
	return rows, nil
}

// family is one row of the target, with what its record says of one child table.
type family struct {
	row    int       // among the resolved rows
	owner  row.Cells // the target's row, with at least its key
	parent row.Cells // the values of the child's foreign key; nil if the table has no such row
	wanted []row.Cells
	stored []row.Cells // only the first, if none is wanted and whole is not set
	whole  bool
	count  int // of the stored rows
}

// families returns, for each child table, those of the chosen rows that have a list for it. Unless it serves a plan,
// it locks their stored rows, which keeps two jobs from writing one's children at once.
func (ts *tableSet) families(ctx context.Context, s *db.Statement, rows *resolved, chosen func(i int) bool) (
	[][]*family, error,
) {
	var in input
	var places []int
	for i, lists := range rows.lists {
		if chosen(i) && slices.ContainsFunc(lists, func(list []row.Cells) bool { return list != nil }) {
			in.rows, in.tables = append(in.rows, rows.rows[i]), append(in.tables, rows.tables[i])
			places = append(places, i)
		}
	}
	parents, _, err := (&review{tableSet: ts, tx: s.Tx, columns: ts.others.parentColumns()}).read(ctx, in, false)
	all := make([][]*family, len(ts.others.children))
	var arena row.Arena
	for n, child := range ts.others.children {
		room := make([]family, len(parents))
		for j, parent := range parents {
			f := &room[j]
			if f.row, f.wanted = places[j], rows.lists[places[j]][n]; f.wanted != nil {
				f.owner = parent
				f.parent, all[n] = child.keyIn(&arena, s.Split(parent)), append(all[n], f)
			}
		}
	}
	return all, err
}

// parentColumns returns the key's columns, and those that the children point at.
func (o *otherTables) parentColumns() []int {
	columns := slices.Clone(o.sent.Key)
	for _, c := range o.children {
		columns = append(columns, c.Referenced...)
	}
	return distinct(columns)
}

func distinct(columns []int) []int { return slices.Compact(slices.Sorted(slices.Values(columns))) }

// keyIn returns the foreign key that points at a stored row of the target, or nil if none can.
func (c *childTable) keyIn(arena *row.Arena, parent []row.Cell) row.Cells {
	if len(parent) > 0 {
		if key, whole := arena.Pick(parent, c.Referenced); whole {
			return key
		}
	}
	return nil
}

// finder returns one that reads what it takes to compare and change the rows of some families.
func (c *childTable) finder(ctx context.Context, s *db.Statement, families []*family) (*finder, error) {
	t, err := c.set.table(ctx, "", s.Tx)
	if err != nil {
		return nil, err
	}
	columns := slices.Concat(c.Foreign, t.Key.Columns)
	if identity := t.identity(); identity != nil {
		columns = append(columns, identity.Columns...)
	}
	var last row.Cells
	for _, f := range families {
		for _, cells := range f.wanted {
			if last == nil || !last.SameShape(cells) {
				columns, last = distinct(append(columns, named(cells)...)), cells
			}
		}
	}
	return newFinder(s, t, t.keyOf(c.Foreign), distinct(columns)), nil
}

// identity returns a unique index by which every row can be found, or nil.
func (t *table) identity() *db.Key {
	for i := range t.unique {
		if !slices.ContainsFunc(t.unique[i].Columns, func(at int) bool { return t.Columns[at].Nullable }) {
			return &t.unique[i]
		}
	}
	return nil
}

// read gives families their stored rows. Their parents must be distinct.
func (c *childTable) read(ctx context.Context, f *finder, families []*family) error {
	byParent, parents := make(map[string]*family, len(families)), make([]row.Cells, len(families))
	for i, each := range families {
		byParent[string(each.parent)], parents[i] = each, each.parent
		each.stored, each.count = nil, 0
	}
	var arena row.Arena
	var key row.Cells
	respelled := false
	err := f.match(ctx, parents, func(stored []row.Cell) {
		key, _ = f.index.Append(key[:0], stored)
		of := byParent[string(key)]
		if len(families) == 1 {
			of = families[0]
		}
		if of == nil {
			respelled = true
		} else if of.count++; of.count == 1 || len(of.wanted) > 0 || of.whole {
			of.stored = append(slices.Grow(of.stored, max(len(of.wanted)-len(of.stored), 1)), arena.Add(stored))
		}
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", c.Label, err)
	}
	if !respelled {
		return nil
	}
	// Some row spells its parent's key otherwise, and only the database knows whose it is.
	for half := range slices.Chunk(families, (len(families)+1)/2) {
		if err := c.read(ctx, f, half); err != nil {
			return err
		}
	}
	return nil
}
