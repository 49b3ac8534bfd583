package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

// A replace's tables are named for its target and its run. A run that resumes another renames
// the staging table, so the fenced one has nothing left to swap in.
func (at *place) prefix() string  { return "towline_" + at.targetID[:12] + "_" }
func (at *place) staging() string { return at.prefix() + "new_" + at.run.ID }
func (at *place) retired() string { return at.prefix() + "old_" + at.run.ID }

// leftovers lists the tables that replaces of this target have made.
func (at *place) leftovers(ctx context.Context, c conn) ([]string, error) {
	return at.tablesLike(ctx, c, at.prefix(), "")
}

// staged returns the one of tables that has the rows of a pass, or "".
func (at *place) staged(ctx context.Context, c conn, tables []string, pass string) (string, error) {
	for _, table := range tables {
		id, ok := strings.CutPrefix(table, at.prefix()+"new_")
		if !ok {
			continue
		}
		r, err := c.run(ctx, id)
		if errors.Is(err, ErrBehind) || err == nil && r.pass != pass {
			continue
		}
		if err != nil {
			return "", err
		}
		if some, err := at.hasRows(ctx, c, table); some || err != nil {
			return table, err
		}
	}
	return "", nil
}

// stage gives the run its staging table, once the target exists, and drops what others left.
func (at *place) stage(ctx context.Context) error {
	c := at.reader()
	// Listed before the run is seen to hold its job, so none of these is a later run's.
	tables, err := at.leftovers(ctx, c)
	if err != nil {
		return err
	}
	r, err := c.run(ctx, at.run.ID)
	if err == nil {
		err = r.mayWrite()
	}
	if err != nil || r.phase == finishing || slices.Contains(tables, at.staging()) {
		return err
	}
	staged, err := at.staged(ctx, c, tables, r.pass)
	if err != nil {
		return err
	}
	claims, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE holder = ? AND rows_in = 2 LIMIT 1", at.run.ID)
	if err != nil {
		return err
	}
	if len(claims) > 0 {
		err = at.adopt(ctx, staged)
	} else {
		err = at.createStaging(ctx)
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		err = at.alter(ctx, "DROP TABLE IF EXISTS "+at.quote(tables[i]))
	}
	return err
}

// adopt makes an earlier run's staging table this one's.
func (at *place) adopt(ctx context.Context, staged string) error {
	if staged != "" {
		err := at.alter(ctx, "ALTER TABLE "+at.quote(staged)+" RENAME TO "+at.quote(at.staging()))
		if err == nil {
			return nil
		}
		if adopted, _ := at.hasRows(ctx, at.reader(), at.staging()); !adopted {
			return fmt.Errorf("taking over the staging table %s: %w", staged, err)
		}
	}
	adopted, err := at.hasRows(ctx, at.reader(), at.staging())
	if err == nil && !adopted {
		err = errChangedMeanwhile
	}
	return err
}

func (at *place) createStaging(ctx context.Context) error {
	described, err := at.db.Describe(ctx, at.table)
	if err != nil || !described.Exists {
		return err
	}
	if err := target.CreateLike(ctx, at.db, at.beside(at.staging()), at.run.Target.Table); err != nil {
		return fmt.Errorf("--mode replace loads into a new table beside %s: %w", at.run.Target.Table, err)
	}
	return nil
}

// checkSwap refuses a target that would not survive a swap.
func (at *place) checkSwap(ctx context.Context) error {
	described, err := at.db.Describe(ctx, at.table)
	if err != nil || !described.Exists {
		return err
	}
	if described.Triggers {
		return job.Usagef("%s has triggers, which --mode replace would drop with the old table; use --mode sync", at.run.Target.Table)
	}
	referenced, err := at.db.Referenced(ctx, at.table)
	if err == nil && (referenced || len(described.ForeignKeys) > 0) {
		err = job.Usagef("%s has foreign keys to or from it, which --mode replace would break; use --mode sync", at.run.Target.Table)
	}
	return err
}

