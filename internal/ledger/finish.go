package ledger

import (
	"cmp"
	"context"
	"errors"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Finish ends a run whose last batch is committed: it does a replace's swap, and
// records the run as done. After an error the run is still running, and is for Stop to end.
func (l *Ledger) Finish(ctx context.Context, run job.Run, finish job.Finish) (job.Finished, error) {
	if run.DryRun {
		return job.Finished{}, nil
	}
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Finished{}, err
	}
	at.ending = finish
	var finished job.Finished
	err = db.Retry(ctx, nil, func() error {
		failure := at.noteEmptied(ctx, at.noteExceeded(ctx, at.finish(ctx)))
		// The ledger has the last word: another call may have finished the run, or another run taken
		// over, and so failed this one.
		r, err := at.reader().run(ctx, run.ID)
		if err != nil {
			return err
		}
		if r.state != job.Done {
			return cmp.Or(r.mayWrite(), failure, ErrBehind)
		}
		finished = r.finished()
		return nil
	})
	if err != nil {
		return job.Finished{}, err
	}
	if err := at.tidy(ctx); err != nil {
		finished.Notes = append(finished.Notes, "the ledger could not remove what it no longer needs: "+err.Error())
	}
	return finished, nil
}

func (at *runScope) finish(ctx context.Context) error {
	err := at.afterLastBatch(ctx, at.ending.Last, func(c conn, r runRow) error {
		if err := at.checkRows(ctx, c, at.ending.Table, 0); err != nil {
			return err
		}
		if err := at.checkRejects(r, 0, true, nil); err != nil {
			return err
		}
		if at.mode == job.Replace {
			return c.exec(ctx, "UPDATE towline_runs SET phase = ? WHERE run = ?", int(finishing), at.run.ID)
		}
		if skipped := at.ending.SkippedDeletes; skipped > 0 {
			if err := at.addCounts(ctx, c, r, job.Counts{SkippedDeletes: skipped}); err != nil {
				return err
			}
		}
		if err := at.done(ctx, c); err != nil || at.mode != job.Sync {
			return err
		}
		return c.dropBlobs(ctx, at.areaID)
	})
	if err != nil || at.mode != job.Replace {
		return err
	}
	return at.replace(ctx)
}

// done records that the run finished. Its row must be locked.
func (at *runScope) done(ctx context.Context, c conn) error {
	if _, err := at.carry(ctx, c); err != nil {
		return err
	}
	if err := at.end(ctx, c, job.Done, "", report{Notes: at.ending.Notes}); err != nil {
		return err
	}
	if err := at.saveMark(ctx, c, at.ending.Mark); err != nil {
		return err
	}
	if err := at.saveShape(ctx, c, at.ending.Shape); err != nil {
		return err
	}
	return c.exec(ctx,
		`UPDATE towline_sources SET finished = 1, pass = '', rows_in = CASE rows_in WHEN 2 THEN 1 ELSE rows_in END
		WHERE holder = ?`, at.run.ID)
}

func (at *runScope) end(ctx context.Context, c conn, state job.State, remark string, r report) error {
	if err := at.addToReport(ctx, c, r); err != nil {
		return err
	}
	now := c.db.Now
	query := "UPDATE towline_runs SET state = ?, remark = ?, updated = " + now + ", expires = " + now + " + ? " +
		"WHERE run = ?"
	return c.exec(ctx, query, string(state), Clip(remark), keepJobs.Milliseconds(), at.run.ID)
}

// addCounts counts what happens after the last batch. The run's row must be locked.
func (at *runScope) addCounts(ctx context.Context, c conn, r runRow, counts job.Counts) error {
	return c.exec(ctx, "UPDATE towline_runs SET counts = ?, updated = "+c.db.Now+" WHERE run = ?",
		EncodeCounts(r.position.Counts.Plus(counts)), at.run.ID)
}

// Stop ends a run, so that its counts are final. A run that has ended already stays as it is.
func (l *Ledger) Stop(ctx context.Context, run job.Run, stop job.Stop) (job.Finished, error) {
	if run.DryRun {
		return job.Finished{}, nil
	}
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Finished{}, err
	}
	state := stop.State
	if state != job.Interrupted && state != job.Limited {
		state = job.Failed
	}
	var r runRow
	err = at.exclusively(ctx, func(c conn) (err error) {
		r, err = c.lockRun(ctx, run.ID)
		switch {
		case errors.Is(err, ErrBehind):
			return at.insertRun(ctx, c, runRow{state: state, phase: unopened}, "", "")
		case err != nil || r.state != job.Running:
			return err
		}
		if at.run.Retry && r.phase >= loading {
			if r, err = at.carry(ctx, c); err != nil {
				return err
			}
		}
		told := report{Notes: stop.Notes, Rejects: stop.Rejects, Sources: stop.Sources}
		if err := at.end(ctx, c, state, stop.Reason, told); err != nil {
			return err
		}
		if stop.Exceeded {
			return at.markExceeded(ctx, c)
		}
		if r.phase != opened {
			return nil
		}
		// Sources that no run ever began must not lend their names to later ones.
		return c.exec(ctx, "DELETE FROM towline_sources WHERE holder = ? AND job = '' AND rows_in = 0", run.ID)
	})
	if absent(err) {
		return job.Finished{}, nil
	}
	if err != nil {
		return job.Finished{}, err
	}
	finished := r.finished()
	stored, err := at.reader().report(ctx, run.ID)
	finished.Uncommitted = int64(len(stored.Rejects))
	return finished, err
}
