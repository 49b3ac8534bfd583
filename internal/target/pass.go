package target

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// pass writes a batch's rows in one transaction, to the same end as writing them one by one.
//
// It plans a range of rows against what it knows of the table, and tries the plan in a few large
// statements. If the database refuses any, the range is undone and narrowed, down to one record.
type pass struct {
	*Loader
	habits *habits
	s      *statement
	rows   []row.Row
	tables []*table // for each row; nil where its shard's name is bad
	lock   bool     // lock the rows that are read, against writers that take no turns
	held   []bool   // for each row, the table was seen to have it as it is; may be nil
	// locked holds the stored row of each key, if a backfill's check has just read them all.
	locked map[string]row.Cells

	later    []bool // the rows that a second pass will write; nil if there can be none
	lenient  bool   // a statement may skip the rows that a constraint refuses
	skipped  []int  // the rows that it did
	collided bool   // the database refused a row as a duplicate
	aliased  bool   // a key was found under another spelling
	rejected []int  // the first row of each of the outcome's rejects

	fates   []fate
	refused map[int]string // why a record cannot land, by its first row
	reasons map[int]string // why a record did not land, by its first row

	entries   []*entry // for each row, in a keyed mode; nil where there is nothing to write
	byKey     map[uint64]*entry
	questions map[*table]*question
	spare     []entry
	arena     row.Cells
	taken     map[takenKey]struct{} // in an append that expects duplicates
	inserts   bool                  // some plan has held a new row
	round     int                   // counts plans
	saved     bool                  // there is a savepoint
	unsaved   bool                  // rows were written since the savepoint
	failures  int
	overtaken int // keys that were taken for new, and then found
	footprint
}

func (l *Loader) newPass(tx *db.Tx, rows []row.Row, tables []*table) *pass {
	return &pass{
		Loader: l, habits: &l.habits, s: newStatement(tx), rows: rows, tables: tables, lock: l.spec.Version != "", unsaved: true,
		fates: make([]fate, len(rows)), refused: map[int]string{}, reasons: map[int]string{},
	}
}

