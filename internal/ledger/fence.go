package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

// errCommitted ends the write of a batch that the ledger already has.
var errCommitted = errors.New("the batch is already committed")

// fence ties one batch's rows to the ledger.
type fence struct {
	session  *Session
	batch    *job.Batch
	position job.Position // what was sealed, or what the ledger had with errCommitted
	rejects  []job.Reject // those that were sealed

	retried  []job.Watermark // of a retry, whose batch then has none
	withheld []job.Reject    // its records that may not be written
}

// Check returns nil if the batch is the next that the run may commit.
func (f *fence) Check(ctx context.Context, tx *db.Tx) error {
	_, err := f.lock(ctx, conn{f.session.at.store, tx})
	return err
}

// Hold returns nil if the table still has the rows of the batches before.
func (f *fence) Hold(ctx context.Context, tx *db.Tx) error {
	at := f.session.at
	return at.checkRows(ctx, conn{at.store, tx}, f.session.table, f.batch.Planned)
}

func (f *fence) lock(ctx context.Context, c conn) (runRow, error) {
	r, err := c.lockRun(ctx, f.session.run.ID)
	switch {
	case err != nil:
		return r, err
	case r.position.Batch >= f.batch.Number:
		f.position = r.position
		return r, errCommitted
	case r.state != job.Running:
		return r, r.mayWrite()
	case r.phase != loading || r.position.Batch < f.batch.Number-1:
		return r, ErrBehind
	}
	f.session.remember(r)
	return r, nil
}

// explain gives the ledger the last word on a write that failed. A replace's staging table goes
// when another run takes over, or when other writers finish this one, and neither is its fault.
func (f *fence) explain(ctx context.Context, failure error) error {
	r, err := f.session.at.reader().run(ctx, f.session.run.ID)
	switch {
	case errors.Is(err, ErrBehind):
		return err
	case err != nil:
		return failure
	case r.position.Batch >= f.batch.Number:
		f.position = r.position
		return errCommitted
	}
	return cmp.Or(r.mayWrite(), failure)
}

// Seal moves the run on by one batch, and stores all that goes with it.
func (f *fence) Seal(ctx context.Context, tx *db.Tx, outcome target.Outcome) error {
	at, batch := f.session.at, f.batch
	c := conn{at.store, tx}
	outcome, err := f.saveStale(ctx, c, outcome)
	if err != nil {
		return err
	}
	rejects := slices.Concat(batch.Rejects, f.withheld, outcome.Rejects)
	if len(rejects) > len(batch.Rejects) && batch.FillTexts != nil {
		if err := batch.FillTexts(ctx, rejects[len(batch.Rejects):]); err != nil {
			return err
		}
	}
	moved := f.moved(outcome, rejects)
	counts := batch.Counts.Plus(outcome.Counts)
	counts.Rejected = int64(len(rejects))
	r, err := f.swap(ctx, c, moved, counts)
	if err != nil {
		return err
	}
	if err := f.removeRetried(ctx, c, f.rowsIn(outcome)); err != nil {
		return err
	}
	if f.retried == nil && (len(rejects) > 0 || at.run.Target.MaxRejects.Percent) {
		ended := slices.ContainsFunc(moved, func(s sourceRow) bool { return s.id == r.lastSource && s.mark().Done })
		if err := at.checkRejects(r, batch.Planned, ended, rejects); err != nil {
			return err
		}
	}
	if err := at.saveRejects(ctx, c, r.position.Counts.Rejected-int64(len(rejects)), rejects); err != nil {
		return err
	}
	for _, s := range moved {
		if len(s.mark().Kept) == 0 {
			continue
		}
		if err := at.replaceBlob(ctx, c, s.id, s.mark().Kept); err != nil {
			return err
		}
	}
	if err := f.countUnmoved(ctx, c, rejects); err != nil {
		return err
	}
	if at.mode == job.Sync && batch.Planned == 0 {
		if err := at.saveSeen(ctx, c, f.session.table, batch, rejects); err != nil {
			return err
		}
	}
	f.position, f.rejects = r.position, rejects
	f.session.remember(r)
	return nil
}

// swap moves the run and its sources on, if the batch is its next and it may write. It returns the
// run's row as it then is.
func (f *fence) swap(ctx context.Context, c conn, moved []sourceRow, counts job.Counts) (runRow, error) {
	if guess := f.session.recall(); guess.phase == loading && guess.position.Batch == f.batch.Number-1 {
		if r, swapped, err := f.swapFrom(ctx, c, guess, moved, counts); swapped || err != nil {
			return r, err
		}
	}
	r, err := f.lock(ctx, c)
	if err != nil {
		return r, err
	}
	r, swapped, err := f.swapFrom(ctx, c, r, moved, counts)
	if err == nil && !swapped {
		err = errors.New("the ledger was edited while the job ran; run the same command again")
	}
	return r, err
}

