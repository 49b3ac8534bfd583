package target

import (
	"context"
	"math"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/row"
)

// A review surrounds the plain write for --check, --on-missing and --changes, which all need a row as it is stored:
//
//  1. review_rounds.go divides a batch into rounds that have each key once.
//  2. review_read.go reads and locks a round's stored rows, a slice at a time.
//  3. judge, below, checks each row, and has softdelete.go take the marks off those that return.
//  4. A pass writes the slice.
//  5. changelog.go reads the written rows again, and logs both states.
//
// A plan takes steps 2 and 3 without locks, and so finds what a write will.
type review struct {
	*tableSet
	tx      *db.Tx
	check   *formula.RowCheck // nil without --check
	log     *changeLog        // nil without --changes, and in a plan
	columns []int             // those that it needs of a stored row
	cells   []row.Cell
	// sliceRows is how many rows it reads at once. It shrinks where they are large.
	sliceRows int
}

// reviewed reports whether the job's rows need a review.
func (ts *tableSet) reviewed() bool {
	return ts.spec.Mode.Matches() && (ts.spec.Check != "" || len(ts.target.Marks) > 0 || ts.spec.Changes.Table != "")
}

// review checks that the table suits --check, --on-missing and --changes, and returns its marks.
func (c tableCheck) review(ctx context.Context, target job.Table) ([]job.Mark, error) {
	_, err := formula.CompileCheck(c.spec, target)
	if err == nil && c.spec.Changes.Table != "" {
		_, err = checkLog(ctx, c.db, c.spec, target)
	}
	if err != nil {
		return nil, err
	}
	return c.marks(target.Key)
}

func (ts *tableSet) newReview(ctx context.Context, tx *db.Tx) (r *review, err error) {
	r = &review{tableSet: ts, tx: tx, columns: slices.Clone(ts.target.Key), sliceRows: maxSliceRows}
	if r.check, err = formula.CompileCheck(ts.spec, ts.target); err != nil {
		return nil, err
	}
	if r.check != nil {
		r.columns = append(r.columns, r.check.Columns()...)
	}
	r.columns = append(r.columns, ts.markColumns()...)
	if ts.spec.Changes.Table != "" && !ts.readOnly {
		r.columns = append(r.columns, loggedColumns(ts.target)...)
		r.log, err = ts.openLog(ctx, tx)
	}
	r.columns = distinct(r.columns)
	return r, err
}

// slice is some rows of an input, with what the table holds of them.
type slice struct {
	input
	places []int       // of each in the whole input
	stored []row.Cells // nil for a key that the table lacks
}

// judge returns why records of a slice may not land, by their first rows. It gives a marked row's cells the defaults.
// A row that follows another of its key meets the row that this would leave.
func (r *review) judge(s slice, keys []string) map[int]string {
	refusals := map[int]string{}
	var old row.Cells
	for i := range s.rows {
		if i == 0 || keys[s.places[i]] != keys[s.places[i-1]] {
			old = s.stored[i]
		}
		if s.tables[i] == nil || old == nil && r.spec.Mode == job.Update {
			continue
		}
		reason := r.unmark(s.tables[i], &s.rows[i], old)
		if reason == "" && r.check != nil {
			reason = r.check.Refusal(&s.rows[i], old)
		}
		if reason != "" {
			refusals[s.recordStart(i)] = reason
		} else if i+1 < len(s.rows) && keys[s.places[i+1]] == keys[s.places[i]] {
			old = overlay(old, s.rows[i].Cells)
		}
	}
	return refusals
}

// overlay returns a stored row, which may be nil, with the cells that another names.
func overlay(stored, cells row.Cells) (both row.Cells) {
	old := stored.Split(nil)
	for at, cell := range cells.Split(nil) {
		if cell.State == row.Absent && stored != nil {
			cell = old[at]
		}
		both = both.Append(cell)
	}
	return both
}

// identities returns a text for each row, which is the same for keys that the table holds equal.
func (ts *tableSet) identities(ctx context.Context, tx *db.Tx, rows []row.Row) ([]string, error) {
	ts.inspecting.Do(func() { ts.inspector = NewInspector(ts.db, ts.spec, ts.target) })
	ask := func(ctx context.Context, q job.Question) (job.Answer, error) { return ts.inspector.answer(ctx, tx, q) }
	identities, err := plan.NewIdentities(ctx, ask, ts.target)
	if err != nil {
		return nil, err
	}
	return identities.OfRows(ctx, rows)
}

