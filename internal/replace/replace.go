// Package replace owns the tables of --mode replace: the staging table that a run fills, and its swap with the
// target. The ledger decides which run may use them. It may import column, db, job and target.
package replace

import (
	"context"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/target"
)

// Tables names the tables of one run. A run that resumes another renames the staging table, so the
// fenced one has nothing left to swap in.
type Tables struct {
	db     *db.DB
	target db.Name
	label  string // the target as the user wrote it
	prefix string // of every table that a replace of the target makes
	run    string
}

// New returns the tables of a run. targetID is hex digits that stand for the target.
func New(database *db.DB, name db.Name, label, targetID, run string) Tables {
	return Tables{db: database, target: name, label: label, prefix: "towline_" + targetID[:12] + "_", run: run}
}

// Staging returns the name of the run's staging table, which is in the target's schema.
func (t Tables) Staging() string { return t.prefix + "new_" + t.run }

// Retired returns the name that the old table may get in the swap.
func (t Tables) Retired() string { return t.prefix + "old_" + t.run }

// RunOf returns the run whose staging table has a name, if any has.
func (t Tables) RunOf(table string) (string, bool) { return strings.CutPrefix(table, t.prefix+"new_") }

// Leftovers lists the tables that any replace of the target has made.
func (t Tables) Leftovers(ctx context.Context, q db.Querier) ([]string, error) {
	return t.db.TablesAround(ctx, q, t.target, t.prefix, "")
}

// Create makes the staging table, if the target exists.
func (t Tables) Create(ctx context.Context) error {
	described, err := t.db.Describe(ctx, t.target)
	if err != nil || !described.Exists {
		return err
	}
	if err := target.CreateLike(ctx, t.db, t.target.Beside(t.Staging()), t.label); err != nil {
		return fmt.Errorf("--mode replace loads into a new table beside %s: %w", t.label, err)
	}
	return t.restrict(ctx)
}

func (t Tables) restrict(ctx context.Context) error {
	if restricter, ok := t.db.Dialect.(db.Restricter); ok {
		return restricter.Restrict(ctx, t.target.Beside(t.Staging()), t.target)
	}
	return nil
}

// Adopt makes an earlier run's staging table this one's, unless its name is empty. It reports whether the run then
// has staged rows, which a repeated call may have seen to.
func (t Tables) Adopt(ctx context.Context, staged string) (bool, error) {
	var failure error
	if staged != "" {
		failure = t.db.Alter(ctx, "ALTER TABLE "+t.sql(staged)+" RENAME TO "+t.sql(t.Staging()))
	}
	adopted, err := t.db.HasRows(ctx, t.db, t.target.Beside(t.Staging()))
	if failure != nil && !adopted {
		return false, fmt.Errorf("taking over the staging table %s: %w", staged, failure)
	}
	if adopted && err == nil { // partitions or grants may have changed
		err = t.restrict(ctx)
	}
	return adopted && err == nil, err
}

// Drop drops those of some tables that exist.
func (t Tables) Drop(ctx context.Context, tables ...string) (err error) {
	for i := 0; i < len(tables) && err == nil; i++ {
		err = t.db.Alter(ctx, "DROP TABLE IF EXISTS "+t.sql(tables[i]))
	}
	return err
}

// Swap gives the target the staged rows, as db.Schema's does.
func (t Tables) Swap(ctx context.Context, commit func(last func(*db.Tx) (oldRows int64, err error)) error) error {
	names := db.Swap{Table: t.target, Staged: t.target.Beside(t.Staging()), Retired: t.target.Beside(t.Retired())}
	return t.db.Swap(ctx, names, commit)
}

func (t Tables) sql(table string) string { return t.db.SQL(t.target.Beside(table)) }
