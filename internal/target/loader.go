package target

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Fence ties a batch's transaction to the ledger. Its errors go through db.Classify: Redo
// starts the batch again, and any other ends Write with that error.
type Fence interface {
	// Check comes first in any transaction that is begun at the batch's turn.
	Check(ctx context.Context, tx *db.Tx) error
	// Hold comes before any transaction's first use of the table.
	Hold(ctx context.Context, tx *db.Tx) error
	// Seal comes at the batch's turn, last before COMMIT.
	Seal(ctx context.Context, tx *db.Tx, out Outcome) error
}

// Loader writes one run's rows from one process. It is safe for concurrent use.
type Loader struct {
	*tableSet
	wait  func(error)
	turns *turns

	hints         *hints
	deferredHints *hints      // of second passes, which always look first
	deferredBadly atomic.Bool // the order of deferred rows may have shown, so no more may be
	awaitsLocks   atomic.Bool // see AwaitLocks
	distinct      atomic.Bool // see ExpectDistinctKeys
}

// NewLoader returns a loader for a table as Describe or Create gave it. One without columns gets
// no rows. Unless it is nil, wait hears why a batch is being retried, and nil when that is over.
func NewLoader(database *db.DB, spec job.Target, table job.Table, wait func(error)) *Loader {
	return &Loader{
		tableSet: newTableSet(database, spec, table), wait: wait, turns: newTurns(), hints: newHints(keyed(spec)),
		deferredHints: &hints{allNew: streak{needed: math.MaxInt}, allChanged: streak{needed: math.MaxInt}},
	}
}

// Advance notes that every batch up to number is committed, here or elsewhere.
func (l *Loader) Advance(number int64) { l.turns.advance(number, nil) }

// Prepare creates the missing shards of rows. Call it outside any transaction.
func (l *Loader) Prepare(ctx context.Context, rows []row.Row) error {
	_, err := l.input(ctx, rows, nil)
	return err
}

// Apply writes rows as if one by one, in order, and leaves the commit to the caller. It locks the
// rows that it compares with, so any number of writers may use it at once. Shards must have been
// through Prepare. After an error, the transaction must be rolled back.
func (l *Loader) Apply(ctx context.Context, tx *db.Tx, rows []row.Row) (Outcome, error) {
	in, err := l.input(ctx, rows, tx)
	if err != nil {
		return Outcome{}, err
	}
	p := newPass(l.tableSet, l.hints, tx, in, true)
	if err := p.run(ctx); err != nil {
		return Outcome{}, l.failed(err)
	}
	out := p.planner.outcome(rows, l.target.Key)
	for i, f := range p.planner.fates {
		if f == unchanged {
			out.UnchangedLines = append(out.UnchangedLines, rows[i].Line)
		}
	}
	return out, nil
}

// batch is one call of Write.
type batch struct {
	*Loader
	input
	number   int64
	fence    Fence
	outdated int // how many tries have ended in errOutdated
}

// Write commits a batch after all earlier ones. It retries what can be redone. It returns nil at once if Advance
// has told of the batch's commit.
func (l *Loader) Write(ctx context.Context, number int64, rows []row.Row, fence Fence) error {
	b := batch{Loader: l, number: number, fence: fence}
	var server db.Server
	err := db.Retry(ctx, l.wait, func() (err error) {
		if server, err = l.db.Server(ctx); err == nil {
			b.input, err = l.input(ctx, rows, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	if b.mayLoadEarly(server) {
		if err := b.writeEarly(ctx); !errors.Is(err, errTooEarly) && db.Classify(err) != db.Redo {
			return err
		}
	}
	if _, err := l.turns.await(ctx, number, false); err != nil {
		return err
	}
	return db.Retry(ctx, l.wait, func() error {
		err := b.writeAtTurn(ctx)
		if err != nil {
			l.turns.makeWay()
		}
		return err
	})
}

func (b *batch) writeAtTurn(ctx context.Context) error {
	if b.turns.view().committed >= b.number {
		return nil
	}
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := b.fence.Check(ctx, tx); err != nil {
		return err
	}
	if err := b.fence.Hold(ctx, tx); err != nil {
		return err
	}
	p, out, err := b.load(ctx, tx, b.input)
	if err != nil {
		return b.failed(err)
	}
	return b.commit(ctx, tx, p, out)
}

// load writes some of the batch's rows, but for those of a backfill that are stale.
func (b *batch) load(ctx context.Context, tx *db.Tx, in input) (*pass, Outcome, error) {
	checked, err := b.checkReads(ctx, tx, in)
	if err != nil {
		return nil, Outcome{}, err
	}
	p := newPass(b.tableSet, b.hints, tx, checked.input, b.spec.Version != "" || checked.locked != nil)
	p.partial, p.lookup.locked = len(in.rows) < len(b.rows), checked.locked
	if b.others == nil {
		err = b.run(ctx, p)
	} else {
		err = b.runWithOthers(ctx, p)
	}
	out := p.planner.outcome(p.rows, b.target.Key)
	out.Stale = checked.stale
	out.Unmatched += checked.gone
	return p, out, err
}

func (b *batch) commit(ctx context.Context, tx *db.Tx, p *pass, out Outcome) error {
	if err := b.fence.Seal(ctx, tx, out); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit to %s: %w", b.target.Label, err)
	}
	b.turns.advance(b.number, &p.footprint)
	return nil
}
