package ledger

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// MaxJobs bounds a listing. A filter reaches older jobs.
const MaxJobs = 1000

// Job is a job as its last run left it.
type Job struct {
	ID      string     `json:"job"`
	Name    string     `json:"name,omitempty"` // --name
	Source  string     `json:"source"`         // for people
	Target  string     `json:"target"`         // for people
	Mode    job.Mode   `json:"mode"`
	State   job.State  `json:"state"` // a killed run stays Running; see Updated
	Started time.Time  `json:"started"`
	Updated time.Time  `json:"updated"` // its last commit, by the database's clock
	Counts  job.Counts `json:"counts"`
	Rejects int64      `json:"stored_rejects"` // as on its receipt
	Error   string     `json:"error,omitempty"`
	Notes   []string   `json:"notes,omitempty"`

	run, area string
	began     bool
}

// Jobs lists the jobs that filter names, latest first.
func (l *Ledger) Jobs(ctx context.Context, filter Filter) ([]Job, error) {
	c, ok, err := l.existing(ctx)
	if !ok {
		return nil, err
	}
	named, err := c.selection(ctx, filter)
	if err != nil {
		return nil, err
	}
	jobs, err := c.jobs(ctx, named.has)
	for i := 0; i < len(jobs) && err == nil; i++ {
		var r report
		r, err = c.report(ctx, jobs[i].run)
		jobs[i].Notes = append(jobs[i].Notes, r.Notes...)
	}
	if absent(err) {
		return nil, nil
	}
	return jobs, err
}

// existing reports whether the database has a ledger that this release can read.
func (l *Ledger) existing(ctx context.Context) (conn, bool, error) {
	s, err := l.store(ctx)
	if err == nil {
		err = s.reader().checkFormat(ctx, false)
	}
	if absent(err) {
		return conn{}, false, nil
	}
	return s.reader(), err == nil, err
}

// masked returns the job without the secrets that a ledger of format 1 may hold.
func (j Job) masked() Job {
	secrets := secretsOf(j.Source)
	j.Name, j.Error = secret.MaskRecord(j.Name), MaskStored(j.Error, j.Source)
	j.Source, j.Target = secrets.Mask(j.Source), secrets.Mask(j.Target)
	return j
}

// jobs returns the latest jobs that keep accepts. An append that was refused before it began stands
// for its job only if no other run has begun, since the refusal says nothing of what has landed.
func (c conn) jobs(ctx context.Context, keep func(Job) bool) ([]Job, error) {
	var jobs []Job
	listed := map[string]bool{}
	err := c.each(ctx, func(rows *sql.Rows) error {
		var j Job
		var r runRow
		var started, updated int64
		var counts string
		err := rows.Scan(&j.ID, &j.Name, &j.Source, &j.Target, &j.Mode, &j.State, &started, &updated, &counts,
			&r.resumed, &j.Error, &j.run, &j.area, &r.phase, &r.priorRejects)
		if err != nil || listed[j.ID] || len(jobs) == MaxJobs {
			return err
		}
		if j = j.masked(); !keep(j) {
			return nil
		}
		r.position.Counts, err = DecodeCounts(counts)
		j.Started, j.Updated, j.Counts = time.UnixMilli(started), time.UnixMilli(updated), r.counts()
		j.Rejects, j.began = r.rejects(), r.phase > opened
		switch {
		case j.State == takenOver:
			j.State = job.Interrupted
		case j.State == job.Done && j.Error != "": // format 1 kept a note there
			j.Error, j.Notes = "", []string{j.Error}
		}
		jobs, listed[j.ID] = append(jobs, j), true
		return err
	}, `SELECT job, name, source_label, target_label, mode, state, started, updated, counts, resumed, remark,
		run, area, phase, prior_rejects FROM towline_runs WHERE superseded = 0 AND phase >= ?
		ORDER BY phase = ? AND mode = 'append', started DESC`, int(opened), int(opened))
	slices.SortStableFunc(jobs, func(a, b Job) int { return b.Started.Compare(a.Started) })
	return jobs, err
}