// preview judges rows that come in key order, and writes nothing. It changes their cells as judge does.
func (ts *tableSet) preview(ctx context.Context, tx *db.Tx, in input) (refusals map[int]string, err error) {
	refusals = map[int]string{}
	if !ts.reviewed() || ts.spec.Check == "" && len(ts.target.Marks) == 0 {
		return refusals, nil
	}
	r, err := ts.newReview(ctx, tx)
	if err != nil {
		return nil, err
	}
	keys, err := r.identities(ctx, tx, in.rows)
	if err != nil {
		return nil, err
	}
	sameKey := func(i int) bool { return keys[i] == keys[i-1] }
	return refusals, r.eachSlice(ctx, in, positions(in.rows), sameKey, func(s slice) error {
		for i, reason := range r.judge(s, keys) {
			refusals[s.places[i]] = reason
		}
		for i, place := range s.places {
			in.rows[place] = s.rows[i]
		}
		return nil
	})
}

// errOutdated says that a row was not as the review had read it: another job or a trigger has added or removed
// its key since.
var errOutdated = &db.Error{Kind: db.Transient, Message: "a key came or went while its batch was written"}

// run runs a pass or, if its rows need a review, gives it the results of that.
func (b *batch) run(ctx context.Context, p *pass) (err error) {
	if !b.reviewed() {
		return p.run(ctx)
	}
	defer p.release()
	p.planner.results, err = b.writeReviewed(ctx, p.s.Tx, p.input)
	return err
}

func (b *batch) writeReviewed(ctx context.Context, tx *db.Tx, in input) (results, error) {
	all := newResults(len(in.rows))
	if len(in.rows) == 0 {
		return all, nil
	}
	r, err := b.newReview(ctx, tx)
	if err != nil {
		return all, err
	}
	keys, err := r.identities(ctx, tx, in.rows)
	if err != nil {
		return all, err
	}
	r.sliceRows >>= 3 * b.outdated // in the end each record is read just before it is written
	for _, round := range r.rounds(in, keys) {
		err := r.eachSlice(ctx, in, round, in.continues, func(s slice) error {
			written, err := r.write(ctx, s, r.judge(s, keys))
			if err == nil && outdated(s, written.fates) {
				b.outdated++
				return errOutdated
			}
			for i, place := range s.places {
				if all.fates[place] = written.fates[i]; written.fates[i] == rejected && !s.rows[i].More {
					all.reasons[place] = written.reasons[i]
				}
			}
			if err == nil {
				err = r.logWritten(ctx, s, written.fates)
			}
			return err
		})
		if err != nil {
			return all, err
		}
	}
	return all, r.log.flush(ctx)
}

// continues reports whether a row belongs to the record of the one before.
func (in *input) continues(i int) bool { return in.rows[i].More }

// write writes a slice, but for the records that are refused.
func (r *review) write(ctx context.Context, s slice, refusals map[int]string) (results, error) {
	h := &hints{allChanged: streak{needed: math.MaxInt}}
	if slices.ContainsFunc(s.stored, func(stored row.Cells) bool { return stored != nil }) {
		h.allNew.needed = math.MaxInt
	}
	p := newPass(r.tableSet, h, r.tx, s.input, true)
	p.planner.screened = refusals
	err := p.run(ctx)
	return p.planner.results, err
}

// outdated reports whether a pass found a key that the review had not, or the reverse.
func outdated(s slice, fates []fate) bool {
	for i, f := range fates {
		isNew := s.stored[i] == nil
		if !s.rows[i].More && (isNew && (f == updated || f == unchanged) || !isNew && f == inserted) {
			return true
		}
	}
	return false
}

// checkNewRows judges the rows of a mode that meets no stored ones, and so needs no review.
func (p *pass) checkNewRows() error {
	if p.set.spec.Mode.Matches() {
		return nil
	}
	check, err := formula.CompileCheck(p.set.spec, p.set.target)
	for i := 0; i < len(p.rows) && check != nil; i++ {
		if reason := check.Refusal(&p.rows[i], nil); reason != "" {
			p.planner.screened[p.recordStart(i)] = reason
		}
	}
	return err
}
