package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// phase is how far a run has come. It only ever grows.
type phase int

const (
	unopened  phase = iota // stopped before its Open arrived, which is then refused
	opened                 // it holds its sources, and has changed nothing else
	clearing               // it removes what earlier runs left
	loading                // it commits batches
	finishing              // it swaps, and takes no more batches
)

// takenOver is the state of a run that another one fenced.
const takenOver job.State = "taken over"

// tookOver ends the remark of such a run, if the other goes on with its work.
const tookOver = " took over"

// runRow is a row of towline_runs.
type runRow struct {
	state      job.State
	phase      phase
	superseded bool // a later run of its job has begun
	position   job.Position
	resumed    int64
	// priorRecords and priorRejects are those of the unfinished runs that it resumes. Once it is done,
	// priorRejects is what carry made of it.
	priorRecords, priorRejects int64
	recipe                     string
	// pass names one reading of the whole source by a sync or replace, over all the runs that it
	// takes: the digest of what they must share, then the first one's id.
	pass       string
	lastSource string
	remark     string // why it stopped, or a note on how it finished
}

// run reads a run's row. It returns ErrBehind if there is none.
func (c conn) run(ctx context.Context, id string) (runRow, error) { return c.readRun(ctx, id, "") }

// lockRun is run, and keeps the run from being fenced until the transaction ends.
func (c conn) lockRun(ctx context.Context, id string) (runRow, error) {
	return c.readRun(ctx, id, c.db.ForUpdate)
}

func (c conn) readRun(ctx context.Context, id, lock string) (runRow, error) {
	var r runRow
	var counts string
	err := c.row(ctx, `SELECT state, phase, superseded, batch, counts, resumed, prior_records,
		prior_rejects, recipe, pass, last_source, remark FROM towline_runs WHERE run = ?`+lock, id).
		Scan(&r.state, &r.phase, &r.superseded, &r.position.Batch, &counts, &r.resumed, &r.priorRecords,
			&r.priorRejects, &r.recipe, &r.pass, &r.lastSource, &r.remark)
	if errors.Is(err, sql.ErrNoRows) || absent(err) {
		return r, ErrBehind
	}
	if err == nil {
		r.position.Counts, err = DecodeCounts(counts)
	}
	return r, err
}

func (r runRow) mayWrite() error {
	switch r.state {
	case job.Running:
		return nil
	case takenOver:
		if strings.HasSuffix(r.remark, tookOver) {
			return fmt.Errorf("%w: %w", ErrTakenOver, job.TakenOverError(r.remark))
		}
		return fmt.Errorf("%w: %s", ErrTakenOver, r.remark)
	}
	if r.state == job.Failed && r.remark != "" {
		return failedRun(r.remark)
	}
	return fmt.Errorf("%w: it has ended (%s)", ErrTakenOver, r.state)
}

// failedRun is the ErrTakenOver of a run that has failed. Whichever writer meets it gives the same reason.
type failedRun string

func (f failedRun) Error() string { return string(f) }
func (failedRun) Unwrap() error   { return ErrTakenOver }

// counts returns the run's counts with the records that it resumed.
func (r runRow) counts() job.Counts {
	return r.position.Counts.Plus(job.Counts{Read: r.resumed, Resumed: r.resumed})
}

// fenced runs f in a transaction that commits only while the run may write.
func (at *runScope) fenced(ctx context.Context, f func(conn, runRow) error) error {
	return at.transact(ctx, func(c conn) error {
		r, err := c.lockRun(ctx, at.run.ID)
		if err != nil {
			return err
		}
		if err := r.mayWrite(); err != nil {
			return err
		}
		return f(c, r)
	})
}

// insertRun adds the run's row.
func (at *runScope) insertRun(ctx context.Context, c conn, r runRow, source, table string) error {
	return c.exec(ctx, `INSERT INTO towline_runs (run, job, target, area, mode, state, phase, pass, last_source,
		name, source_label, target_label, remark, started, updated, expires)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', `+c.db.Now+`, `+c.db.Now+`, `+c.db.Now+` + ?)`,
		at.run.ID, at.run.Job, at.targetID, at.areaID, string(at.mode), string(r.state), int(r.phase),
		r.pass, r.lastSource,
		fit(secret.MaskRecord(at.run.Name)), Clip(secretsOf(source).Mask(source)), Clip(table), keepJobs.Milliseconds())
}

// fence ends those of the runs that are running. It waits for their transactions in flight.
func (c conn) fence(ctx context.Context, runs []string, why string) error {
	return c.inLists(runs, func(list string, args []any) error {
		return c.exec(ctx, "UPDATE towline_runs SET state = ?, remark = ? WHERE state = 'running' AND run IN "+list,
			append([]any{string(takenOver), Clip(why)}, args...)...)
	})
}

// EncodeCounts gives equal counts equal text, so that a statement can compare them.
func EncodeCounts(counts job.Counts) string {
	if counts == (job.Counts{}) {
		return ""
	}
	text, _ := json.Marshal(counts) // numbers always encode
	return string(text)
}

// DecodeCounts is the reverse of EncodeCounts.
func DecodeCounts(text string) (counts job.Counts, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &counts)
	}
	return counts, err
}
