package ledger

import (
	"context"
	"database/sql"
	"errors"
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
	var claims []claim
	err := c.checkFormat(ctx, false)
	if err == nil {
		claims, err = at.find(ctx, c, open)
	}
	if absent(err) {
		err = open.Sources.Each(func(_ int, page []job.Source) error {
			for _, s := range page {
				claims = append(claims, claim{id: at.sourceID(s.Name), name: s.Name})
			}
			return nil
		})
	}
	if err != nil {
		return job.Opened{}, err
	}
	return at.answer(ctx, c, open, claims, table, "")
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
	claims, err := at.find(ctx, c, open)
	if err != nil {
		return job.Opened{}, err
	}
	lock := ""
	if !repeated || len(open.Moves) > 0 && own.phase == opened {
		fenced, err := at.fenceRivals(ctx, c, open.Label, running, claims)
		if err == nil {
			err = at.take(ctx, c, open, table, claims)
		}
		if err != nil {
			return job.Opened{}, err
		}
		if fenced {
			lock = c.db.ForUpdate // so the rows are read as those runs left them
		}
	}
	answer, err := at.answer(ctx, c, open, claims, table, lock)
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

// fenceRivals fences those of the running runs that are in this one's way, and reports whether any was.
func (at *runScope) fenceRivals(ctx context.Context, c conn, label string, running []otherRun, claims []claim) (
	bool, error,
) {
	if len(running) == 0 {
		return false, nil
	}
	holders := map[string]bool{}
	err := c.eachPage(ctx, claims, "", func(page []sourceRow) error {
		for _, s := range page {
			holders[s.holder] = true
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	var rivals []string
	for _, other := range running {
		sameRows := at.whole() && other.area == at.areaID && other.mode.Whole()
		if other.job == at.run.Job || sameRows || holders[other.id] {
			rivals = append(rivals, other.id)
		}
	}
	return len(rivals) > 0, c.fence(ctx, rivals, "a later run of "+label+tookOver)
}

// take makes the run the holder of its sources.
func (at *runScope) take(ctx context.Context, c conn, open job.Open, table job.Table, claims []claim) (err error) {
	if len(open.Moves) > 0 {
		err = at.release(ctx, c, claims)
	} else {
		r := runRow{state: job.Running, phase: opened, pass: at.newPass(claims)}
		if len(claims) > 0 {
			r.lastSource = claims[len(claims)-1].id
		}
		err = at.insertRun(ctx, c, r, open.Label, table.Label)
	}
	if err != nil {
		return err
	}
	return open.Sources.Each(func(first int, page []job.Source) error {
		rows := make([][]any, len(page))
		for i, s := range page {
			own, openedPath, path := claims[first+i], at.pathID(s.Path), ""
			if own.atPath {
				path = openedPath
			}
			rows[i] = []any{own.id, at.targetID, at.areaID, path, openedPath, at.run.ID,
				[]byte(storedName(own.id, own.name))}
		}
		return c.insert(ctx, "INSERT INTO towline_sources (id, target, area, path, opened_path, holder, name)", rows,
			c.onDuplicate("id", "holder = new(holder), opened_path = new(opened_path), name = new(name)"))
	})
}

// passPrefix is the length of the part of a pass that its runs must share.
const passPrefix = 16

// newPass names the pass that the run would start. It is empty unless it syncs or replaces.
func (at *runScope) newPass(claims []claim) string {
	if !at.whole() {
		return ""
	}
	parts := []string{string(at.mode), strings.ToLower(strings.Join(at.run.Target.Key, ","))}
	for _, own := range claims {
		parts = append(parts, own.id)
	}
	return digest(parts...)[:passPrefix] + at.run.ID
}
