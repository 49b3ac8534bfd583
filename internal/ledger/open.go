package ledger

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

// Open checks the target and makes run the only one of its job, and of its sources, that may
// write. It changes no watermark: that is left to Begin.
//
// A watermark that the run cannot go on from is given as its source's start. That is one whose
// rows are gone, and in a sync or replace any but those of a stopped run of the same sources.
func (l *Ledger) Open(ctx context.Context, run job.Run, open job.Open) (job.Opened, error) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Opened{}, err
	}
	connected := l.db.ConnectAhead(ctx)
	defer connected()
	var answer job.Opened
	err = db.Retry(ctx, nil, func() error {
		if err := at.checkMode(ctx); err != nil {
			return err
		}
		table, err := target.Describe(ctx, l.db, run.Target)
		if err != nil {
			return err
		}
		if table.Rows, err = at.rowsAtOpen(ctx, table); err != nil {
			return err
		}
		if run.DryRun {
			answer, err = at.preview(ctx, open, table)
			return err
		}
		connected()
		return refuseReadOnly(at.creating(ctx, jobTables, func() error {
			return at.transact(ctx, func(c conn) error {
				err := c.checkFormat(ctx, true)
				if err == nil {
					answer, err = at.open(ctx, c, open, table)
				}
				return refuseReadOnly(err)
			})
		}))
	})
	return answer, err
}

// refuseReadOnly keeps a read-only server from being retried. A run that has begun waits for a
// failover to end, but one that has not was more likely given a replica.
func refuseReadOnly(err error) error {
	if db.IsReadOnly(err) {
		return errors.New(err.Error())
	}
	return err
}

func (at *runScope) checkMode(ctx context.Context) error {
	spec := at.run.Target
	switch {
	case at.whole() && spec.Sharded():
		return job.Usagef("--mode %s works on one table, and %s stands for many; use --mode upsert",
			at.mode, spec.Table)
	case at.mode != job.Replace:
		return nil
	case len(spec.Scope) > 0:
		return job.Usagef("--mode replace swaps the whole table, so it would drop the rows outside --scope; " +
			"use --mode sync")
	}
	return at.swapped.CheckTarget(ctx)
}

// preview answers a dry run.
func (at *runScope) preview(ctx context.Context, open job.Open, table job.Table) (job.Opened, error) {
	c := at.reader()
	var sources []sourceRow
	err := c.checkFormat(ctx, false)
	if err == nil {
		sources, err = at.find(ctx, c, open)
	}
	if absent(err) {
		sources, err = make([]sourceRow, len(open.Sources)), nil
		for i, s := range open.Sources {
			sources[i].name = s.Name
		}
	}
	if err != nil {
		return job.Opened{}, err
	}
	return at.answer(ctx, c, open, sources, table)
}

func (at *runScope) open(ctx context.Context, c conn, open job.Open, table job.Table) (job.Opened, error) {
	// Read before the sources, so that every run that can still move them is among these.
	running, err := at.running(ctx, c)
	if err != nil {
		return job.Opened{}, err
	}
	own, err := c.run(ctx, at.run.ID)
	repeated := err == nil
	if repeated {
		err = own.mayWrite()
	}
	if err != nil && !errors.Is(err, ErrBehind) {
		return job.Opened{}, err
	}
	for _, other := range running {
		if other.job == at.run.Job && other.id != open.Previous {
			return job.Opened{Holder: other.id}, nil
		}
	}
	sources, err := at.find(ctx, c, open)
	if err == nil && (!repeated || len(open.Moves) > 0 && own.phase == opened) {
		sources, err = at.take(ctx, c, open, table, running, sources)
	}
	if err != nil {
		return job.Opened{}, err
	}
	answer, err := at.answer(ctx, c, open, sources, table)
	if err == nil {
		err = at.addToReport(ctx, c, report{Emptied: answer.Emptied})
	}
	return answer, err
}

// otherRun is another run on the same table.
type otherRun struct {
	id, job, area string
	mode          job.Mode
}

func (at *runScope) running(ctx context.Context, c conn) ([]otherRun, error) {
	var running []otherRun
	err := c.each(ctx, func(rows *sql.Rows) error {
		var r otherRun
		err := rows.Scan(&r.id, &r.job, &r.area, &r.mode)
		running = append(running, r)
		return err
	}, "SELECT run, job, area, mode FROM towline_runs WHERE target = ? AND state = 'running' AND run <> ?",
		at.targetID, at.run.ID)
	return running, err
}

