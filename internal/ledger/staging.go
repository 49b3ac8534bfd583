package ledger

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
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
	tables, err := at.leftovers(ctx, at.reader())
	if err != nil {
		return err
	}
	return at.stageAmong(ctx, tables)
}

// stageAmong takes leftovers that were listed before the run is seen to hold its job, so that none
// of them is a later run's.
func (at *place) stageAmong(ctx context.Context, tables []string) error {
	c := at.reader()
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
	if len(claims) == 0 {
		err = at.createStaging(ctx)
	} else if err = at.adopt(ctx, staged); err != nil {
		// A run that this one has just fenced may have got its own rename in since the listing.
		if now, _ := at.leftovers(ctx, c); slices.ContainsFunc(now, func(table string) bool { return !slices.Contains(tables, table) }) {
			return at.stageAmong(ctx, now)
		}
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		err = at.db.Alter(ctx, "DROP TABLE IF EXISTS "+at.quote(tables[i]))
	}
	return err
}

// adopt makes an earlier run's staging table this one's.
func (at *place) adopt(ctx context.Context, staged string) error {
	if staged != "" {
		err := at.db.Alter(ctx, "ALTER TABLE "+at.quote(staged)+" RENAME TO "+at.quote(at.staging()))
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

// fits reports whether a staging table still has the target's columns and indexes. Swapping in one
// that does not would undo someone's ALTER TABLE.
func (at *place) fits(ctx context.Context, c conn, staging string) (bool, error) {
	var shapes [2]struct {
		columns []column.Column
		indexes []string
	}
	for i, table := range []string{at.table.Table, staging} {
		described, err := at.db.DescribeIn(ctx, c.q, at.beside(table))
		if err == nil {
			shapes[i].columns = described.Columns
			shapes[i].indexes, err = at.db.SwappedIndexes(ctx, c.q, at.beside(table))
		}
		if err != nil {
			return false, err
		}
	}
	return reflect.DeepEqual(shapes[0], shapes[1]), nil
}
