package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

var errChangedMeanwhile = errors.New("the table or its ledger changed while the job was starting; " +
	"run the same command again")

// Begin readies the target and the ledger for the run's first batch. Sources that start again
// are first marked as gone and only then cleared, so that a crash leaves no watermark that
// claims a deleted row.
func (l *Ledger) Begin(ctx context.Context, run job.Run, begin job.Begin) error {
	if run.DryRun {
		return nil
	}
	at, err := l.locate(ctx, run)
	if err != nil {
		return err
	}
	if err := db.Retry(ctx, nil, func() error { return at.begin(ctx, begin) }); !errors.Is(err, errBegun) {
		return err
	}
	return nil
}

func (at *runScope) begin(ctx context.Context, begin job.Begin) error {
	var byLine lineTable
	var err error
	if len(begin.Retracted) > 0 && at.clearsRows() {
		if byLine, err = at.rowsByLine(ctx); err != nil {
			return err
		}
	}
	start := func(c conn, r runRow, sources []sourceRow) error {
		if err := at.restate(ctx, c, begin, byLine); err != nil {
			return err
		}
		return at.start(ctx, c, r, begin, sources)
	}
	var uncleared []sourceRow
	var ready bool
	err = at.beginning(ctx, func(c conn, r runRow, sources []sourceRow) (err error) {
		if r.phase == opened {
			if r.pass, err = at.markGone(ctx, c, r, begin, sources); err != nil {
				return err
			}
		}
		uncleared = filter(sources, func(s sourceRow) bool { return s.rowsIn == gone })
		ready = at.mode != job.Replace && !slices.ContainsFunc(uncleared, func(s sourceRow) bool {
			return s.rejected > 0 || at.clearsRows()
		})
		if ready {
			return start(c, r, sources)
		}
		return c.exec(ctx, "UPDATE towline_runs SET phase = ?, pass = ? WHERE run = ?",
			int(clearing), r.pass, at.run.ID)
	})
	if err != nil || ready {
		return err
	}
	if at.clearsRows() {
		if err := at.unmask(uncleared, begin.Sources); err != nil {
			return err
		}
	}
	if err := at.clear(ctx, uncleared); err != nil {
		return err
	}
	return at.beginning(ctx, start)
}

// errBegun ends a Begin that another call has completed.
var errBegun = errors.New("the run has begun")

// mayBegin returns nil while the run may still remove what earlier runs left.
func (r runRow) mayBegin() error {
	if err := r.mayWrite(); err != nil {
		return err
	}
	if r.phase >= loading {
		return errBegun
	}
	return nil
}

// beginning runs f on the run's row and sources, exclusively, if it has yet to begin.
func (at *runScope) beginning(ctx context.Context, f func(conn, runRow, []sourceRow) error) error {
	return at.exclusively(ctx, func(c conn) error {
		r, err := c.lockRun(ctx, at.run.ID)
		if err != nil {
			return err
		}
		if err := r.mayBegin(); err != nil {
			return err
		}
		sources, err := c.sources(ctx, "holder = ? AND opened_path <> 'nowhere'", at.run.ID)
		if err != nil {
			return err
		}
		return f(c, r, sources)
	})
}

// otherMode is the recipe of a source that a mode other than append has started again, until its
// first batch. It equals no run's.
const otherMode = "other"

