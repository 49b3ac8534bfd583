package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// input is rows to write. The rows of one record follow each other, and land together or not at all.
type input struct {
	rows   []row.Row
	tables []*table // for each row; nil where its shard's name is bad
}

// recordEnd returns the first record's start at or after row i.
func (in *input) recordEnd(i int) int {
	for i < len(in.rows) && in.rows[i].More {
		i++
	}
	return min(i, len(in.rows))
}

// recordStart returns the last record's start at or before row i.
func (in *input) recordStart(i int) int {
	for i > 0 && i < len(in.rows) && in.rows[i].More {
		i--
	}
	return i
}

// pass writes rows in one transaction, to the same end as writing them one by one:
//
//  1. lookup.go reads what the table holds of the rows' keys.
//  2. plan.go decides what becomes of each row, supposing that the database refuses none.
//  3. execute.go writes that plan in a few large statements.
//  4. rejects.go undoes a plan that the database refuses, and plans shorter ranges until it has found the records.
type pass struct {
	input
	set     *tableSet
	hints   *hints
	s       *db.Statement
	buffers *buffers
	lookup  *lookup
	planner *planner

	partial bool // other rows of the batch are deferred
	footprint
}

// newPass returns a pass that must be released. With lock it locks the rows that it reads, against writers that
// take no turns.
func newPass(set *tableSet, h *hints, tx *db.Tx, in input, lock bool) *pass {
	p := &pass{input: in, set: set, hints: h, s: tx.Statement(), buffers: borrowBuffers()}
	p.lookup = &lookup{input: in, s: p.s, lock: lock, sure: set.readOnly || set.spec.Mode == job.Update}
	p.planner = &planner{
		input: in, results: newResults(len(in.rows)), mode: set.spec.Mode, known: p.lookup, buffers: p.buffers,
		screened: map[int]string{},
	}
	return p
}

func (p *pass) release() {
	p.s.Release()
	p.buffers.release()
}

// run writes the rows. After an error, the transaction must be rolled back.
func (p *pass) run(ctx context.Context) error {
	defer p.release()
	if len(p.rows) == 0 {
		return nil
	}
	p.screen()
	if err := p.checkNewRows(); err != nil {
		return err
	}
	written, err := p.writeWithoutLooking(ctx)
	if err == nil && !written {
		err = p.lookAndWrite(ctx)
	}
	if err == nil {
		err = p.checkNewKeys(ctx)
	}
	if !slices.Contains(p.planner.fates, rejected) {
		p.hints.breaksRules.Store(false)
	}
	p.trace()
	return err
}

func (p *pass) lookAndWrite(ctx context.Context) error {
	held, err := p.readRange(ctx)
	if err == nil {
		err = p.look(ctx, held)
	}
	if err != nil {
		return err
	}
	refused, err := p.writeInParts(ctx, 0, len(p.rows))
	p.hints.learn(p.planner.fates, refused)
	return err
}

// look finds what the table holds of the rows' keys. held, unless it is nil, marks rows that it is known to hold.
func (p *pass) look(ctx context.Context, held []bool) error {
	if p.set.keyed {
		return p.lookup.readRows(ctx, held)
	}
	return p.lookup.readUniqueValues(ctx)
}

// screen finds the records that cannot land whatever the table holds.
func (p *pass) screen() {
	for i, t := range p.tables {
		reason := ""
		if t == nil {
			reason = fmt.Sprintf("%.80q is not a name for a table of %s", p.rows[i].Shard, p.set.spec.Table)
		} else if p.set.keyed {
			reason = t.keyRefusal(p.s.Head(p.rows[i].Cells, t.Key.Columns))
		}
		if reason == "" && t.Screen != nil {
			reason = t.Screen(p.s.Split(p.rows[i].Cells))
		}
		if reason != "" {
			p.planner.screened[p.recordStart(i)] = reason
		}
	}
}

func (t *table) keyRefusal(cells []row.Cell) string {
	for _, at := range t.Key.Columns {
		if cells[at].State != row.Present {
			return t.Columns[at].Name + " is part of the key, and has no value"
		}
	}
	return ""
}

// try writes a range of records, or leaves no trace of them and returns an error.
func (p *pass) try(ctx context.Context, from, to int) error {
	planned := p.planner.plan(from, to)
	if len(planned.writes) == 0 {
		return nil
	}
	return p.undoable(ctx, planned, func() error { return p.execute(ctx, planned.writes) })
}

// undoable calls write. If that is refused, it takes back what it did to the table, and the plan to the lookup.
func (p *pass) undoable(ctx context.Context, planned *writePlan, write func() error) error {
	if err := p.s.Tx.Save(ctx); err != nil {
		return err
	}
	err := write()
	if err != nil {
		p.lookup.revert(&planned.undo, 0)
	}
	return p.s.Tx.Undo(ctx, err)
}
