package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// MaxJobs bounds a listing. A filter reaches older jobs.
	MaxJobs = 1000
	// rejectsPage is how many rejects one query reads, so that a slow reader holds none open.
	rejectsPage = 500
)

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
	j.Name, j.Error = secret.MaskRecord(j.Name), maskStored(j.Error, j.Source)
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
		err := rows.Scan(&j.ID, &j.Name, &j.Source, &j.Target, &j.Mode, &j.State, &started, &updated, &counts, &r.resumed, &j.Error,
			&j.run, &r.phase, &r.priorRejects)
		if err != nil || listed[j.ID] || len(jobs) == MaxJobs {
			return err
		}
		if j = j.masked(); !keep(j) {
			return nil
		}
		r.position.Counts, err = decodeCounts(counts)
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
	}, `SELECT job, name, source_label, target_label, mode, state, started, updated, counts, resumed, remark, run, phase,
		prior_rejects FROM towline_runs WHERE superseded = 0 AND phase >= ? ORDER BY phase = ? AND mode = 'append', started DESC`, int(opened), int(opened))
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

// sourcesNamed returns the ids and the jobs of the sources with a name, which is the real one or as it is shown.
func (c conn) sourcesNamed(ctx context.Context, name string) (ids, jobs map[string]bool, err error) {
	if name == "" {
		return nil, nil, nil
	}
	ids, jobs = map[string]bool{}, map[string]bool{}
	names := []string{name, path.Clean(name), secretsOf(name).Mask(name)}
	err = c.eachName(ctx, func(id, stored, job string) {
		if shown := storedName(id, stored); shown == name || slices.Contains(names, strings.TrimSuffix(shown, tag(id))) {
			ids[id], jobs[job] = true, true
		}
	})
	if absent(err) {
		err = nil
	}
	return ids, jobs, err
}

// Rejects calls each on the stored rejects of the jobs or the source that filter names, by
// source and line. It is an error if a filter names nothing.
func (l *Ledger) Rejects(ctx context.Context, filter string, each func(job.Reject) error) error {
	c, ok, err := l.existing(ctx)
	var sources []sourceRow
	var jobs []Job
	if ok {
		sources, jobs, ok, err = c.rejecting(ctx, filter)
	}
	if err != nil && !absent(err) {
		return err
	}
	if !ok && filter != "" {
		return fmt.Errorf("%s has no job that goes by %q; `streamer status` lists the jobs", l.db.Label(), filter)
	}
	slices.SortStableFunc(sources, func(a, b sourceRow) int { return strings.Compare(a.name, b.name) })
	for _, s := range sources {
		if err := c.eachReject(ctx, s, each); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if j.State != job.Failed {
			continue
		}
		r, err := c.report(ctx, j.run)
		for i := 0; i < len(r.Rejects) && err == nil; i++ {
			err = each(r.Rejects[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rejecting returns the sources with rejects and the jobs that filter names, and whether it names anything.
func (c conn) rejecting(ctx context.Context, filter string) ([]sourceRow, []Job, bool, error) {
	sources, err := c.sources(ctx, "rejected > 0")
	if err != nil {
		return nil, nil, false, err
	}
	named, bySource, err := c.sourcesNamed(ctx, filter)
	if err != nil {
		return nil, nil, false, err
	}
	jobs, err := c.jobs(ctx, func(j Job) bool { return j.named(filter) || bySource[j.ID] })
	if err != nil {
		return nil, nil, false, err
	}
	// The rejects that stopped a job's last run before it began take the place of an earlier run's.
	for _, j := range jobs {
		if j.began || j.State != job.Failed {
			continue
		}
		if r, err := c.report(ctx, j.run); err == nil && len(r.Rejects) > 0 {
			sources = slices.DeleteFunc(sources, func(s sourceRow) bool { return s.holder == j.run })
		}
	}
	if filter == "" {
		return sources, jobs, true, nil
	}
	known := len(named)+len(jobs) > 0
	var ids []string
	for _, j := range jobs {
		if j.named(filter) {
			ids = append(ids, j.ID)
		}
	}
	// A source belongs to the job that last began it, and to any whose rejects it still has.
	err = c.inLists(ids, func(list string, args []any) error {
		found, err := c.texts(ctx, "SELECT id FROM towline_sources s WHERE rejected > 0 AND (job IN "+list+
			" OR EXISTS (SELECT 1 FROM towline_rejects r WHERE r.source = s.id AND r.job IN "+list+"))", slices.Concat(args, args)...)
		for _, id := range found {
			named[id] = true
		}
		return err
	})
	return slices.DeleteFunc(sources, func(s sourceRow) bool { return !named[s.id] }), jobs, known, err
}

// selectRejects reads a source's rejects after a line, a run and a number.
const selectRejects = `SELECT line, run, number, reason, record FROM towline_rejects
	WHERE source = ? AND line >= ? AND (line > ? OR run > ? OR run = ? AND number > ?) ORDER BY line, run, number`

func (c conn) eachReject(ctx context.Context, s sourceRow, each func(job.Reject) error) error {
	name, secrets := storedName(s.id, s.name), secretsOf(s.name)
	line, run, number := int64(-1), "", int64(0)
	for {
		var page []job.Reject
		err := c.each(ctx, func(rows *sql.Rows) error {
			r := job.Reject{Source: name}
			err := rows.Scan(&r.Line, &run, &number, &r.Reason, &r.Text)
			r.Reason, r.Text = secrets.Mask(r.Reason), []byte(secrets.MaskRecord(string(r.Text)))
			page, line = append(page, r), r.Line
			return err
		}, selectRejects+" LIMIT ?", s.id, line, line, run, run, number, rejectsPage)
		for i := 0; i < len(page) && err == nil; i++ {
			err = each(page[i])
		}
		if err != nil || len(page) < rejectsPage {
			return err
		}
	}
}
