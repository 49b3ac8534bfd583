package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// replace puts the staged rows in the place of the target's, and finishes the run.
func (at *runScope) replace(ctx context.Context) error {
	described, err := at.db.Describe(ctx, at.table)
	if err != nil {
		return err
	}
	tables, err := at.swapped.Leftovers(ctx, at.db)
	if err != nil {
		return err
	}
	if !described.Exists && len(tables) == 0 { // no row came to create a table from
		return at.fenced(ctx, func(c conn, _ runRow) error { return at.done(ctx, c) })
	}
	if refusal := at.maySwap(ctx); refusal != nil {
		// A retired table shows that another call has passed those checks, and swapped.
		if tables, err = at.swapped.Leftovers(ctx, at.db); !slices.Contains(tables, at.swapped.Retired()) {
			return cmp.Or(err, refusal)
		}
	}
	return at.swapped.Swap(ctx, func(last func(*db.Tx) (int64, error)) error {
		return at.fenced(ctx, func(c conn, r runRow) error {
			deleted, err := last(c.q.(*db.Tx))
			if err != nil {
				return err
			}
			return at.replaced(ctx, c, r, deleted)
		})
	})
}

// maySwap says why the staged rows may not be published.
func (at *runScope) maySwap(ctx context.Context) error {
	before, after, err := at.swapped.Sizes(ctx)
	if err != nil {
		return err
	}
	if err := at.run.Target.CheckShrink(before, after); before > 0 && err != nil {
		return &overLimit{error: err, committed: true}
	}
	if err := at.swapped.CheckTarget(ctx); err != nil {
		return err
	}
	return at.fenced(ctx, func(conn, runRow) error { return nil })
}

// replaced records the run as done, and the old rows as deleted, those of other sources included.
func (at *runScope) replaced(ctx context.Context, c conn, r runRow, deleted int64) error {
	if err := at.addCounts(ctx, c, r, job.Counts{Deleted: deleted}); err != nil {
		return err
	}
	if err := at.voidWatermarks(ctx, c, "its table was replaced"); err != nil {
		return err
	}
	return at.done(ctx, c)
}

// staged returns the one of tables that has the rows of a pass, or "".
func (at *runScope) staged(ctx context.Context, c conn, tables []string, pass string) (string, error) {
	for _, table := range tables {
		id, ok := at.swapped.RunOf(table)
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
		if some, err := at.db.HasRows(ctx, c.q, at.table.Beside(table)); some || err != nil {
			return table, err
		}
	}
	return "", nil
}

// stage gives the run its staging table, once the target exists, and drops what others left.
func (at *runScope) stage(ctx context.Context) error {
	tables, err := at.swapped.Leftovers(ctx, at.db)
	if err != nil {
		return err
	}
	return at.stageAmong(ctx, tables)
}

// stageAmong takes leftovers that were listed before the run is seen to hold its job, so that none
// of them is a later run's.
func (at *runScope) stageAmong(ctx context.Context, tables []string) error {
	c := at.reader()
	r, err := c.run(ctx, at.run.ID)
	if err == nil {
		err = r.mayWrite()
	}
	if err != nil || r.phase == finishing || slices.Contains(tables, at.swapped.Staging()) {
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
	if len(claims) == 0 {
		err = at.swapped.Create(ctx)
	} else if adopted, failure := at.swapped.Adopt(ctx, staged); !adopted {
		err = cmp.Or(failure, errChangedMeanwhile)
		// A run that this one has just fenced may have got its own rename in since the listing.
		now, _ := at.swapped.Leftovers(ctx, at.db)
		if slices.ContainsFunc(now, func(table string) bool { return !slices.Contains(tables, table) }) {
			return at.stageAmong(ctx, now)
		}
	}
	if err != nil {
		return err
	}
	return at.swapped.Drop(ctx, tables...)
}