func (p *pass) run(ctx context.Context) (Outcome, error) {
	defer p.s.release()
	if len(p.rows) == 0 {
		return Outcome{}, nil
	}
	p.screen()
	right, err := p.guess(ctx)
	if err == nil && !right {
		err = p.lookAndWrite(ctx)
	}
	if err == nil && p.spec.Mode == job.Sync {
		err = p.checkNewKeys(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	return p.outcome(), nil
}

func (p *pass) lookAndWrite(ctx context.Context) (err error) {
	defer p.learnHabits()
	if p.keyed {
		if p.held, err = p.readRange(ctx); err != nil {
			return err
		}
	}
	if err := p.look(ctx); err != nil {
		return err
	}
	if p.later != nil && p.habits.gap.Load() == 0 {
		if err := p.tryAll(ctx); db.Classify(err) != db.Reject {
			return err
		}
	}
	if err := p.sift(ctx); db.Classify(err) != db.Reject {
		return err
	}
	return p.settle(ctx)
}

// look finds what the table holds of the rows' keys.
func (p *pass) look(ctx context.Context) error {
	if p.keyed {
		return p.lookUp(ctx)
	}
	return p.lookForDuplicates(ctx)
}

// recordEnd returns the first record's start at or after row i.
func (p *pass) recordEnd(i int) int {
	for i < len(p.rows) && p.rows[i].More {
		i++
	}
	return min(i, len(p.rows))
}

func (p *pass) recordStart(i int) int {
	for i > 0 && i < len(p.rows) && p.rows[i].More {
		i--
	}
	return i
}

// screen refuses the records that cannot land whatever the table holds.
func (p *pass) screen() {
	for i, t := range p.tables {
		reason := ""
		if t == nil {
			reason = fmt.Sprintf("%.80q is not a name for a table of %s", p.rows[i].Shard, p.spec.Table)
		} else if p.keyed {
			p.s.cells = t.key.head(p.s.cells[:0], p.rows[i].Cells)
			reason = t.keyRefusal(p.s.cells)
		}
		if reason == "" && t.sqlite() {
			reason = t.affinityRefusal(p.s.split(p.rows[i].Cells))
		}
		if reason != "" {
			p.refused[p.recordStart(i)] = reason
		}
	}
}

func (t *table) keyRefusal(cells []row.Cell) string {
	for _, at := range t.key.columns {
		if cells[at].State != row.Present {
			return t.columns[at].Name + " is part of the key, and has no value"
		}
	}
	return ""
}

func (t *table) affinityRefusal(cells []row.Cell) string {
	for at, storage := range t.storage {
		if storage.Numeric && cells[at].State == row.Present {
			if reason := t.altered(at, cells[at].Data); reason != "" {
				return reason
			}
		}
	}
	return ""
}

// settle writes every row. It tries ranges that are short enough to pass more often than not, and
// halves a range that fails.
func (p *pass) settle(ctx context.Context) error {
	gap := p.habits.gapBetweenFailures()
	bad := 0 // rows before this hold a failure
	for from := 0; from < len(p.rows); {
		size := (gap + from) / (2 * (p.failures + 1))
		if from < bad {
			size = (bad - from) / 2
		}
		// Rounding down makes sure that a range which fails is followed by a shorter one.
		to := max(p.recordStart(min(from+size, len(p.rows))), p.recordEnd(from+1))
		err := p.try(ctx, from, to)
		switch {
		case err == nil:
			from = to
		case db.Classify(err) != db.Reject:
			return err
		case to == p.recordEnd(from+1):
			if err := p.blame(ctx, from, to, err); err != nil {
				return err
			}
			if p.failures++; p.failures == 1 {
				gap = min(gap, len(p.rows)/8)
			}
			from, bad = to, 0
		default:
			bad = to
		}
	}
	p.habits.sawFailures(p.failures, len(p.rows))
	return nil
}

// blame settles one record that the database refused. A key that was taken for new may be another
// spelling of a stored one, or another writer's, and then the record gets a second try.
func (p *pass) blame(ctx context.Context, from, to int, err error) error {
	if p.keyed {
		err = p.tryRowByRow(ctx, from, to, err)
		if err == nil {
			return p.refresh(ctx, to)
		}
		if db.Classify(err) != db.Reject {
			return err
		}
	}
	if db.IsDuplicate(err) {
		if err := p.checkClash(ctx, from, to); err != nil {
			return err
		}
	}
	p.refuse(from, to, err)
	return nil
}

// refuse rejects a record in the database's words.
func (p *pass) refuse(from, to int, err error) {
	if db.IsDuplicate(err) {
		p.collided, p.contested = true, p.keyed
	}
	p.reject(from, to, db.Message(err))
}

// tryRowByRow looks each new key of a record up afresh, just before its row is written.
func (p *pass) tryRowByRow(ctx context.Context, from, to int, first error) error {
	var all plan
	for i := from; i < to; i++ {
		found, err := p.lookAgain(ctx, i, &all)
		if err == nil && !found && to-from == 1 {
			return first
		}
		if err == nil {
			err = p.tryRow(ctx, i, i == from, &all)
		}
		if err != nil {
			return p.undo(ctx, &all, err)
		}
	}
	p.keep()
	return nil
}

func (p *pass) tryRow(ctx context.Context, i int, first bool, all *plan) error {
	all.steps, all.segment, all.inOrder = nil, 0, 0
	if first {
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	p.round++
	if reason := p.planRow(all, i); reason != "" {
		return &db.RowError{Reason: reason}
	}
	return p.execute(ctx, all.steps)
}

func (p *pass) reject(from, to int, reason string) {
	p.reasons[from] = reason
	for i := from; i < to; i++ {
		p.fates[i] = rejected
	}
}

// try writes a range of records, or leaves no trace of them and returns an error.
func (p *pass) try(ctx context.Context, from, to int) error {
	planned := p.plan(from, to)
	if len(planned.steps) == 0 {
		return nil
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	if err := p.execute(ctx, planned.steps); err != nil {
		return p.undo(ctx, planned, err)
	}
	p.keep()
	return nil
}

// save moves the savepoint past the rows that were written. SQLite would stack it on the last.
func (p *pass) save(ctx context.Context) error {
	if !p.unsaved {
		return nil
	}
	if p.saved && p.db.IsSQLite() {
		if _, err := p.s.tx.Run(ctx, "RELEASE towline_rows", nil); err != nil {
			return err
		}
	}
	p.saved, p.unsaved = true, false
	_, err := p.s.tx.Run(ctx, "SAVEPOINT towline_rows", nil)
	return err
}

func (p *pass) keep() { p.unsaved, p.s.wrote = p.unsaved || p.s.wrote, false }

// undo takes back a plan that ended in cause, and returns cause if the transaction can go on.
func (p *pass) undo(ctx context.Context, planned *plan, cause error) error {
	p.unplan(planned, 0)
	if db.Classify(cause) != db.Reject || !p.s.wrote {
		return cause
	}
	p.s.wrote = false
	if _, err := p.s.tx.Run(ctx, "ROLLBACK TO SAVEPOINT towline_rows", nil); err != nil {
		return fmt.Errorf("undo rows after %q: %w", db.Message(cause), err)
	}
	return cause
}
