package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// checkSwap refuses a target that would not survive a swap.
func (at *place) checkSwap(ctx context.Context) error {
	described, err := at.db.Describe(ctx, at.table)
	if err != nil || !described.Exists {
		return err
	}
	if described.Triggers {
		return job.Usagef("%s has triggers, which --mode replace would drop with the old table; use --mode sync", at.run.Target.Table)
	}
	if described.Versioned {
		return job.Usagef("%s keeps the history of its rows, which --mode replace would drop with the old table; use --mode sync", at.run.Target.Table)
	}
	if described.Blind {
		return job.Usagef("--mode replace needs the TRIGGER privilege on %s, to see that %s has no triggers that it would drop; "+
			"ask for it with GRANT, or use --mode sync", at.db.Qualified(at.table).Schema, at.run.Target.Table)
	}
	referenced, err := at.db.Referenced(ctx, at.table)
	if err == nil && (referenced || described.ForeignKeys) {
		err = job.Usagef("%s has foreign keys to or from it, which --mode replace would break; use --mode sync", at.run.Target.Table)
	}
	return err
}

// replace puts the staged rows in the place of the target's, and finishes the run.
func (at *place) replace(ctx context.Context) error {
	described, err := at.db.Describe(ctx, at.table)
	if err != nil {
		return err
	}
	tables, err := at.leftovers(ctx, at.reader())
	switch {
	case err != nil:
		return err
	case !described.Exists && len(tables) == 0: // no row came to create a table from
		return at.fenced(ctx, func(c conn, _ runRow) error { return at.done(ctx, c) })
	}
	return at.swapStaged(ctx)
}

// checkStaged says why the staged rows may not be published.
func (at *place) checkStaged(ctx context.Context) error {
	if fits, err := at.fits(ctx, at.reader(), at.staging()); err != nil || !fits {
		return cmp.Or(err, fmt.Errorf("%s or its staging table was altered or dropped while the new rows were loading; "+
			"run the same command again", at.run.Target.Table))
	}
	if err := at.checkLoss(ctx); err != nil {
		return err
	}
	return at.checkSwap(ctx)
}

// checkLoss refuses to publish a table that shrank by more than --max-delete.
func (at *place) checkLoss(ctx context.Context) error {
	before, err := at.count(ctx, at.table.Table)
	if err != nil || before == 0 {
		return err
	}
	after, err := at.count(ctx, at.staging())
	if err != nil {
		return err
	}
	if err := at.run.Target.CheckShrink(before, after); err != nil {
		return &overLimit{error: err, committed: true}
	}
	return nil
}

func (at *place) count(ctx context.Context, table string) (rows int64, err error) {
	err = at.reader().row(ctx, "SELECT COUNT(*) FROM "+at.quote(table)).Scan(&rows)
	if db.IsMissingTable(err) {
		return 0, nil
	}
	return rows, err
}

// swapStaged checks the staged rows and swaps them in. A retired table shows that an earlier call has done both.
func (at *place) swapStaged(ctx context.Context) error {
	err := at.checkStaged(ctx)
	if err == nil {
		err = at.fenced(ctx, func(conn, runRow) error { return nil })
	}
	if err != nil {
		tables, listing := at.leftovers(ctx, at.reader())
		if !slices.Contains(tables, at.retired()) {
			return cmp.Or(listing, err)
		}
	}
	swap := db.Swap{Table: at.table, Staged: at.beside(at.staging()), Retired: at.beside(at.retired())}
	return at.db.Swap(ctx, swap, func(last func(*db.Tx) (int64, error)) error {
		return at.fenced(ctx, func(c conn, r runRow) error {
			deleted, err := last(c.q.(*db.Tx))
			if err != nil {
				return err
			}
			return at.replaced(ctx, c, r, deleted)
		})
	})
}

// replaced records the run as done, and the old rows as deleted, those of other sources included.
func (at *place) replaced(ctx context.Context, c conn, r runRow, deleted int64) error {
	if err := at.addCounts(ctx, c, r, job.Counts{Deleted: deleted}); err != nil {
		return err
	}
	if err := at.disown(ctx, c, "its table was replaced"); err != nil {
		return err
	}
	return at.done(ctx, c)
}