// swapFrom is the compare-and-swap. Batches wait in line for this statement and the COMMIT, so where the
// database allows it also stores the watermark when there is only one.
func (f *fence) swapFrom(ctx context.Context, c conn, r runRow, moved []sourceRow, counts job.Counts) (
	runRow, bool, error,
) {
	rows, err := watermarkRows(moved, r.recipe)
	if err != nil {
		return r, false, err
	}
	before := r.position
	r.position = job.Position{Batch: f.batch.Number, Counts: before.Counts.Plus(counts)}
	set := "batch = ?, counts = ?, updated = " + c.db.Now
	values := []any{r.position.Batch, EncodeCounts(r.position.Counts)}
	where := " WHERE run = ? AND state = 'running' AND phase = ? AND batch = ? AND counts = ?"
	expected := []any{f.session.run.ID, int(loading), before.Batch, EncodeCounts(before.Counts)}
	if len(rows) == 1 && c.db.MultiTableUpdate {
		set += ", towline_sources." + newValue.ReplaceAllString(moveSource, "?")
		changed, err := c.change(ctx, "UPDATE towline_runs, towline_sources SET "+set+where+" AND id = ?",
			slices.Concat(values, rows[0][1:], expected, rows[0][:1])...)
		return r, changed > 0, err
	}
	changed, err := c.change(ctx, "UPDATE towline_runs SET "+set+where, slices.Concat(values, expected)...)
	if err != nil || changed == 0 {
		return r, false, err
	}
	return r, true, c.insert(ctx, "INSERT INTO towline_sources (id, recipe, watermark, kept, rejected, rows_in)", rows,
		c.onDuplicate("id", moveSource))
}

// moveSource is what a batch does to a source's row. Its new values are those of watermarkRows
// after the id, in order.
const moveSource = `recipe = new(recipe), watermark = new(watermark), kept = towline_sources.kept | new(kept),
	finished = 0, rejected = towline_sources.rejected + new(rejected),
	rows_in = COALESCE(NULLIF(new(rows_in), 0), towline_sources.rows_in)`

func watermarkRows(moved []sourceRow, recipe string) ([][]any, error) {
	rows := make([][]any, len(moved))
	for i, s := range moved {
		if len(s.mark().Kept) > 0 {
			s.flags |= hasKept
		}
		watermark, err := encodeWatermark(s.mark())
		if err != nil {
			return nil, err
		}
		rows[i] = []any{s.id, recipe, watermark, int(s.flags), s.rejected, int(s.rowsIn)}
	}
	return rows, nil
}

// countUnmoved counts the rejects of the sources that have no watermark in a plan's batch.
func (f *fence) countUnmoved(ctx context.Context, c conn, rejects []job.Reject) error {
	rejected := rejectsBySource(rejects)
	for _, w := range f.batch.Watermarks {
		delete(rejected, w.Source)
	}
	for source, n := range rejected {
		id := f.session.at.sourceID(source)
		if err := c.exec(ctx, "UPDATE towline_sources SET rejected = rejected + ? WHERE id = ?", n, id); err != nil {
			return err
		}
	}
	return nil
}

func rejectsBySource(rejects []job.Reject) map[string]int64 {
	rejected := map[string]int64{}
	for _, reject := range rejects {
		rejected[reject.Source]++
	}
	return rejected
}

// moved returns what the batch did to each of its sources.
func (f *fence) moved(outcome target.Outcome, rejects []job.Reject) []sourceRow {
	at := f.session.at
	rejected := rejectsBySource(rejects)
	moved := make([]sourceRow, len(f.batch.Watermarks))
	for i, w := range f.batch.Watermarks {
		w.Redone = job.Redone{}
		moved[i] = sourceRow{
			id: at.sourceID(w.Source), name: w.Source, watermark: &w,
			rowsIn: f.rowsIn(outcome), flags: f.flags(), rejected: rejected[w.Source],
		}
	}
	return moved
}

// rowsIn says where the batch's rows are.
func (f *fence) rowsIn(outcome target.Outcome) rowsIn {
	switch {
	case outcome.Written+outcome.Unchanged+f.batch.Counts.Unchanged == 0:
		return noRows
	case f.session.at.mode == job.Replace:
		return inStaging
	}
	return inTarget
}

// flags returns what a retry must know of the batch's records.
func (f *fence) flags() (flags sourceFlags) {
	if f.batch.Rekeyed {
		flags |= wasRekeyed
	}
	if f.batch.Counts.Filtered > 0 {
		flags |= wasFiltered
	}
	return flags
}
