package target

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// upsertColumns is how many changed columns make an upsert faster than an UPDATE.
const upsertColumns = 2

// group is steps that one statement can write.
type group struct {
	t       *table
	fresh   bool
	inOrder bool
	named   []bool // for each column, some step names it
	steps   []step
}

// execute writes steps, in as few statements as their barriers allow.
func (p *pass) execute(ctx context.Context, steps []step) error {
	for _, st := range steps {
		if st.replaces > 0 {
			steps[st.replaces-1].t = nil
		}
	}
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && !steps[n].barrier {
			n++
		}
		for _, g := range p.groups(steps[:n]) {
			if err := p.writeGroup(ctx, g); err != nil {
				return err
			}
		}
		steps = steps[n:]
	}
	return nil
}

// groups sorts steps by table, by how they are written, and by the columns that they name.
// Those that are inOrder come last.
func (p *pass) groups(steps []step) []*group {
	type kind struct {
		t     *table
		shape string
	}
	var groups []*group
	var g *group
	var shape []byte
	byKind := map[kind]*group{}
	var last row.Cells
	for i := range steps {
		st := &steps[i]
		if st.t == nil {
			continue
		}
		if fresh := st.before == nil; g == nil || g.t != st.t || g.fresh != fresh || g.inOrder != st.inOrder || !last.SameShape(st.cells) {
			cells := p.s.split(st.cells)
			shape, last = append(shape[:0], flag(fresh), flag(st.inOrder)), st.cells
			for at, cell := range cells {
				// For a new row, not naming a column without a default is the same as NULL.
				c := &st.t.columns[at]
				shape = append(shape, flag(cell.State != row.Absent || fresh && c.Nullable && !c.Default))
			}
			if g = byKind[kind{st.t, string(shape)}]; g == nil {
				g = &group{t: st.t, fresh: fresh, inOrder: st.inOrder, named: make([]bool, len(cells))}
				byKind[kind{st.t, string(shape)}], groups = g, append(groups, g)
			}
			for at, cell := range cells {
				g.named[at] = g.named[at] || cell.State != row.Absent
			}
		}
		if g != groups[0] {
			g.steps = append(g.steps, *st)
		} else if g.steps = steps[:len(g.steps)+1]; len(g.steps) <= i { // most often the only one, and never ahead of the loop
			g.steps[len(g.steps)-1] = *st
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(flag(a.inOrder), flag(b.inOrder)) })
	return groups
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (p *pass) writeGroup(ctx context.Context, g *group) error {
	t := g.t
	columns := slices.DeleteFunc(everyColumn(t.columns), func(at int) bool { return !g.named[at] })
	if g.inOrder {
		return p.s.update(ctx, t, columns, g.steps)
	}
	if !g.fresh {
		p.s.sort(t, t.keyOrder, g.steps)
		// MariaDB skips a row for a foreign key with no warning, which would hide one about a computed value.
		if !p.mayPutOff(t) || t.computes && t.server.Flavor == db.MariaDB {
			return p.update(ctx, g, columns)
		}
		if p.habits.refusesUpdates.Load() {
			return p.updateLeniently(ctx, g, columns)
		}
		err := p.update(ctx, g, columns)
		if db.Classify(err) == db.Reject {
			p.habits.refusesUpdates.Store(true)
		}
		return err
	}
	// Any duplicate fails the whole group, so the order of its rows decides nothing. Lines come sorted.
	if !t.ordered && !p.spec.Weights && !slices.ContainsFunc(t.primary, func(at int) bool { return !g.named[at] }) {
		p.s.sort(t, t.primary, g.steps)
	}
	p.s.lenient, p.s.skipped = p.mayPutOff(t), 0
	err := p.insert(ctx, g, columns)
	if p.s.lenient = false; err != nil || p.s.skipped == 0 {
		return err
	}
	return p.findSkipped(ctx, g, t.sole)
}

func (p *pass) update(ctx context.Context, g *group, columns []int) error {
	if p.spec.Mode != job.Update && len(g.steps) > caseRows && g.t.upsertable(columns) {
		if set := p.s.changed(g.t, columns, g.steps); len(set) >= upsertColumns {
			return p.s.upsert(ctx, g.t, columns, set, g.steps)
		}
	}
	return p.s.update(ctx, g.t, columns, g.steps)
}

func (p *pass) insert(ctx context.Context, g *group, columns []int) error {
	if !p.noLoading.Load() && g.t.loadable(columns, g.steps) {
		if err := p.s.load(ctx, g.t, columns, g.steps); !refusesLoading(err) {
			return err
		}
		p.noLoading.Store(true)
	}
	return p.s.insert(ctx, g.t, columns, g.steps)
}
