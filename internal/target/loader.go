package target

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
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
	db     *db.DB
	spec   job.Target
	target job.Table
	keyed  bool
	// readOnly makes a missing table count as one with no rows.
	readOnly bool
	wait     func(error)
	seed     maphash.Seed

	turns       *turns
	habits      habits
	probe       sync.Once
	noLoading   atomic.Bool // LOAD DATA was refused
	keysVary    atomic.Bool // a key came in two spellings, so no row may be put off
	clashing    atomic.Bool // sift met a duplicate, so it keeps the order of the source
	awaitsLocks atomic.Bool // see AwaitLocks
	laterHabits habits      // of second passes, which always look first

	opening chan struct{} // held while a table is described outside a transaction, so that writers share the work
	mu      sync.Mutex
	shards  map[string]*table // an unsharded target's one table is under ""
	created map[string]bool
}

// NewLoader returns a loader for a table as Describe or Create gave it. One without columns gets
// no rows. Unless it is nil, wait hears why a batch is being retried, and nil when that is over.
func NewLoader(database *db.DB, spec job.Target, table job.Table, wait func(error)) *Loader {
	l := &Loader{db: database, spec: spec, target: table, keyed: keyed(spec), wait: wait, turns: newTurns(), created: map[string]bool{}}
	l.seed, l.opening = maphash.MakeSeed(), make(chan struct{}, 1)
	l.laterHabits.fresh.needed, l.laterHabits.changed.needed = math.MaxInt, math.MaxInt
	l.habits.changed.needed, l.habits.sorted.needed = 1, 1
	if l.keyed {
		l.habits.fresh.needed = 1
	}
	return l
}

// Advance notes that every batch up to number is committed, here or elsewhere.
func (l *Loader) Advance(number int64) { l.turns.advance(number, nil) }

// Apply writes rows as if one by one, in order, and leaves the commit to the caller. It locks the
// rows that it compares with, so any number of writers may use it at once. Shards must have been
// through Prepare. After an error, the transaction must be rolled back.
func (l *Loader) Apply(ctx context.Context, tx *db.Tx, rows []row.Row) (Outcome, error) {
	tables, err := l.tablesOf(ctx, rows, tx)
	if err != nil {
		return Outcome{}, err
	}
	p := l.newPass(tx, rows, tables)
	p.lock = true
	out, err := p.run(ctx)
	for i, f := range p.fates {
		if f == unchanged {
			out.UnchangedLines = append(out.UnchangedLines, rows[i].Line)
		}
	}
	return out, l.failed(err)
}

// Write commits a batch after all earlier ones, loading it beforehand where that is safe. It retries
// what can be redone. It returns nil at once if Advance has told of the batch's commit.
func (l *Loader) Write(ctx context.Context, number int64, rows []row.Row, fence Fence) error {
	b := batch{Loader: l, number: number, rows: rows, fence: fence}
	err := db.Retry(ctx, l.wait, func() (err error) {
		b.tables, err = l.tablesOf(ctx, rows, nil)
		return err
	})
	if err != nil {
		return err
	}
	early := b.mayLoadEarly()
	if early && !l.checksReads() { // a backfill puts off no rows, and has no new keys
		if b.announce(); l.keyed && !l.spec.Sharded() {
			l.probe.Do(func() { l.habits.fresh.saw(len(rows) >= minProbedRows && l.scopeIsEmpty(ctx, b.tables[0])) })
		}
	}
	v, err := l.turns.await(ctx, number, early)
	if err != nil {
		return err
	}
	if early && v.committed < number {
		err := b.loadEarly(ctx)
		if v.committed < number-1 {
			l.turns.loadedEarly(number, err == nil)
		} else if err != nil {
			l.turns.makeWay()
		}
		if !errors.Is(err, errTooEarly) && db.Classify(err) != db.Redo {
			return db.Explain(err)
		}
		if _, err := l.turns.await(ctx, number, false); err != nil {
			return err
		}
	}
	return db.Retry(ctx, l.wait, func() error {
		err := b.loadAtTurn(ctx)
		if err != nil {
			l.turns.makeWay()
		}
		return err
	})
}

// minProbedRows is the size of a first batch from which its look-ups cost more than asking whether
// there is anything to look up.
const minProbedRows = 2000

// scopeIsEmpty reports whether the scope is sure to have no rows.
func (l *Loader) scopeIsEmpty(ctx context.Context, t *table) bool {
	scope, err := scopeCells(l.spec, l.target)
	if err != nil {
		return false
	}
	tx, err := l.db.Begin(ctx)
	if err != nil {
		return false
	}
	defer tx.Rollback() //nolint:errcheck // it has only read
	s := newStatement(tx)
	defer s.release()
	rows, err := s.count(ctx, t, scope, " LIMIT 1")
	return err == nil && rows == 0
}

// failed gives an error of writing its place. A table that is gone is described anew next time.
func (l *Loader) failed(err error) error {
	if err == nil {
		return nil
	}
	if db.IsMissingTable(err) && l.spec.Sharded() {
		l.mu.Lock()
		defer l.mu.Unlock()
		clear(l.shards)
	}
	return fmt.Errorf("write to %s: %w", l.target.Label, db.Explain(err))
}
