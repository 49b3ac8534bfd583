package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// No database tells an ordinary account that a table was truncated, or that its name now stands for
// another. So a run counts rows: its table is emptied if it has less than a tenth of those that the
// run has put or found there. That outlasts an application which deletes some rows, and sees through
// one which has put a few into the new table.
const (
	leastShare = 10
	// enoughRows ends each count, so that it takes the same time in any table.
	enoughRows = 1000
)

// emptiedError says that the target lost its rows while a run was using them.
type emptiedError struct {
	table string
	left  int64
}

func (e *emptiedError) Error() string {
	return fmt.Sprintf("%s was emptied, dropped or swapped for another table while the job ran (%d rows are left); "+
		"run the same command again to start afresh", e.table, e.left)
}

// watchesRows reports whether the run's rows go straight into one table.
func (at *runScope) watchesRows() bool {
	return !at.run.Target.Discard && !at.run.Target.Sharded() && at.mode != job.Replace
}

// countUpTo is a query for the number of the target's rows, up to a limit.
func (at *runScope) countUpTo(limit int) string {
	return fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %d) few", at.db.SQL(at.table), limit)
}

// rowsAtOpen returns a table's job.Table.Rows.
func (at *runScope) rowsAtOpen(ctx context.Context, table job.Table) (rows int64, err error) {
	if table.Exists && at.watchesRows() {
		err = at.reader().row(ctx, at.countUpTo(leastShare*enoughRows)).Scan(&rows)
	}
	return rows, err
}

// checkRows returns an emptiedError if the table has lost the run's rows. planned is the number of
// records that were compared with it and are not yet committed.
//
// A transaction that starts with this keeps TRUNCATE and RENAME waiting until it ends, and so no
// batch can fill an emptied table unnoticed. The run's counts are read in the same statement, since
// an earlier batch may commit while it waits for the table.
func (at *runScope) checkRows(ctx context.Context, c conn, table job.Table, planned int64) error {
	if !table.Exists || !at.watchesRows() {
		return nil
	}
	var text string
	var resumed, left int64
	query := "SELECT counts, resumed, (" + at.countUpTo(enoughRows) + ") FROM towline_runs WHERE run = ?"
	err := c.row(ctx, query, at.run.ID).Scan(&text, &resumed, &left)
	if db.IsMissingTable(err) {
		return &emptiedError{table: table.Label}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", table.Label, err)
	}
	counts, err := DecodeCounts(text)
	// Each figure may be too high: the first counts other jobs' rows, which they may delete, and the second may count
	// a row many times.
	expected := min(table.Rows+counts.New-counts.Deleted, resumed+counts.Written+counts.Unchanged+planned)
	if err == nil && left < enoughRows && left*leastShare < expected {
		err = &emptiedError{table: table.Label, left: left}
	}
	return err
}

// noteEmptied returns a run's failure. If that is an emptiedError, it first ends the run and voids the
// table's watermarks, since the next run may find the table with rows again.
func (at *runScope) noteEmptied(ctx context.Context, failure error) error {
	emptied, is := errors.AsType[*emptiedError](failure)
	if !is {
		return failure
	}
	return errors.Join(failure, at.exclusively(ctx, func(c conn) error {
		r, err := c.lockRun(ctx, at.run.ID)
		if err != nil || r.state != job.Running {
			return err
		}
		if err := at.voidWatermarks(ctx, c, "its table was emptied"); err != nil {
			return err
		}
		return at.end(ctx, c, job.Failed, emptied.Error(), report{})
	}))
}

// voidWatermarks records that the target has lost every row, so that no watermark goes on claiming one.
// Other runs that count on those rows are fenced.
func (at *runScope) voidWatermarks(ctx context.Context, c conn, why string) error {
	holders, err := c.texts(ctx, `SELECT run FROM towline_runs WHERE target = ? AND state = 'running' AND run <> ?
		AND run IN (SELECT holder FROM towline_sources WHERE target = ? AND rows_in = 1)`,
		at.targetID, at.run.ID, at.targetID)
	if err != nil {
		return err
	}
	var misled []string
	for _, holder := range holders {
		knows, err := c.startsFromEmpty(ctx, holder)
		if err != nil {
			return err
		}
		if !knows {
			misled = append(misled, holder)
		}
	}
	if err := c.fence(ctx, misled, why+"; run the same command again"); err != nil {
		return err
	}
	return c.exec(ctx, "UPDATE towline_sources SET rows_in = 3, recipe = '' WHERE target = ? AND rows_in = 1",
		at.targetID)
}

// startsFromEmpty reports whether a run found its table emptied when it opened, and has yet to begin.
func (c conn) startsFromEmpty(ctx context.Context, run string) (bool, error) {
	r, err := c.run(ctx, run)
	if err != nil || r.phase != opened {
		return false, err
	}
	stored, err := c.report(ctx, run)
	return stored.Emptied, err
}
