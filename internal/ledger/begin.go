package ledger

import (
	"context"
	"errors"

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
	if started, err := at.tryStart(ctx, begin, byLine, false); started || err != nil {
		return err
	}
	if err := at.clear(ctx, begin.Sources); err != nil {
		return err
	}
	_, err = at.tryStart(ctx, begin, byLine, true)
	return err
}

// These select the sources of the run that is their argument, and those of them that start again.
const (
	held     = "holder = ? AND opened_path <> 'nowhere'"
	heldGone = held + " AND rows_in = 3"
)

// tryStart lets the run commit batches, unless something has yet to be cleared.
func (at *runScope) tryStart(ctx context.Context, begin job.Begin, byLine lineTable, cleared bool) (
	started bool, err error,
) {
	err = at.exclusively(ctx, func(c conn) error {
		r, err := c.lockRun(ctx, at.run.ID)
		if err == nil {
			err = r.mayBegin()
		}
		if err == nil && r.phase == opened {
			r.pass, err = at.markGone(ctx, c, r, begin)
		}
		if err != nil {
			return err
		}
		var below int64
		uncleared := at.mode == job.Replace
		err = c.eachSource(ctx, func(s sourceRow) {
			if s.rowsIn == gone {
				uncleared = uncleared || s.rejected > 0 || at.clearsRows()
				return
			}
			records := s.mark().Records + s.mark().Plan.Records
			if below += records; !s.finished {
				r.priorRecords, r.priorRejects = r.priorRecords+records, r.priorRejects+s.rejected
			}
		}, held, at.run.ID)
		if err != nil {
			return err
		}
		if begin.Resumed > below {
			return errChangedMeanwhile
		}
		if started = cleared || !uncleared; !started {
			return c.exec(ctx, "UPDATE towline_runs SET phase = ?, pass = ? WHERE run = ?",
				int(clearing), r.pass, at.run.ID)
		}
		if err := at.restate(ctx, c, begin, byLine); err != nil {
			return err
		}
		return at.start(ctx, c, r, begin)
	})
	return started, err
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

// otherMode is the recipe of a source that a mode other than append has started again, until its
// first batch. It equals no run's.
const otherMode = "other"

// markGone marks the sources that start again, and returns the run's pass.
func (at *runScope) markGone(ctx context.Context, c conn, r runRow, begin job.Begin) (string, error) {
	st, err := at.assess(ctx, c, r.pass, func(visit func(sourceRow)) error {
		return c.eachSource(ctx, visit, held, at.run.ID)
	})
	if err != nil {
		return "", err
	}
	if st.emptied {
		if err := at.voidWatermarks(ctx, c, "its table was emptied"); err != nil {
			return "", err
		}
	}
	if st.pass != "" && !begin.Afresh {
		return st.pass, nil
	}
	again := held
	if !begin.Afresh && !st.whole {
		again += " AND rows_in > 1" // the others go on
	}
	if !at.clearsRows() {
		again += " AND watermark IS NOT NULL"
	}
	// Another mode leaves the source's rows where they are, and a later append must know it.
	recipe := ""
	if at.mode != job.Append && !st.emptied {
		recipe = otherMode
	}
	err = c.exec(ctx, "UPDATE towline_sources SET rows_in = 3, recipe = ? WHERE "+again, recipe, at.run.ID)
	if err != nil {
		return "", err
	}
	// A stopped sync or replace of these rows can no longer be resumed once another starts, or once any job
	// reads one of its sources.
	passing, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE "+held+" AND pass <> '' LIMIT 1", at.run.ID)
	if err != nil || !st.whole && len(passing) == 0 {
		return "", err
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
func (at *runScope) start(ctx context.Context, c conn, r runRow, begin job.Begin) error {
	keeping, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE "+heldGone+" AND (kept & ?) <> 0",
		at.run.ID, int(hasKept))
	for i := 0; i < len(keeping) && err == nil; i++ {
		err = c.dropBlobs(ctx, keeping[i])
	}
	if err != nil {
		return err
	}
	err = c.exec(ctx, "UPDATE towline_sources SET rows_in = 0, finished = 0, kept = 0, rejected = 0, "+
		"watermark = NULL WHERE "+heldGone, at.run.ID)
	if err != nil {
		return err
	}
	err = c.exec(ctx, "UPDATE towline_sources SET job = ?, pass = ?, path = opened_path, "+
		"exceeded = '' WHERE holder = ?", at.run.Job, r.pass, at.run.ID)
	if err != nil {
		return err
	}
	if err := at.supersede(ctx, c); err != nil {
		return err
	}
	return c.exec(ctx,
		`UPDATE towline_runs SET phase = ?, pass = ?, recipe = ?, resumed = ?, prior_records = ?, prior_rejects = ?
		WHERE run = ?`, int(loading), r.pass, begin.Recipe, begin.Resumed, r.priorRecords, r.priorRejects, at.run.ID)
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
