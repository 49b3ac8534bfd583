package target

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Writing without looking. A look-up costs the database about as much as a write, so while batches hold only new
// keys, or only changed rows, the next is written at once. The database's answer proves the guess, or it is undone.
//
// Without it, Towline and MySQL together spend 1.65 times the CPU on a first load, and 1.2 times on a refresh
// in which every row has changed.

// errWrongGuess undoes a guess as a refused row would.
var errWrongGuess = &db.Error{Kind: db.Refused, Message: "not every row had changed"}

// writeWithoutLooking reports whether it wrote the rows. If not, it has left no trace.
func (p *pass) writeWithoutLooking(ctx context.Context) (written bool, err error) {
	streak, write := &p.hints.allNew, p.insertAll
	switch {
	case p.set.spec.Mode == job.Update:
		return false, nil
	case streak.trusted():
	case !p.partial && !p.lookup.lock && len(p.planner.screened) == 0 && p.set.expectsAllChanged(p.hints, p.input):
		streak, write = &p.hints.allChanged, p.overwriteAll
	default:
		return false, nil
	}
	err = write(ctx)
	if db.IsReject(err) {
		streak.surprised()
		return false, nil
	}
	return err == nil, err
}

// insertAll writes every row as a new one.
func (p *pass) insertAll(ctx context.Context) error {
	if _, err := p.writeSkipping(ctx, 0, len(p.rows)); !errors.Is(err, errCannotSkip) {
		return err
	}
	return p.try(ctx, 0, len(p.rows))
}

// expectsAllChanged reports whether overwriteAll is worth trying, and would be right.
func (ts *tableSet) expectsAllChanged(h *hints, in input) bool {
	t, first := in.tables[0], in.rows[0].Cells
	_, upserts := ts.db.Dialect.(db.Upserter)
	if !upserts || !ts.keyed || ts.spec.Mode == job.Update || !h.allChanged.trusted() || !t.Upsertable(named(first)) {
		return false
	}
	for i := range in.rows {
		if in.tables[i] != t || !first.SameShape(in.rows[i].Cells) {
			return false
		}
	}
	return true
}

// overwriteAll upserts every row in source order. It does not learn how the table spells their keys.
func (p *pass) overwriteAll(ctx context.Context) error {
	w := db.Write{Table: &p.tables[0].Table, Columns: named(p.rows[0].Cells)}
	w.Rows = roomFor(&p.buffers.cells, len(p.rows))
	for i := range p.rows {
		w.Rows, p.planner.fates[i] = append(w.Rows, p.rows[i].Cells), updated
	}
	return p.undoable(ctx, &writePlan{}, func() error {
		allChanged, err := p.set.db.Dialect.(db.Upserter).Overwrite(ctx, p.s, w)
		p.untraced = allChanged && err == nil
		if err == nil && !allChanged {
			return errWrongGuess
		}
		return err
	})
}

// minProbedRows is the size of a first batch from which its look-ups cost more than asking whether
// there is anything to look up.
const minProbedRows = 2000

// probe spares the first batches, which are written at once, their look-ups in a scope that has no rows.
func (l *Loader) probe(ctx context.Context, in input) {
	if !l.keyed || l.spec.Sharded() {
		return
	}
	l.hints.probe.Do(func() {
		if len(in.rows) < minProbedRows {
			return
		}
		tx, err := l.db.Begin(ctx)
		if err != nil {
			return
		}
		defer tx.Rollback()
		s := tx.Statement()
		defer s.Release()
		rows, err := l.count(ctx, s, in.tables[0], " LIMIT 1")
		l.hints.allNew.saw(err == nil && rows == 0)
	})
}
