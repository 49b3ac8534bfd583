package target

import (
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// rowWrite is one row to insert or update.
type rowWrite struct {
	t      *table
	row    int
	cells  row.Cells
	entry  *entry    // nil unless its key was looked up
	before row.Cells // the stored row that it updates; nil for a new row
	// barrier says that every earlier write must be done first. Between barriers, writes that all
	// succeed give the same table in any order, but for those that are inOrder.
	barrier bool
	// inOrder marks an update that may free a unique value, or affect other rows. It comes after the
	// new rows and the earlier such updates, so no row gets a value that only a later record frees.
	inOrder  bool
	replaces int // the earlier write that this one makes needless, plus one
}

// writePlan is the writes for a range of rows.
type writePlan struct {
	writes      []rowWrite
	lastBarrier int
	lastInOrder int  // plus one
	entangled   bool // the fate of some row depends on whether another lands
	undo        undoLog
}

// planner decides what becomes of rows. It does no I/O.
type planner struct {
	input
	results
	mode     job.Mode
	known    *lookup
	screened map[int]string // why a record cannot land, by its first row

	plans   int  // how many it has made
	inserts bool // some plan has held a new row
	buffers *buffers
	cells   []row.Cell
}

func (p *planner) split(cells row.Cells) []row.Cell {
	p.cells = cells.Split(p.cells[:0])
	return p.cells
}

// plan decides the fates of a range of records, supposing that the database takes every write.
// Its writes hold until the next call.
func (p *planner) plan(from, to int) *writePlan {
	pl := &writePlan{writes: roomFor(&p.buffers.writes, p.known.expectedWrites(to-from))}
	if p.known.entries != nil || p.known.taken != nil {
		pl.undo = make(undoLog, 0, cap(pl.writes))
	}
	p.plans++
	for from < to {
		end, reason := p.recordEnd(from+1), p.screened[from]
		writes, changes, barrier, inOrder := len(pl.writes), len(pl.undo), pl.lastBarrier, pl.lastInOrder
		for i := from; i < end && reason == ""; i++ {
			reason = p.planRow(pl, i)
		}
		if reason != "" {
			p.known.revert(&pl.undo, changes)
			pl.writes, pl.lastBarrier, pl.lastInOrder = pl.writes[:writes], barrier, inOrder
			p.reject(from, end, reason)
		}
		pl.entangled = pl.entangled || end > from+1
		from = end
	}
	return pl
}

// planRow decides a row's fate, or says why it cannot land.
func (p *planner) planRow(pl *writePlan, i int) (reason string) {
	w := rowWrite{t: p.tables[i], row: i, cells: p.rows[i].Cells}
	switch {
	case p.known.entries == nil:
		if p.known.taken != nil && !w.t.Triggers {
			reason = p.take(pl, w)
		}
		p.fates[i] = inserted
		pl.add(w)
		return reason
	case p.known.entries[i] == nil:
		p.fates[i] = unchanged
		return ""
	}
	w.entry = p.known.entries[i].stored()
	w.before = w.entry.cells
	pl.entangled = pl.entangled || w.entry.plan == p.plans
	switch {
	case w.before != nil:
		p.fates[i] = p.planUpdate(pl, w)
	case p.mode == job.Update:
		p.fates[i] = unmatched
	default:
		return p.planInsert(pl, w)
	}
	return ""
}

// take marks a new row's unique values as taken, or says which one already is.
func (p *planner) take(pl *writePlan, w rowWrite) (reason string) {
	cells := p.split(w.cells)
	for n := range w.t.unique {
		k := &w.t.unique[n]
		var room [64]byte
		key, whole := k.Append(room[:0], cells)
		if !whole {
			continue
		}
		value := uniqueValue{k, string(key)}
		if own, taken := p.known.taken[value]; taken {
			pl.entangled = pl.entangled || own
			return "duplicate: the table already has a row with " + w.t.showKey(k, cells)
		}
		p.known.taken[value] = true
		pl.undo = append(pl.undo, lookupChange{taken: value})
	}
	return ""
}

// planInsert plans a keyed row that is taken for new.
func (p *planner) planInsert(pl *writePlan, w rowWrite) (reason string) {
	t, cells := w.t, p.split(w.cells)
	// Only trying tells whether a trigger fills the column in, or whether the key is another spelling of one
	// that this pass has inserted.
	if at := t.lacking(cells); at >= 0 && !t.Triggers && (!p.inserts || !t.looseKey()) {
		return "there is no row with " + t.showKey(&t.Key, cells) + ", and a new one needs " + t.Columns[at].Name
	}
	p.fates[w.row], p.inserts = inserted, true
	p.addKeyed(pl, w, w.cells)
	return ""
}

func (p *planner) planUpdate(pl *writePlan, w rowWrite) fate {
	t, cells := w.t, p.split(w.cells)
	differs, contested := false, false
	var old row.Cell
	stored := w.before
	for at, cell := range cells {
		old, stored = stored.Next()
		if at == t.Version && !db.Newer(cell, old) {
			return unchanged
		}
		if t.Changes(at, old, cell) && !t.InKey(at) {
			differs, contested = true, contested || t.Contested[at]
		}
	}
	if !differs {
		return unchanged
	}
	stored = w.before
	for at, cell := range cells { // a column that the row does not name keeps its value, unless the database sets it
		old, stored = stored.Next()
		if cell.State == row.Absent && !t.Storage[at].Stamped && (!t.Triggers || at == t.Version) {
			cells[at] = old
		}
	}
	w.inOrder = contested || t.Ordered
	p.addKeyed(pl, w, p.known.arena.Add(cells))
	return updated
}

// addKeyed adds a write that leaves its stored row as after. It replaces an earlier write of that row where
// nothing could tell, and otherwise follows it.
func (p *planner) addKeyed(pl *writePlan, w rowWrite, after row.Cells) {
	e := w.entry
	if e.plan == p.plans && e.write >= pl.lastBarrier {
		if last := pl.writes[e.write]; !w.t.guarded && last.cells.SameShape(w.cells) {
			w.before, w.replaces = last.before, e.write+1
		} else {
			w.barrier = true
		}
	}
	pl.undo.remember(e)
	e.cells, e.plan, e.write = after, p.plans, len(pl.writes)
	pl.add(w)
}

// add appends a write, behind a barrier where it must follow one that goes into another statement.
func (pl *writePlan) add(w rowWrite) {
	n := len(pl.writes)
	if n > 0 && (w.t.Ordered || pl.writes[n-1].t.Ordered) {
		last := &pl.writes[n-1]
		w.barrier = w.barrier || w.t != last.t || w.inOrder != last.inOrder || !w.cells.SameShape(last.cells)
	}
	if w.inOrder {
		otherShape := pl.lastInOrder > pl.lastBarrier && !w.cells.SameShape(pl.writes[pl.lastInOrder-1].cells)
		w.barrier = w.barrier || otherShape
		pl.lastInOrder, pl.entangled = n+1, true
	}
	if w.barrier {
		pl.lastBarrier, pl.entangled = n, true
	}
	pl.writes = append(pl.writes, w)
}
