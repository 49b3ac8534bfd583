package ledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/towline/towline/internal/job"
)

// rejects returns how many rejects a run that is done answers for: its own, and those that it carries.
func (r runRow) rejects() int64 { return r.priorRejects + r.position.Counts.Rejected }

// carry settles which rejects of earlier runs belong to the outcome of a run that ends, and returns its
// row. They are those of the runs that it resumed, or after a retry all that are left. One that had
// nothing new repeats the last outcome, so that starting a job again never turns its status to 0.
func (at *runScope) carry(ctx context.Context, c conn) (runRow, error) {
	r, err := c.lockRun(ctx, at.run.ID)
	if err != nil || r.resumed == 0 && !at.run.Retry {
		return r, err
	}
	stored, err := at.countRejects(ctx, c)
	if err != nil {
		return r, err
	}
	last, found, err := at.lastDone(ctx, c)
	if err != nil {
		return r, err
	}
	counts, rejects := &r.position.Counts, r.rejects()
	nothingNew := counts.Read == counts.Retried && r.priorRecords == 0
	switch {
	case at.run.Retry, nothingNew && !found:
		rejects = stored
	case nothingNew:
		rejects = last.rejects()
	}
	if nothingNew && at.run.Retry { // it has deleted nothing either
		counts.SkippedDeletes = last.position.Counts.SkippedDeletes
	}
	r.priorRejects = min(rejects, stored) - counts.Rejected
	return r, c.exec(ctx, "UPDATE towline_runs SET prior_rejects = ?, counts = ? WHERE run = ?",
		r.priorRejects, EncodeCounts(*counts), at.run.ID)
}

// countRejects counts the stored rejects of the run's sources.
func (at *runScope) countRejects(ctx context.Context, c conn) (rejects int64, err error) {
	err = c.row(ctx, `SELECT COUNT(*) FROM towline_sources s JOIN towline_rejects r ON r.source = s.id
		WHERE s.holder = ? AND s.rejected > 0`, at.run.ID).Scan(&rejects)
	return rejects, err
}

// lastDone returns the job's last run that finished, if the ledger still has it.
func (at *runScope) lastDone(ctx context.Context, c conn) (r runRow, found bool, err error) {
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
