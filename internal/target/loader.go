package target

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Fence ties a batch's transaction to the ledger. Its errors go through database.Classify: Redo
// starts the batch again, and any other ends Write with that error.
type Fence interface {
	// Check comes first in any transaction that is begun at the batch's turn.
	Check(ctx context.Context, tx *database.Tx) error
	// Seal comes at the batch's turn, last before COMMIT.
	Seal(ctx context.Context, tx *database.Tx, out Outcome) error
}

// Loader writes one run's rows from one process. It is safe for concurrent use.
type Loader struct {
	db     *database.DB
	spec   job.Target
	target job.Table
	keyed  bool
	wait   func(error)
	seed   uint64

	turns     *turns
	habits    habits
	refresh   refresh
	noLoading atomic.Bool // LOAD DATA was refused

	mu      sync.Mutex
	shards  map[string]*table // an unsharded target's one table is under ""
	created map[string]bool
}

// NewLoader returns a loader for a table as Describe or Create gave it. One without columns gets
// no rows. Unless it is nil, wait hears why a batch is being retried, and nil when that is over.
func NewLoader(db *database.DB, spec job.Target, table job.Table, wait func(error)) *Loader {
	l := &Loader{db: db, spec: spec, target: table, keyed: keyed(spec), wait: wait, turns: newTurns(), created: map[string]bool{}}
	l.seed = rand.Uint64() //nolint:gosec // it only spreads hashes
	if l.keyed {
		l.habits.needed = 1
	}
	return l
}

// Advance notes that every batch up to number is committed, here or elsewhere.
func (l *Loader) Advance(number int64) { l.turns.advance(number, nil) }

// Apply writes rows as if one by one, in order, and leaves the commit to the caller. It locks the
// rows that it compares with, so any number of writers may use it at once. Shards must have been
// through Prepare. After an error, the transaction must be rolled back.
func (l *Loader) Apply(ctx context.Context, tx *database.Tx, rows []row.Row) (Outcome, error) {
	tables, err := l.tablesOf(ctx, rows, tx)
	if err != nil {
		return Outcome{}, err
	}
	p := l.newPass(tx, rows, tables)
	p.lock = true
	out, err := p.run(ctx)
	return out, l.failed(err)
}

// Write commits a batch after all earlier ones, loading it beforehand where that is safe. It retries
// what can be redone. It returns nil at once if Advance has told of the batch's commit.
func (l *Loader) Write(ctx context.Context, number int64, rows []row.Row, fence Fence) error {
	b := batch{Loader: l, number: number, rows: rows, fence: fence}
	err := database.Retry(ctx, l.wait, func() (err error) {
		b.tables, err = l.tablesOf(ctx, rows, nil)
		return err
	})
	if err != nil {
		return err
	}
	early := b.mayLoadEarly()
	if early && l.keyed && !l.spec.Sharded() {
		l.considerSnapshot(ctx, number, b.tables[0], rows[0].Cells)
	}
	v, err := l.turns.await(ctx, number, early)
	if err != nil {
		return err
	}
	if v.committed < number-1 {
		err := b.loadEarly(ctx, v)
		l.turns.loadedEarly(number, err == nil)
		if !errors.Is(err, errTooEarly) && database.Classify(err) != database.Redo {
			return database.Explain(err)
		}
		if _, err := l.turns.await(ctx, number, false); err != nil {
			return err
		}
	}
	return database.Retry(ctx, l.wait, func() error {
		err := b.loadAtTurn(ctx)
		if err != nil {
			l.turns.makeWay()
		}
		return err
	})
}

// batch is one call of Write.
type batch struct {
	*Loader
	number int64
	rows   []row.Row
	tables []*table
	fence  Fence
}

func (b *batch) mayLoadEarly() bool {
	return len(b.rows) > 0 && b.spec.Version == "" && !slices.ContainsFunc(b.tables, func(t *table) bool {
		// Under REPEATABLE READ, an early batch could not see what was committed before its turn.
		return t == nil || t.sqlite() || t.ordered || b.keyed && !t.server.ReadCommitted
	})
}

func (b *batch) loadAtTurn(ctx context.Context) error {
	v := b.turns.view()
	if v.committed >= b.number {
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
	p := b.newPass(tx, b.rows, b.tables)
	p.known = v.known
	out, err := p.run(ctx)
	if err != nil {
		return b.failed(err)
	}
	return b.commit(ctx, tx, p, out)
}

// errTooEarly means that a batch must be written again at its turn.
var errTooEarly = errors.New("the batch was loaded too early")

// loadEarly writes a batch while earlier ones are not yet committed. Its locks keep them from the
// rows that it wrote; what it only read is checked at its turn.
func (b *batch) loadEarly(ctx context.Context, v view) error {
	began := time.Now()
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return errTooEarly
	}
	defer tx.Rollback()
	p := b.newPass(tx, b.rows, b.tables)
	p.known = v.known
	out, err := p.run(ctx)
	if err != nil || !b.turns.hold(ctx, b.number, v, time.Since(began), len(p.updated) > 0) {
		return errTooEarly
	}
	if b.turns.view().committed >= b.number {
		return nil
	}
	if !b.turns.undisturbed(v.committed, b.number, &p.footprint) || !stillMissing(ctx, tx, p.missed) {
		return errTooEarly
	}
	return b.commit(ctx, tx, p, out)
}

// stillMissing reports whether the table is sure to lack every one of the keys.
func stillMissing(ctx context.Context, tx *database.Tx, missed []*entry) bool {
	keys := map[*table][]row.Cells{}
	for _, e := range missed {
		keys[e.t] = append(keys[e.t], e.key)
	}
	s := newStatement(tx)
	defer s.release()
	missing := true
	for t, keys := range keys {
		err := s.finder(t, &t.key, t.key.columns, false).match(ctx, keys, func([]row.Cell) { missing = false })
		missing = missing && err == nil
	}
	return missing
}

func (b *batch) commit(ctx context.Context, tx *database.Tx, p *pass, out Outcome) error {
	if err := b.fence.Seal(ctx, tx, out); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit to %s: %w", b.target.Label, err)
	}
	b.refresh.saw(len(b.rows), out)
	b.turns.advance(b.number, &p.footprint)
	return nil
}

// failed gives an error of writing its place. A table that is gone is described anew next time.
func (l *Loader) failed(err error) error {
	if err == nil {
		return nil
	}
	if database.IsMissingTable(err) && l.spec.Sharded() {
		l.mu.Lock()
		defer l.mu.Unlock()
		clear(l.shards)
	}
	return fmt.Errorf("write to %s: %w", l.target.Label, database.Explain(err))
}
