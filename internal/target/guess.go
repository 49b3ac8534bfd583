package target

import (
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// errWrongGuess undoes a guess as a refused row would.
var errWrongGuess = &db.RowError{Reason: "not every row had changed"}

// guess writes every row without looking at the table, where recent batches held only new keys or
// only changed rows. The database's answers prove the guess, or else it is undone.
func (p *pass) guess(ctx context.Context) (right bool, err error) {
	if p.spec.Mode == job.Update {
		return false, nil
	}
	streak, write := &p.habits.fresh, p.tryAll
	if !streak.trusted() {
		if streak, write = &p.habits.changed, p.overwrite; !streak.trusted() || !p.overwritable() {
			return false, nil
		}
	}
	if err = write(ctx); db.Classify(err) == db.Reject {
		streak.surprised()
		return false, nil
	}
	return err == nil, err
}

// tryAll is try for every row. Rows that a constraint refuses are put off, where any may be.
func (p *pass) tryAll(ctx context.Context) error {
	if err := p.sift(ctx); !errors.Is(err, errUnsiftable) {
		return err
	}
	p.lenient, p.skipped = p.later != nil, nil
	strict := !p.habits.refusesUpdates.Load()
	err := p.try(ctx, 0, len(p.rows))
	if p.lenient && strict && db.Classify(err) == db.Reject && p.habits.refusesUpdates.Load() {
		p.skipped = nil
		err = p.try(ctx, 0, len(p.rows))
	}
	if p.lenient = false; err == nil {
		for _, i := range p.skipped {
			p.later[i], p.fates[i] = true, deferred
		}
	}
	return err
}

func (p *pass) overwritable() bool {
	t, first := p.tables[0], p.rows[0].Cells
	if !p.keyed || p.lock || len(p.refused) > 0 || !t.upsertable(named(first)) {
		return false
	}
	for i := range p.rows {
		if p.tables[i] != t || !first.SameShape(p.rows[i].Cells) {
			return false
		}
	}
	return true
}

// named returns the columns that a row names.
func named(cells row.Cells) (columns []int) {
	for at, cell := range cells.Split(nil) {
		if cell.State != row.Absent {
			columns = append(columns, at)
		}
	}
	return columns
}

// overwrite upserts every row in source order. The server counts 2 for a row that it changed, and
// less for any other.
func (p *pass) overwrite(ctx context.Context) error {
	t, columns := p.tables[0], named(p.rows[0].Cells)
	set := slices.DeleteFunc(slices.Clone(columns), func(at int) bool { return slices.Contains(t.key.columns, at) })
	if len(set) == 0 {
		return errWrongGuess
	}
	steps := make([]step, len(p.rows))
	for i := range steps {
		steps[i].cells, p.fates[i] = p.rows[i].Cells, overwritten
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	p.s.affected = 0
	err := p.s.upsert(ctx, t, columns, set, steps)
	if err == nil && p.s.affected != 2*int64(len(steps)) {
		err = errWrongGuess
	}
	if err != nil {
		return p.undo(ctx, &plan{}, err)
	}
	clear(p.later)
	p.untraced = true
	return nil
}

// learnHabits notes whether a guess would have been right about the rows that were just written.
func (p *pass) learnHabits() {
	fresh, changed, same := true, true, 0
	for _, f := range p.fates {
		fresh, changed = fresh && (f == inserted || f == deferred), changed && (f == updated || f == deferred)
		if f == unchanged {
			same++
		}
	}
	p.habits.sorted.saw(2*same >= len(p.fates))
	p.habits.fresh.saw(fresh)
	p.habits.changed.saw(changed)
}
