package ledger

import (
	"context"
	"database/sql"
	"path"
	"path/filepath"
	"slices"
	"strings"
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

	run   string
	began bool
}

// Jobs lists the jobs that filter names, latest first. A filter is the start of a job's id, its
// --name, its table or one of its sources. The empty filter names all.
func (l *Ledger) Jobs(ctx context.Context, filter string) ([]Job, error) {
	c, ok, err := l.existing(ctx)
	if !ok {
		return nil, err
	}
	_, bySource, err := c.sourcesNamed(ctx, filter)
	if err != nil {
		return nil, err
	}
	jobs, err := c.jobs(ctx, func(j Job) bool { return j.named(filter) || bySource[j.ID] })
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

func (j Job) named(filter string) bool {
	return strings.HasPrefix(j.ID, filter) || filter == j.Name || filter == j.Source ||
		filter == j.Target || strings.HasSuffix(j.Target, "."+filter)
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
			&r.resumed, &j.Error, &j.run, &r.phase, &r.priorRejects)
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
		run, phase, prior_rejects FROM towline_runs WHERE superseded = 0 AND phase >= ?
		ORDER BY phase = ? AND mode = 'append', started DESC`, int(opened), int(opened))
	slices.SortStableFunc(jobs, func(a, b Job) int { return b.Started.Compare(a.Started) })
	return jobs, err
}

// eachName calls f on every source's id, stored name and job.
func (c conn) eachName(ctx context.Context, f func(id, name, job string)) error {
	return c.each(ctx, func(rows *sql.Rows) error {
		var id, job string
		var name []byte
		err := rows.Scan(&id, &name, &job)
		f(id, string(name), job)
		return err
	}, "SELECT id, name, job FROM towline_sources")
}

// sourcesNamed returns the ids and the jobs of the sources with a name, which is the real one or as it is shown,
// or with that as their resolved path.
func (c conn) sourcesNamed(ctx context.Context, name string) (ids, jobs map[string]bool, err error) {
	if name == "" {
		return nil, nil, nil
	}
	ids, jobs = map[string]bool{}, map[string]bool{}
	names := []string{name, path.Clean(name), secretsOf(name).Mask(name)}
	err = c.eachName(ctx, func(id, stored, job string) {
		shown := storedName(id, stored)
		if shown == name || slices.Contains(names, strings.TrimSuffix(shown, tag(id))) {
			ids[id], jobs[job] = true, true
		}
	})
	if err == nil && filepath.IsAbs(name) {
		err = c.each(ctx, func(rows *sql.Rows) error {
			var id, job, area, runName, stored string
			err := rows.Scan(&id, &job, &area, &runName, &stored)
			if stored == pathID(area, runName, name) {
				ids[id], jobs[job] = true, true
			}
			return err
		}, "SELECT s.id, r.job, s.area, r.name, s.opened_path FROM towline_sources s "+
			"JOIN towline_runs r ON r.run = s.holder")
	}
	if absent(err) {
		err = nil
	}
	return ids, jobs, err
}
