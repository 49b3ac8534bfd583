// Package ledger owns Towline's tables in the target's database, and with them all that a writer
// asks of a database: opening a job, committing its batches exactly once, and finishing it.
// Any call may be repeated, late, or made by two writers at once.
//
// An area is the rows of one table within one --scope. A pass is one reading of all the sources of a sync or
// a replace, which may take several runs.
//
// Transactions lock in one order: the format row, then runs, then sources.
//
// It may import job, record, row, column, db, replace, target, phrase and secret.
package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/replace"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/target"
)

var (
	// ErrTakenOver means that a run may no longer write: another has its job or one of its
	// sources, or it was stopped.
	ErrTakenOver = errors.New("this run no longer holds its job")
	// ErrBehind means that the ledger lacks something that the database had acknowledged.
	ErrBehind = errors.New("the database lost commits that it had acknowledged, as after a failover or a restore; " +
		"run the same command again to go on from what it has")
)

// Ledger is Towline's tables in one database. It is safe for concurrent use.
type Ledger struct {
	db   *db.DB
	pace func(context.Context) error
}

// New returns the ledger of db. Its tables are created when a job is first opened.
func New(database *db.DB) *Ledger {
	return &Ledger{db: database, pace: func(context.Context) error { return nil }}
}

// Paced returns the same ledger, which calls pace before each transaction that deletes in bulk.
func (l *Ledger) Paced(pace func(context.Context) error) *Ledger {
	return &Ledger{db: l.db, pace: pace}
}

// Create makes the target if it is missing, from columns or from its --like table.
func (l *Ledger) Create(ctx context.Context, run job.Run, columns []column.Column) (job.Created, error) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return job.Created{}, err
	}
	if run.DryRun {
		return target.Create(ctx, l.db, run.Target, columns, true)
	}
	var created job.Created
	err = db.Retry(ctx, nil, func() error {
		r, err := at.reader().run(ctx, run.ID)
		if err != nil {
			return err
		}
		if err := r.mayWrite(); err != nil {
			return err
		}
		created, err = target.Create(ctx, l.db, run.Target, columns, false)
		if err == nil && at.mode == job.Replace && r.phase == loading {
			err = at.stage(ctx)
		}
		return err
	})
	return created, err
}

// Holds reports whether run is the last to have opened its job in this database.
func (l *Ledger) Holds(ctx context.Context, run job.Run) (bool, error) {
	s, err := l.store(ctx)
	if err != nil {
		return false, err
	}
	r, err := s.reader().run(ctx, run.ID)
	if errors.Is(err, ErrBehind) {
		return false, nil
	}
	return err == nil && r.phase != unopened && r.state != takenOver && !r.superseded, err
}

// runScope is a run with its database, and the ids under which the ledger files its table and its area.
type runScope struct {
	store
	pace  func(context.Context) error
	run   job.Run
	mode  job.Mode // Append for a job that keeps no rows
	table db.Name  // without a schema if it is the connection's own
	// targetID stands for the table and areaID for the rows of its scope.
	targetID, areaID string
	swapped          replace.Tables // those of a replace
	ending           job.Finish     // while the run finishes
}

func (l *Ledger) locate(ctx context.Context, run job.Run) (*runScope, error) {
	s, err := l.store(ctx)
	if err != nil {
		return nil, err
	}
	run.Target.Changes.Job, run.Target.Changes.Run = cmp.Or(secret.MaskRecord(run.Name), run.Job), run.ID
	at := &runScope{store: s, pace: l.pace, run: run, mode: job.Append}
	if !run.Target.Discard {
		at.mode = run.Target.Mode
		if at.table, err = db.ParseName(run.Target.Table); err != nil {
			return nil, err
		}
	}
	fold := func(name string) string {
		if s.caseless {
			return strings.ToLower(name)
		}
		return name
	}
	if fold(at.table.Schema) == fold(s.schema) {
		at.table.Schema = ""
	}
	at.targetID = digest(fold(at.table.Schema), fold(at.table.Table))
	at.swapped = replace.New(at.db, at.table, run.Target.Table, at.targetID, run.ID)
	scope := []string{at.targetID}
	for _, pair := range run.Target.Scope {
		scope = append(scope, record.Fold(pair.Column)+"="+pair.Value)
	}
	slices.Sort(scope[1:])
	at.areaID = digest(scope...)
	return at, nil
}

// whole reports whether the run's sources stand for all the rows of its area.
func (at *runScope) whole() bool { return at.mode.Whole() }

func (at *runScope) sourceID(name string) string { return digest(at.areaID, at.run.Name, "name", name) }

func (at *runScope) pathID(path string) string { return pathID(at.areaID, at.run.Name, path) }

func pathID(area, runName, path string) string {
	if path == "" {
		return ""
	}
	return digest(area, runName, "path", path)
}

// digest names a list of strings with 32 hex digits.
func digest(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
