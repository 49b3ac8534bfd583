package target

import (
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// step is one row to write.
type step struct {
	t      *table
	row    int
	cells  row.Cells
	entry  *entry    // nil outside keyed modes
	before row.Cells // the stored row that it updates; nil for a new row
	// barrier says that every earlier step must be written first. Between barriers, steps that all
	// succeed give the same table in any order, but for those that are inOrder.
	barrier bool
	// inOrder marks an update that may free a unique value, or affect other rows. It comes after the
	// new rows and the earlier such updates, so no row gets a value that only a later record frees.
	inOrder  bool
	replaces int // the earlier step that this one makes needless, plus one
}

// plan is the steps for a range of rows, and how to take back what they did to the pass.
type plan struct {
	steps   []step
	segment int // the step of the last barrier
	inOrder int // the last step that is inOrder, plus one
	changes []change
}

// change holds an entry's former state, or a key that was not taken.
type change struct {
	entry *entry
	was   state
	taken takenKey
}

func (pl *plan) remember(e *entry) { pl.changes = append(pl.changes, change{entry: e, was: e.state}) }

// unplan takes back all but the first changes of a plan.
func (p *pass) unplan(pl *plan, keep int) {
	for _, c := range slices.Backward(pl.changes[keep:]) {
		if c.entry != nil {
			c.entry.state = c.was
		} else {
			delete(p.taken, c.taken)
		}
	}
	pl.changes = pl.changes[:keep]
}

// plan decides the fates of a range of records, supposing that the database takes every step.
// It does no I/O.
func (p *pass) plan(from, to int) *plan {
	pl := &plan{}
	if p.held == nil {
		pl.steps = p.s.roomFor(to - from)
		if p.entries != nil || p.taken != nil {
			pl.changes = make([]change, 0, to-from)
		}
	}
	p.round++
	for from < to {
		end, steps, changes, segment, inOrder := p.recordEnd(from+1), len(pl.steps), len(pl.changes), pl.segment, pl.inOrder
		if p.putsOff(from) {
			p.fates[from], from = deferred, end
			continue
		}
		reason := p.refused[from]
		for i := from; i < end && reason == ""; i++ {
			reason = p.planRow(pl, i)
		}
		if reason != "" {
			p.unplan(pl, changes)
			pl.steps, pl.segment, pl.inOrder = pl.steps[:steps], segment, inOrder
			p.reject(from, end, reason)
		}
		from = end
	}
	return pl
}

// planRow decides a row's fate, or says why it cannot land.
func (p *pass) planRow(pl *plan, i int) (reason string) {
	st := step{t: p.tables[i], row: i, cells: p.rows[i].Cells}
	if p.entries == nil {
		p.fates[i] = inserted
		if p.taken != nil && !st.t.triggers {
			reason = p.take(pl, st)
		}
		pl.add(st)
		return reason
	}
	if p.entries[i] == nil {
		p.fates[i] = unchanged
		return ""
	}
	st.entry = p.entries[i].identity()
	if st.before = st.entry.cells; st.before != nil {
		p.fates[i] = p.planUpdate(pl, st)
		return ""
	}
	if p.spec.Mode == job.Update {
		p.fates[i] = unmatched
		return ""
	}
	// After an insert, this may be another spelling of that row's key, which only trying tells.
	// A trigger may fill the column in.
	cells := p.s.split(st.cells)
	if at := st.t.lacking(cells); at >= 0 && !st.t.triggers && (!p.inserts || !st.t.looseKey()) {
		return "there is no row with " + st.t.showKey(&st.t.key, cells) + ", and a new one needs " + st.t.columns[at].Name
	}
	p.fates[i], p.inserts = inserted, true
	p.note(pl, st, st.cells)
	return ""
}

// take marks a new row's unique values as taken, or says which one already is.
func (p *pass) take(pl *plan, st step) (reason string) {
	cells := p.s.split(st.cells)
	for n := range st.t.unique {
		x := &st.t.unique[n]
		var room [64]byte
		key, whole := x.appendKey(room[:0], cells)
		if !whole {
			continue
		}
		taken := takenKey{x, string(key)}
		if _, ok := p.taken[taken]; ok {
			return "duplicate: the table already has a row with " + st.t.showKey(x, cells)
		}
		p.taken[taken], pl.changes = struct{}{}, append(pl.changes, change{taken: taken})
	}
	return ""
}

func (p *pass) planUpdate(pl *plan, st step) fate {
	t, cells := st.t, p.s.split(st.cells)
	differs, contested := false, false
	stored := st.before
	for at, cell := range cells {
		var old row.Cell
		if old, stored = stored.Next(); at == t.version && !t.newer(cell, old) {
			return unchanged
		}
		if t.changes(at, old, cell) && !slices.Contains(t.key.columns, at) {
			differs, contested = true, contested || t.contested[at]
		}
	}
	if !differs {
		return unchanged
	}
	from := reserve(&p.arena)
	stored = st.before
	for at, cell := range cells {
		var old row.Cell
		if old, stored = stored.Next(); cell.State == row.Absent && !t.storage[at].Stamped && (!t.triggers || at == t.version) {
			cell = old
		}
		p.arena = p.arena.Append(cell)
	}
	st.inOrder = contested || t.ordered
	p.note(pl, st, slices.Clip(p.arena[from:]))
	return updated
}

// note adds the step of a keyed row, which leaves the stored row as after.
func (p *pass) note(pl *plan, st step, after row.Cells) {
	e := st.entry
	if e.round == p.round && e.step >= pl.segment {
		if last := pl.steps[e.step]; !st.t.guarded && last.cells.SameShape(st.cells) {
			st.before, st.replaces = last.before, e.step+1
		} else {
			st.barrier = true
		}
	}
	pl.remember(e)
	e.cells, e.round, e.step = after, p.round, len(pl.steps)
	pl.add(st)
}

// add appends a step, behind a barrier where it must follow one that another statement writes.
func (pl *plan) add(st step) {
	n := len(pl.steps)
	if n > 0 && (st.t.ordered || pl.steps[n-1].t.ordered) {
		last := &pl.steps[n-1]
		st.barrier = st.barrier || st.t != last.t || st.inOrder != last.inOrder || !st.cells.SameShape(last.cells)
	}
	if st.inOrder {
		st.barrier = st.barrier || pl.inOrder > pl.segment && !st.cells.SameShape(pl.steps[pl.inOrder-1].cells)
		pl.inOrder = n + 1
	}
	if st.barrier {
		pl.segment = n
	}
	pl.steps = append(pl.steps, st)
}
