package ledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/towline/towline/internal/job"
)

// rejects returns how many rejects a run that is done answers for: its own, and those that it carries.
func (r runRow) rejects() int64 { return r.priorRejects + r.position.Counts.Rejected }

// carry settles which rejects of earlier runs belong to the outcome of a run that is done. They are
// those of the runs that it resumed. One that had nothing new repeats the last outcome instead, so that
// starting a job again never turns its status to 0.
func (at *place) carry(ctx context.Context, c conn) error {
	r, err := c.lockRun(ctx, at.run.ID)
	if err != nil || r.resumed == 0 {
		return err
	}
	stored, err := at.countRejects(ctx, c)
	if err != nil || stored+r.priorRejects == 0 {
		return err
	}
	rejects := r.rejects()
	if r.position.Counts.Read == 0 && r.priorRecords == 0 {
		last, found, err := at.lastDone(ctx, c)
		if err != nil {
			return err
		}
		rejects = stored
		if found {
			rejects = last.rejects()
		}
	}
	carried := min(rejects, stored) - r.position.Counts.Rejected
	return c.exec(ctx, "UPDATE towline_runs SET prior_rejects = ? WHERE run = ?", carried, at.run.ID)
}

// countRejects counts the stored rejects of the run's sources.
func (at *place) countRejects(ctx context.Context, c conn) (rejects int64, err error) {
	err = c.row(ctx, `SELECT COUNT(*) FROM towline_sources s JOIN towline_rejects r ON r.source = s.id
		WHERE s.holder = ? AND s.rejected > 0`, at.run.ID).Scan(&rejects)
	return rejects, err
}

// lastDone returns the job's last run that finished, if the ledger still has it.
func (at *place) lastDone(ctx context.Context, c conn) (r runRow, found bool, err error) {
	var id string
	err = c.row(ctx, "SELECT run FROM towline_runs WHERE job = ? AND state = 'done' ORDER BY started DESC LIMIT 1",
		at.run.Job).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return r, false, nil
	}
	if err == nil {
		r, err = c.run(ctx, id)
	}
	return r, err == nil, err
}

// finished returns the last word on a run that has ended.
func (r runRow) finished() job.Finished {
	return job.Finished{Counts: r.counts(), Rejects: r.rejects()}
}
