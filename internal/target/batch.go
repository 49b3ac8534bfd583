package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// batch is one call of Write.
type batch struct {
	*Loader
	number int64
	rows   []row.Row
	tables []*table
	fence  Fence
	hashes []uint64 // of each row's key; nil if no row may be put off
	later  []bool
}

func (b *batch) mayLoadEarly() bool {
	return len(b.rows) > 0 && b.spec.Version == "" && !slices.ContainsFunc(b.tables, func(t *table) bool {
		// Under REPEATABLE READ, an early batch could not see what was committed before its turn.
		return t == nil || t.sqlite() || t.ordered || b.keyed && !t.server.ReadCommitted
	})
}

func (b *batch) loadAtTurn(ctx context.Context) error {
	if b.turns.view().committed >= b.number {
		return nil
	}
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a failed rollback drops the connection, which ends the transaction too
	if err := b.fence.Check(ctx, tx); err != nil {
		return err
	}
	if err := b.fence.Hold(ctx, tx); err != nil {
		return err
	}
	p, out, err := b.load(ctx, tx, nil)
	if err != nil {
		return b.failed(err)
	}
	return b.commit(ctx, tx, p, out)
}

// load writes the batch's rows, but for those that are put off and, in a backfill, those that are stale.
func (b *batch) load(ctx context.Context, tx *db.Tx, later []bool) (*pass, Outcome, error) {
	checked, err := b.checkReads(ctx, tx)
	if err != nil {
		return nil, Outcome{}, err
	}
	p := b.newPass(tx, checked.rows, checked.tables)
	p.later, p.locked = later, checked.locked
	p.lock = p.lock || p.locked != nil
	out, err := p.run(ctx)
	out.Stale = checked.stale
	out.Unmatched += checked.gone
	return p, out, err
}

// errTooEarly means that a batch must be written again at its turn.
var errTooEarly = errors.New("the batch was loaded too early")

// loadEarly writes a batch though earlier ones may not be committed. Its locks keep them from the
// rows that it wrote; what it only read is checked at its turn.
func (b *batch) loadEarly(ctx context.Context) error {
	v := b.turns.view()
	if b.hashes != nil {
		var earlier []keySet
		v, earlier = b.turns.earlier(b.number)
		b.putOff(earlier)
	}
	began := time.Now()
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return errTooEarly
	}
	defer tx.Rollback() //nolint:errcheck // a failed rollback drops the connection, which ends the transaction too
	if v.committed >= b.number-1 {
		if err := b.fence.Check(ctx, tx); err != nil {
			return err
		}
	}
	if b.fence.Hold(ctx, tx) != nil {
		return errTooEarly
	}
	loading, loaded := b.turns.bound(ctx, b.number)
	p, out, err := b.load(loading, tx, b.later)
	loaded()
	if err != nil || !b.turns.hold(ctx, b.number, v, time.Since(began), len(p.updated) > 0 || b.checksReads()) {
		return errTooEarly
	}
	if b.turns.view().committed >= b.number {
		return nil
	}
	if !b.turns.undisturbed(v.committed, b.number, &p.footprint) {
		return errTooEarly
	}
	if err := b.writeLater(ctx, tx, p, &out); err != nil {
		return err
	}
	if !stillMissing(ctx, tx, p.missed) {
		return errTooEarly
	}
	return b.commit(ctx, tx, p, out)
}

// stillMissing reports whether the table is sure to lack every one of the keys.
func stillMissing(ctx context.Context, tx *db.Tx, missed []*entry) bool {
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
