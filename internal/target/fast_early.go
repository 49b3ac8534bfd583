package target

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Loading early. Batches commit in order, but the database can load several at once. So a batch is written before
// its turn, and then waits with its transaction open. Its locks keep earlier batches from the rows that it wrote,
// and at its turn it checks that they changed nothing that it read. After any trouble it is written again, at its turn.
//
// Without it, a job keeps only one of the database's cores busy.

// errTooEarly means that a batch must be written again at its turn.
var errTooEarly = errors.New("the batch was loaded too early")

// ExpectDistinctKeys says that no two of the run's rows have one key. A batch then need not know what the ones before
// it wrote, which it cannot where other processes write them.
func (l *Loader) ExpectDistinctKeys() { l.distinct.Store(true) }

// footprint is what a pass took for granted, and what it did that others might have.
type footprint struct {
	relied   []uint64               // the keys of the stored rows that it compared with
	updated  []uint64               // the keys of the stored rows that it changed
	missed   map[*table][]row.Cells // the keys of rejected rows that it took for new
	untraced bool                   // it changed stored rows that updated does not list
	collided bool                   // the database refused a row as a duplicate
	freed    bool                   // it may have freed a unique value
	// contested says that it rejected a row for a unique value that an update could have freed.
	contested bool
}

func (f *footprint) miss(t *table, keys ...row.Cells) {
	if f.missed == nil {
		f.missed = map[*table][]row.Cells{}
	}
	f.missed[t] = append(f.missed[t], keys...)
}

// trace completes the footprint of a pass that has run.
func (p *pass) trace() {
	p.relied, p.contested = p.lookup.relied, p.collided && p.set.keyed
	missed := map[*entry]bool{}
	for i, e := range p.lookup.entries {
		switch f := p.planner.fates[i]; {
		case e == nil:
		case f == updated:
			p.updated = append(p.updated, e.stored().hash)
		case f == rejected && !e.stored().found:
			missed[e.stored()] = true
		case f == inserted: // which proves that the key was new
			delete(missed, e.stored())
		}
	}
	for e := range missed {
		p.miss(e.t, e.key)
	}
}

func (b *batch) mayLoadEarly(server db.Server) bool {
	// Unless it reads what is committed, an early batch could not see what was committed before its turn.
	if len(b.rows) == 0 || b.spec.Version != "" || server.OneWriter || b.keyed && !server.ReadCommitted {
		return false
	}
	if b.reviewed() || b.others != nil { // it must see each row as the batches before have left it
		return false
	}
	return !slices.ContainsFunc(b.tables, func(t *table) bool { return t == nil || t.Ordered })
}

// writeEarly commits the batch, or returns an error that calls for writing it at its turn.
func (b *batch) writeEarly(ctx context.Context) error {
	var d deferral
	if !b.checksReads() { // a backfill defers no rows, and has no new keys
		d = b.announce()
		b.probe(ctx, b.input)
	}
	v, err := b.turns.await(ctx, b.number, true)
	if err != nil || v.committed >= b.number {
		return err
	}
	err = b.loadAndHold(ctx, d)
	if v.committed < b.number-1 {
		b.turns.loadedEarly(b.number, err == nil)
	} else if err != nil {
		b.turns.makeWay()
	}
	return err
}

func (b *batch) loadAndHold(ctx context.Context, d deferral) error {
	v := b.turns.view()
	if d.hashes != nil {
		var earlier []hashSet
		v, earlier = b.turns.earlier(b.number)
		d.markShared(earlier)
	}
	// Overwriting takes repeated keys in its stride, and needs every row.
	defers := slices.Contains(d.marked, true) && !b.expectsAllChanged(b.hints, b.input)
	now := b.input
	if defers {
		now = d.pick(b.input, false)
	}
	began := time.Now()
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return errTooEarly
	}
	defer tx.Rollback()
	if v.committed >= b.number-1 {
		if err := b.fence.Check(ctx, tx); err != nil {
			return err
		}
	}
	if b.fence.Hold(ctx, tx) != nil {
		return errTooEarly
	}
	loading, loaded := b.turns.bound(ctx, b.number)
	p, out, err := b.load(loading, tx, now)
	loaded()
	if err != nil || !b.turns.hold(ctx, b.number, v, time.Since(began), len(p.updated) > 0 || b.checksReads()) {
		return errTooEarly
	}
	if b.turns.view().committed >= b.number {
		return nil
	}
	if b.distinct.Load() {
		p.relied = nil
	}
	if !b.turns.undisturbed(v.committed, b.number, &p.footprint) {
		return errTooEarly
	}
	s := tx.Statement()
	defer s.Release()
	if !allMissing(ctx, s, p.missed) { // before the deferred rows, which may rightly bring those keys
		return errTooEarly
	}
	if defers {
		all, err := b.writeDeferred(ctx, tx, d, p)
		if err != nil {
			return err
		}
		out = all.outcome(b.rows, b.target.Key)
	}
	return b.commit(ctx, tx, p, out)
}
