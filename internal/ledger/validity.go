package ledger

import (
	"context"
	"strings"

	"github.com/towline/towline/internal/job"
)

// validity says which watermarks still tell the truth. Open and Begin both judge by it.
type validity struct {
	whole       bool
	pass        string // the unfinished pass that the run can go on with, if there is one
	stagingLost bool   // that pass had rows, and its staging table has none
	emptied     bool   // some source has rows in the target, and the target has none
}

// assess judges the run's sources, which each visits. Only a run that would start a pass needs them.
func (at *runScope) assess(ctx context.Context, c conn, newPass string, each func(func(sourceRow)) error) (
	validity, error,
) {
	st := validity{whole: at.whole()}
	if at.run.Target.Discard {
		return st, nil
	}
	// The claim is read before the table: rows committed in between cannot look like a loss.
	claims, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE target = ? AND rows_in = 1 LIMIT 1", at.targetID)
	if absent(err) {
		return st, nil
	}
	if err == nil && len(claims) > 0 {
		st.emptied, err = at.targetEmpty(ctx, c)
	}
	if err != nil || newPass == "" {
		return st, err
	}
	pass, first, inPass, staging := "", true, true, false
	err = each(func(s sourceRow) {
		if first {
			pass, first = s.pass, false
		}
		inPass = inPass && s.pass == pass && s.rowsIn != gone && !st.lost(s)
		staging = staging || s.rowsIn == inStaging
	})
	if err != nil || !inPass || !strings.HasPrefix(pass, newPass[:passPrefix]) {
		return st, err
	}
	if staging {
		tables, err := at.swapped.Leftovers(ctx, c.q)
		if err != nil {
			return st, err
		}
		staged, err := at.staged(ctx, c, tables, pass)
		if st.stagingLost = staged == ""; st.stagingLost || err != nil {
			return st, err
		}
		if fits, err := at.swapped.Fits(ctx, c.q, staged); err != nil || !fits {
			return st, err
		}
	}
	st.pass = pass
	return st, nil
}

// lost reports whether a source's rows were in a table that is now gone or empty.
func (st validity) lost(s sourceRow) bool {
	return s.rowsIn == inTarget && st.emptied || s.rowsIn == inStaging && st.stagingLost
}

// goesOn reports whether the run can go on from a source's watermark.
func (st validity) goesOn(s sourceRow) bool {
	if st.whole {
		return st.pass != ""
	}
	return s.rowsIn == noRows || s.rowsIn == inTarget && !st.emptied
}

// targetEmpty reports whether the target, or each of its shards, is gone or empty.
func (at *runScope) targetEmpty(ctx context.Context, c conn) (bool, error) {
	tables := []string{at.table.Table}
	if at.run.Target.Sharded() {
		texts, _, err := job.SplitFields(at.table.Table)
		if err == nil {
			tables, err = at.db.TablesAround(ctx, c.q, at.table, texts...)
		}
		if err != nil {
			return false, err
		}
	}
	for _, table := range tables {
		if some, err := at.db.HasRows(ctx, c.q, at.table.Beside(table)); some || err != nil {
			return false, err
		}
	}
	return true, nil
}
