package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
)

// rejectsPage is how many rejects one query reads, so that a slow reader holds none open.
const rejectsPage = 500

// listing is where the rejects that a filter names are stored.
type listing struct {
	conn
	sources []sourceRow // those of the latest run first, and then by name
	reports []report    // of the runs that their rejects stopped
}

// Rejects calls each on the stored rejects of the jobs or the source that filter names, by
// source and line, the latest run's first. It is an error if a filter names nothing.
func (l *Ledger) Rejects(ctx context.Context, filter Filter, each func(job.Reject) error) error {
	list, err := l.listing(ctx, filter)
	for i := 0; i < len(list.sources) && err == nil; i++ {
		err = list.eachReject(ctx, list.sources[i], each)
	}
	for _, r := range list.reports {
		for i := 0; i < len(r.Rejects) && err == nil; i++ {
			err = each(r.Rejects[i])
		}
	}
	return err
}

// Rejecting returns the watermarks of the sources whose rejects Rejects gives. They say how those were read.
func (l *Ledger) Rejecting(ctx context.Context, filter Filter) ([]job.Watermark, error) {
	list, err := l.listing(ctx, filter)
	var marks []job.Watermark
	for _, s := range list.sources {
		mark := s.mark().Reached()
		mark.Source = storedName(s.id, s.name)
		marks = append(marks, mark)
	}
	for _, r := range list.reports {
		marks = append(marks, r.Sources...)
	}
	return marks, err
}

func (l *Ledger) listing(ctx context.Context, filter Filter) (listing, error) {
	c, known, err := l.existing(ctx)
	list := listing{conn: c}
	if known {
		known, err = list.find(ctx, filter)
	}
	if err != nil && !absent(err) {
		return listing{}, err
	}
	if !known && filter.Name != "" {
		return listing{}, fmt.Errorf("%s has no job that goes by %q; `streamer status` lists the jobs",
			l.db.Label(), filter.Name)
	}
	return list, nil
}

// find fills the listing, and reports whether filter names anything.
func (list *listing) find(ctx context.Context, filter Filter) (bool, error) {
	c := list.conn
	sources, err := c.sources(ctx, "rejected > 0 AND EXISTS (SELECT 1 FROM towline_rejects r WHERE r.source = id)")
	if err != nil {
		return false, err
	}
	named, err := c.selection(ctx, filter)
	if err != nil {
		return false, err
	}
	jobs, err := c.jobs(ctx, named.has)
	if err != nil {
		return false, err
	}
	sortByRun(sources, jobs)
	var ids []string
	reloaded := map[string]bool{} // the areas that a later job has synced or replaced
	for _, j := range jobs {
		itsOwn := func(s sourceRow) bool { return s.holder == j.run }
		// Loading such a job's rejects would put old values over new ones.
		if j.Mode.Whole() && reloaded[j.area] {
			sources = slices.DeleteFunc(sources, itsOwn)
			continue
		}
		reloaded[j.area] = reloaded[j.area] || j.Mode.Whole() && j.State == job.Done
		if named.namesWhole(j) {
			ids = append(ids, j.ID)
		}
		if j.State != job.Failed {
			continue
		}
		r, err := c.report(ctx, j.run)
		if err != nil {
			return false, err
		}
		// The rejects that stopped a job's last run before it began take the place of an earlier run's.
		if !j.began && len(r.Rejects) > 0 {
			sources = slices.DeleteFunc(sources, itsOwn)
		}
		if !named.namesWhole(j) {
			r.keepSources(filter.Name)
		}
		list.reports = append(list.reports, r)
	}
	if filter.Name == "" {
		list.sources = sources
		return true, nil
	}
	known := len(named.sources)+len(jobs) > 0
	// A source belongs to the job that last began it, and to any whose rejects it still has.
	err = c.inLists(ids, func(in string, args []any) error {
		found, err := c.texts(ctx, "SELECT id FROM towline_sources s WHERE rejected > 0 AND (job IN "+in+
			" OR EXISTS (SELECT 1 FROM towline_rejects r WHERE r.source = s.id AND r.job IN "+in+"))",
			slices.Concat(args, args)...)
		for _, id := range found {
			named.sources[id] = true
		}
		return err
	})
	list.sources = slices.DeleteFunc(sources, func(s sourceRow) bool { return !named.sources[s.id] })
	return known, err
}

// keepSources drops the rejects of all sources but those within a name, if the report has any of those.
func (r *report) keepSources(name string) {
	if slices.ContainsFunc(r.Rejects, func(reject job.Reject) bool { return within(reject.Source, name) }) {
		r.Rejects = slices.DeleteFunc(r.Rejects, func(reject job.Reject) bool { return !within(reject.Source, name) })
		r.Sources = slices.DeleteFunc(r.Sources, func(mark job.Watermark) bool { return !within(mark.Source, name) })
	}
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

// sortByRun puts sources in the order of the jobs whose last runs hold them, and then of their names.
func sortByRun(sources []sourceRow, jobs []Job) {
	rank := map[string]int{} // 0 for a source that none holds
	for i, j := range jobs {
		rank[j.run] = i - len(jobs)
	}
	slices.SortFunc(sources, func(a, b sourceRow) int {
		return cmp.Or(cmp.Compare(rank[a.holder], rank[b.holder]), strings.Compare(a.name, b.name))
	})
}