// markGone marks the sources that start again, in the ledger and in the slice, and returns the
// run's pass.
func (at *runScope) markGone(ctx context.Context, c conn, r runRow, begin job.Begin, sources []sourceRow) (
	string, error,
) {
	st, err := at.assess(ctx, c, sources, r.pass)
	if err != nil {
		return "", err
	}
	if st.emptied {
		if err := at.voidWatermarks(ctx, c, "its table was emptied"); err != nil {
			return "", err
		}
	}
	var again []sourceRow
	var below int64
	for i, s := range sources {
		switch {
		case !begin.Afresh && st.goesOn(s):
			below += s.mark().Records + s.mark().Plan.Records
		case s.watermark != nil || at.clearsRows():
			sources[i].rowsIn = gone
			again = append(again, s)
		}
	}
	if begin.Resumed > below {
		return "", errChangedMeanwhile
	}
	// Another mode leaves the source's rows where they are, and a later append must know it.
	recipe := ""
	if at.mode != job.Append && !st.emptied {
		recipe = otherMode
	}
	if err := c.updateSources(ctx, again, "rows_in = 3, recipe = '"+recipe+"'"); err != nil {
		return "", err
	}
	if st.pass != "" && !begin.Afresh {
		return st.pass, nil
	}
	// A stopped sync or replace of these rows can no longer be resumed once another starts, or once any job
	// reads one of its sources.
	if !st.whole && !slices.ContainsFunc(sources, func(s sourceRow) bool { return s.pass != "" }) {
		return "", nil
	}
	return r.pass, c.dropPass(ctx, at.targetID, at.areaID)
}

// dropPass forgets an area's unfinished pass, if it has one.
func (c conn) dropPass(ctx context.Context, targetID, areaID string) error {
	ids, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE target = ? AND area = ? AND pass <> ''",
		targetID, areaID)
	if err != nil {
		return err
	}
	err = c.inLists(ids, func(list string, args []any) error {
		return c.exec(ctx, "UPDATE towline_sources SET pass = '' WHERE id IN "+list, args...)
	})
	if err != nil {
		return err
	}
	return c.dropBlobs(ctx, areaID)
}

// start forgets the watermarks that are gone, and lets the run commit batches.
func (at *runScope) start(ctx context.Context, c conn, r runRow, begin job.Begin, sources []sourceRow) error {
	again := filter(sources, func(s sourceRow) bool { return s.rowsIn == gone })
	keeping := filter(again, func(s sourceRow) bool { return s.flags&hasKept != 0 })
	err := c.inLists(sourceIDs(keeping), func(list string, args []any) error {
		return c.exec(ctx, "DELETE FROM towline_blobs WHERE owner IN "+list, args...)
	})
	if err != nil {
		return err
	}
	err = c.updateSources(ctx, again, "rows_in = 0, finished = 0, kept = 0, rejected = 0, watermark = NULL")
	if err != nil {
		return err
	}
	err = c.exec(ctx, "UPDATE towline_sources SET job = ?, pass = ?, path = opened_path, "+
		"exceeded = '' WHERE holder = ?", at.run.Job, r.pass, at.run.ID)
	if err != nil {
		return err
	}
	var records, rejects int64
	for _, s := range sources {
		if s.rowsIn != gone && !s.finished {
			records, rejects = records+s.mark().Records+s.mark().Plan.Records, rejects+s.rejected
		}
	}
	if err := at.supersede(ctx, c); err != nil {
		return err
	}
	return c.exec(ctx,
		`UPDATE towline_runs SET phase = ?, pass = ?, recipe = ?, resumed = ?, prior_records = ?, prior_rejects = ?
		WHERE run = ?`, int(loading), r.pass, begin.Recipe, begin.Resumed, records, rejects, at.run.ID)
}

// supersede makes the run the one that stands for its job.
func (at *runScope) supersede(ctx context.Context, c conn) error {
	query := "UPDATE towline_runs SET superseded = 1, expires = " + c.db.Now + " + ? " +
		"WHERE job = ? AND superseded = 0 AND run <> ?"
	return c.exec(ctx, query, keepRuns.Milliseconds(), at.run.Job, at.run.ID)
}

// EarlierRejects counts the rejects of the unfinished runs that a run resumes, once it has begun.
func (l *Ledger) EarlierRejects(ctx context.Context, run job.Run) (int64, error) {
	var r runRow
	err := db.Retry(ctx, nil, func() error {
		s, err := l.store(ctx)
		if err == nil {
			r, err = s.reader().run(ctx, run.ID)
		}
		return err
	})
	return r.priorRejects, err
}
