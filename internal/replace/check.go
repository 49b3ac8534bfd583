package replace

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// CheckTarget refuses a target that would not survive a swap.
func (t Tables) CheckTarget(ctx context.Context) error {
	described, err := t.db.Describe(ctx, t.target)
	switch {
	case err != nil || !described.Exists:
		return err
	case described.Triggers:
		return job.Usagef("%s has triggers, and --mode replace loads a table that has none; use --mode sync", t.label)
	case described.Versioned:
		return job.Usagef("%s keeps the history of its rows, which --mode replace would drop with the old table; "+
			"use --mode sync", t.label)
	case described.Blind:
		return job.Usagef("--mode replace needs the TRIGGER privilege on %s, to see that %s has no triggers that it "+
			"would drop; ask for it with GRANT, or use --mode sync", t.db.Qualified(t.target).Schema, t.label)
	}
	referrers, err := t.db.Referrers(ctx, t.db, t.target)
	linked := len(described.References)+len(referrers) > 0
	if hiding, hides := t.db.Dialect.(db.Hiding); hides && !linked && err == nil {
		linked, err = hiding.InForeignKey(ctx, t.target)
	}
	if linked {
		return job.Usagef("%s has foreign keys to or from it, which --mode replace would break; use --mode sync",
			t.label)
	}
	return err
}

// Fits reports whether a staging table still has the target's columns and indexes. Swapping in one
// that does not would undo someone's ALTER TABLE.
func (t Tables) Fits(ctx context.Context, q db.Querier, staging string) (bool, error) {
	var shapes [2]struct {
		columns []column.Column
		indexes []string
	}
	for i, name := range []db.Name{t.target, t.target.Beside(staging)} {
		described, err := t.db.DescribeIn(ctx, q, name)
		if err == nil {
			shapes[i].columns = described.Columns
			shapes[i].indexes, err = t.db.SwappedIndexes(ctx, q, name)
		}
		if err != nil {
			return false, err
		}
	}
	return reflect.DeepEqual(shapes[0], shapes[1]), nil
}

// Sizes checks that the staging table fits, and counts the rows that the target has before and after the swap.
// It does not count after where there are none before.
func (t Tables) Sizes(ctx context.Context) (before, after int64, err error) {
	if fits, err := t.Fits(ctx, t.db, t.Staging()); err != nil || !fits {
		return 0, 0, cmp.Or(err, fmt.Errorf("%s or its staging table was altered or dropped while the new rows were "+
			"loading; run the same command again", t.label))
	}
	if before, err = t.count(ctx, t.target.Table); err == nil && before > 0 {
		after, err = t.count(ctx, t.Staging())
	}
	return before, after, err
}

func (t Tables) count(ctx context.Context, table string) (rows int64, err error) {
	err = t.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+t.sql(table)).Scan(&rows)
	if db.IsMissingTable(err) {
		return 0, nil
	}
	return rows, err
}