// replace puts the staged rows in the place of the target's, and finishes the run.
func (at *place) replace(ctx context.Context, r runRow) error {
	if rejected := r.priorRejects + r.position.Counts.Rejected; rejected > 0 && !at.run.Target.MaxRejects.Given {
		return fmt.Errorf("%s was not replaced, because %d of the records were rejected; `streamer rejects %s` lists them; "+
			"fix the source, or run again with --max-rejects %d to do without them", at.run.Target.Table, rejected, at.run.Job, rejected)
	}
	described, err := at.db.Describe(ctx, at.table)
	if err != nil {
		return err
	}
	tables, err := at.leftovers(ctx, at.reader())
	if err != nil {
		return err
	}
	swapped := slices.Contains(tables, at.retired())
	switch {
	case swapped || !described.Exists && len(tables) == 0:
		return at.fenced(ctx, func(c conn, r runRow) error { return at.replaced(ctx, c, r, at.retired()) })
	case !slices.Contains(tables, at.staging()):
		return fmt.Errorf("the staging table %s is gone; run the same command again", at.staging())
	}
	if err := at.checkLoss(ctx); err != nil {
		return err
	}
	if err := at.checkSwap(ctx); err != nil {
		return err
	}
	if at.sqlite {
		return at.fenced(ctx, func(c conn, r runRow) error { return at.copyStaged(ctx, c, r, described) })
	}
	return at.swapStaged(ctx)
}

// checkLoss refuses to publish an empty table, or one that shrank by more than --max-delete.
func (at *place) checkLoss(ctx context.Context) error {
	c, limit := at.reader(), at.run.Target.MaxDelete
	if some, err := at.hasRows(ctx, c, at.staging()); err != nil || some && !limit.Given {
		return err
	}
	before, err := at.count(ctx, c, at.table.Table)
	if err != nil {
		return err
	}
	after, err := at.count(ctx, c, at.staging())
	if err == nil && limit.Exceeded(before-after, before) {
		err = fmt.Errorf("%s was not replaced: it has %d rows and the source gives %d; if the source is complete, run again with --max-delete %d",
			at.run.Target.Table, before, after, before-after)
	}
	return err
}

func (at *place) count(ctx context.Context, c conn, table string) (rows int64, err error) {
	err = c.row(ctx, "SELECT COUNT(*) FROM "+at.quote(table)).Scan(&rows)
	if database.IsMissingTable(err) {
		return 0, nil
	}
	return rows, err
}

// swapStaged is MySQL's swap. RENAME cannot be part of a transaction, so the retired table is
// what shows a repeated call that it has happened.
func (at *place) swapStaged(ctx context.Context) error {
	// Other sources' rows go with the old table. That is recorded first, since a crash may follow the swap.
	err := at.fenced(ctx, func(c conn, _ runRow) error { return at.disown(ctx, c, "its table was replaced") })
	if err != nil {
		return err
	}
	table := at.quote(at.table.Table)
	err = at.alter(ctx, "RENAME TABLE "+table+" TO "+at.quote(at.retired())+", "+at.quote(at.staging())+" TO "+table)
	if err != nil {
		if tables, _ := at.leftovers(ctx, at.reader()); !slices.Contains(tables, at.retired()) {
			return fmt.Errorf("swapping the new rows into %s: %w", at.run.Target.Table, err)
		}
	}
	return at.fenced(ctx, func(c conn, r runRow) error { return at.replaced(ctx, c, r, at.retired()) })
}

// copyStaged is SQLite's swap. Renaming would take the table's views and index names along.
func (at *place) copyStaged(ctx context.Context, c conn, r runRow, described database.Description) error {
	if err := at.disown(ctx, c, "its table was replaced"); err != nil {
		return err
	}
	if err := at.replaced(ctx, c, r, at.table.Table); err != nil {
		return err
	}
	var names []string
	for _, column := range described.Columns {
		if !column.Generated {
			names = append(names, at.db.Quote(column.Name))
		}
	}
	return c.exec(ctx, fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s (%[3]s) SELECT %[3]s FROM %[2]s; DROP TABLE %[2]s",
		at.quote(at.table.Table), at.quote(at.staging()), strings.Join(names, ", ")))
}

// replaced records the run as done, with the rows of old as deleted.
func (at *place) replaced(ctx context.Context, c conn, r runRow, old string) error {
	deleted, err := at.count(ctx, c, old)
	if err != nil {
		return err
	}
	if err := at.addDeleted(ctx, c, r, deleted); err != nil {
		return err
	}
	return at.done(ctx, c, "")
}