// take fences the runs that are in this one's way and makes it the holder of its sources. It
// returns the sources as the fenced runs left them.
func (at *runScope) take(
	ctx context.Context, c conn, open job.Open, table job.Table, running []otherRun, sources []sourceRow,
) ([]sourceRow, error) {
	var fenced []string
	for _, other := range running {
		sameRows := at.whole() && other.area == at.areaID && (other.mode == job.Sync || other.mode == job.Replace)
		if other.job == at.run.Job || sameRows ||
			slices.ContainsFunc(sources, func(s sourceRow) bool { return s.holder == other.id }) {
			fenced = append(fenced, other.id)
		}
	}
	if err := c.fence(ctx, fenced, "a later run of "+open.Label+tookOver); err != nil {
		return nil, err
	}
	r := runRow{state: job.Running, phase: opened, pass: at.newPass(sources)}
	rows := make([][]any, len(sources))
	for i, s := range sources {
		path := at.pathID(open.Sources[i].Path)
		rows[i] = []any{s.id, at.targetID, at.areaID, s.path, path, at.run.ID, []byte(storedName(s.id, s.name))}
		r.lastSource = s.id
	}
	var err error
	if len(open.Moves) > 0 {
		err = at.release(ctx, c, sources)
	} else {
		err = at.insertRun(ctx, c, r, open.Label, table.Label)
	}
	if err != nil {
		return nil, err
	}
	err = c.insert(ctx, "INSERT INTO towline_sources (id, target, area, path, opened_path, holder, name)", rows,
		c.onDuplicate("id", "holder = new(holder), opened_path = new(opened_path), name = new(name)"))
	if err != nil || len(fenced) == 0 {
		return sources, err
	}
	current, err := c.sources(ctx, "holder = ?"+c.db.ForUpdate, at.run.ID)
	byID := make(map[string]sourceRow, len(current))
	for _, s := range current {
		byID[s.id] = s
	}
	for i, s := range sources {
		sources[i] = byID[s.id]
	}
	return sources, err
}

// passPrefix is the length of the part of a pass that its runs must share.
const passPrefix = 16

// newPass names the pass that the run would start. It is empty unless it syncs or replaces.
func (at *runScope) newPass(sources []sourceRow) string {
	if !at.whole() {
		return ""
	}
	key := strings.ToLower(strings.Join(at.run.Target.Key, ","))
	return digest(append([]string{string(at.mode), key}, sourceIDs(sources)...)...)[:passPrefix] + at.run.ID
}

func (at *runScope) answer(ctx context.Context, c conn, open job.Open, sources []sourceRow, table job.Table) (
	job.Opened, error,
) {
	if err := at.unmask(sources, namesOf(open.Sources)); err != nil {
		return job.Opened{}, err
	}
	st, err := at.assess(ctx, c, sources, at.newPass(sources))
	if err != nil {
		return job.Opened{}, err
	}
	answer := job.Opened{Holder: at.run.ID, Table: table, Sources: make([]*job.Progress, len(sources))}
	var lastRejects map[string]int64
	if at.mode == job.Append {
		if answer.Others, err = at.hasOthers(ctx, c, sources); err != nil {
			return job.Opened{}, err
		}
		if lastRejects, err = c.lastRejects(ctx, sources); err != nil {
			return job.Opened{}, err
		}
	}
	unfinished := false
	for i, s := range sources {
		answer.Emptied = answer.Emptied || st.lost(s)
		if s.watermark != nil && s.rowsIn != gone {
			answer.Finished, unfinished = true, unfinished || !s.finished
		}
		var finished *job.Watermark
		if s.finished && s.rowsIn != gone && !st.lost(s) && at.mode != job.Append {
			finished = new(s.mark())
		}
		switch {
		case st.lost(s):
			s = sourceRow{name: s.name}
		case !st.goesOn(s) && finished != nil:
			s = sourceRow{name: s.name, recipe: s.recipe, rejected: s.rejected, flags: s.flags &^ hasKept}
		case !st.goesOn(s):
			s = sourceRow{name: s.name, recipe: s.recipe}
		}
		p, err := c.progress(ctx, s)
		if err != nil {
			return job.Opened{}, err
		}
		p.Finished, p.Exceeded, p.LastReject = finished, s.exceeded == at.limits(), lastRejects[s.id]
		answer.Sources[i] = &p
	}
	answer.Finished = answer.Finished && !unfinished
	answer.Shape, err = at.shape(ctx, c)
	return answer, err
}
