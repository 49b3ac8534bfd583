package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/extsort"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// sortedBytes is how much of a value decides its place in a sort.
const sortedBytes = 64

// group is writes of one table and one kind that name the same columns.
type group struct {
	t       *table
	inserts bool
	inOrder bool
	named   []bool // for each column, some write names it
	writes  []rowWrite
	members []int // those of writes that are in the group
}

// execute does writes, in as few statements as their barriers allow.
func (p *pass) execute(ctx context.Context, writes []rowWrite) error {
	for _, w := range writes {
		if w.replaces > 0 {
			writes[w.replaces-1].t = nil
		}
	}
	for len(writes) > 0 {
		n := 1
		for n < len(writes) && !writes[n].barrier {
			n++
		}
		for _, g := range p.groups(writes[:n]) {
			p.sort(g) // any duplicate fails the whole group, so the order of its rows decides nothing
			if _, err := p.writeGroup(ctx, g, db.Fail); err != nil {
				return err
			}
		}
		writes = writes[n:]
	}
	return nil
}

// groups divides writes into groups. Those that are inOrder come last.
func (p *pass) groups(writes []rowWrite) []*group {
	type kind struct {
		t                *table
		inserts, inOrder bool
		shape            string
	}
	var groups, inOrder []*group
	var g *group
	var last row.Cells
	var shape []byte
	byKind, room := map[kind]*group{}, roomFor(&p.buffers.members, len(writes))
	for i := range writes {
		w := &writes[i]
		if w.t == nil {
			continue
		}
		inserts := w.before == nil
		if g == nil || g.t != w.t || g.inserts != inserts || g.inOrder != w.inOrder || !last.SameShape(w.cells) {
			cells := p.s.Split(w.cells)
			shape, last = w.t.appendShape(shape[:0], cells, inserts), w.cells
			if g = byKind[kind{w.t, inserts, w.inOrder, string(shape)}]; g == nil {
				g = &group{t: w.t, inserts: inserts, inOrder: w.inOrder, named: make([]bool, len(cells)),
					writes: writes}
				g.members, room = room, nil // most often it is the only one
				byKind[kind{w.t, inserts, w.inOrder, string(shape)}] = g
				if g.inOrder {
					inOrder = append(inOrder, g)
				} else {
					groups = append(groups, g)
				}
			}
			for at, cell := range cells {
				g.named[at] = g.named[at] || cell.State != row.Absent
			}
		}
		g.members = append(g.members, i)
	}
	return append(groups, inOrder...)
}

// appendShape appends what is equal for rows that one statement can write. For a new row, not naming a column
// without a default is the same as NULL.
func (t *table) appendShape(dst []byte, cells []row.Cell, inserts bool) []byte {
	for at, cell := range cells {
		if c := &t.Columns[at]; cell.State != row.Absent || inserts && c.Nullable && !c.Default {
			dst = append(dst, '+')
		} else {
			dst = append(dst, '-')
		}
	}
	return dst
}

func (g *group) columns() []int {
	return slices.DeleteFunc(positions(g.t.Columns), func(at int) bool { return !g.named[at] })
}

func (p *pass) writeOf(g *group, onRefusal db.OnRefusal) db.Write {
	w := db.Write{
		Table: &g.t.Table, Columns: g.columns(), Rows: roomFor(&p.buffers.cells, len(g.members)),
		InOrder: g.inOrder, MayUpsert: p.set.spec.Mode != job.Update, OnRefusal: onRefusal,
	}
	for _, i := range g.members {
		w.Rows = append(w.Rows, g.writes[i].cells)
	}
	return w
}

// writeGroup hands a group to the dialect, and returns how many rows that skipped.
func (p *pass) writeGroup(ctx context.Context, g *group, onRefusal db.OnRefusal) (skipped int64, err error) {
	w := p.writeOf(g, onRefusal)
	if g.inserts {
		return p.set.db.Insert(ctx, p.s, w)
	}
	w.Stored = make([]row.Cells, len(g.members))
	for n, i := range g.members {
		w.Stored[n] = g.writes[i].before
	}
	p.freed = p.freed || g.inOrder
	return 0, p.set.db.Update(ctx, p.s, w)
}

// sort puts a group in about the order of the index that it writes, where that is allowed. Shuffled new rows
// then cost MySQL a quarter less CPU.
func (p *pass) sort(g *group) {
	t, by := g.t, g.t.keyOrder
	if g.inserts {
		by = t.primary
	}
	unnamed := func(at int) bool { return !g.named[at] }
	// Rows by line come sorted.
	if g.inOrder || t.Ordered || g.inserts && p.set.spec.ByLine || slices.ContainsFunc(by, unnamed) {
		return
	}
	sortRows(p.s, t, by, g.members, func(i int) row.Cells { return g.writes[i].cells })
}

// sortRows sorts the numbers of rows by some columns.
func sortRows(s *db.Statement, t *table, by, numbers []int, cellsOf func(int) row.Cells) {
	if len(by) == 0 || len(numbers) < 2 {
		return
	}
	keys, ends := s.Text[:0], make([]int, 1, len(numbers)+1)
	for _, i := range numbers {
		cells := s.Head(cellsOf(i), by)
		for _, at := range by {
			data := cells[at].Data[:min(len(cells[at].Data), sortedBytes)]
			if t.Columns[at].Type.Kind == column.Integer {
				keys = append(keys, byte(len(data)))
			}
			keys = append(append(keys, data...), 0)
		}
		ends = append(ends, len(keys))
	}
	s.Text = keys
	order := extsort.Order(nil, len(numbers), func(i uint64) []byte { return keys[ends[i]:ends[i+1]] })
	for n, from := range order {
		ends[n] = numbers[from]
	}
	copy(numbers, ends)
}
