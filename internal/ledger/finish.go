package ledger

import (
	"cmp"
	"context"
	"errors"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
)

// Finish ends a run whose last batch is committed: it does a sync's deletes or a replace's swap,
// and records the run as done. After an error the run is still running, and is for Stop to end.
func (l *Ledger) Finish(ctx context.Context, run job.Run, table job.Table, last job.Position) (job.Finished, error) {
	if run.DryRun {
		return job.Finished{}, nil
	}
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Finished{}, err
	}
	var finished job.Finished
	err = database.Retry(ctx, nil, func() error {
		failure := at.noteExceeded(ctx, at.finish(ctx, table, last))
		// The ledger has the last word: another call may have finished the run, or another run taken
		// over, and so failed this one.
		r, err := at.reader().run(ctx, run.ID)
		if err != nil {
			return err
		}
		if r.state != job.Done {
			return cmp.Or(r.mayWrite(), failure, ErrBehind)
		}
		finished, err = at.finished(ctx, r)
		return err
	})
	if err != nil {
		return job.Finished{}, err
	}
	if err := at.tidy(ctx); err != nil {
		finished.Notes = append(finished.Notes, "the ledger could not remove what it no longer needs: "+err.Error())
	}
	return finished, nil
}

func (at *place) finish(ctx context.Context, table job.Table, last job.Position) error {
	var run runRow
	err := at.fenced(ctx, func(c conn, r runRow) error {
		if run = r; r.phase < loading || r.position.Batch != last.Batch {
			return ErrBehind
		}
		if err := at.checkRejects(r, true, nil); err != nil {
			return err
		}
		if !at.whole() {
			return at.done(ctx, c, "")
		}
		return c.exec(ctx, "UPDATE towline_runs SET phase = ? WHERE run = ?", int(finishing), at.run.ID)
	})
	switch {
	case err != nil:
		return err
	case at.mode == job.Sync:
		return at.sync(ctx, table)
	case at.mode == job.Replace:
		return at.replace(ctx, run)
	}
	return nil
}

// done records that the run finished. Its row must be locked.
func (at *place) done(ctx context.Context, c conn, note string) error {
	if err := at.end(ctx, c, job.Done, note); err != nil {
		return err
	}
	return c.exec(ctx, `UPDATE towline_sources SET finished = 1, pass = '', rows_in = CASE rows_in WHEN 2 THEN 1 ELSE rows_in END
		WHERE holder = ?`, at.run.ID)
}

func (at *place) end(ctx context.Context, c conn, state job.State, remark string) error {
	return c.exec(ctx, "UPDATE towline_runs SET state = ?, remark = ?, updated = "+c.now()+", expires = "+c.now()+" + ? WHERE run = ?",
		string(state), clip(remark), keepJobs.Milliseconds(), at.run.ID)
}

// addDeleted counts deleted rows. The run's row must be locked.
func (at *place) addDeleted(ctx context.Context, c conn, r runRow, deleted int64) error {
	return c.exec(ctx, "UPDATE towline_runs SET counts = ?, updated = "+c.now()+" WHERE run = ?",
		encodeCounts(r.position.Counts.Plus(job.Counts{Deleted: deleted})), at.run.ID)
}

// Stop ends a run, so that its counts are final. A run that has ended already stays as it is.
func (l *Ledger) Stop(ctx context.Context, run job.Run, state job.State, reason string) (job.Finished, error) {
	if run.DryRun {
		return job.Finished{}, nil
	}
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Finished{}, err
	}
	if state != job.Interrupted {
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
		if err := at.end(ctx, c, state, reason); err != nil || r.phase != opened {
			return err
		}
		// Sources that no run ever began must not lend their names to later ones.
		return c.exec(ctx, "DELETE FROM towline_sources WHERE holder = ? AND job = '' AND rows_in = 0", run.ID)
	})
	if absent(err) {
		return job.Finished{}, nil
	}
	if err != nil || r.phase < loading {
		return job.Finished{}, err
	}
	return at.finished(ctx, r)
}

func (at *place) finished(ctx context.Context, r runRow) (job.Finished, error) {
	finished := job.Finished{Counts: r.counts()}
	if r.state == job.Done && r.remark != "" {
		finished.Notes = []string{r.remark}
	}
	if r.resumed == 0 {
		finished.Rejects = finished.Counts.Rejected
		return finished, nil
	}
	err := at.reader().row(ctx, `SELECT COUNT(*) FROM towline_sources s JOIN towline_rejects r ON r.source = s.id
		WHERE s.holder = ? AND s.rejected > 0`, at.run.ID).Scan(&finished.Rejects)
	return finished, err
}
