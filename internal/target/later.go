package target

import (
	"context"
	"math/bits"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// A few troublesome rows would slow their whole batch: a key that an uncommitted batch also has
// makes the two wait for each other, and a repeated key or a refused row spoils a bulk insert. So a
// batch puts such rows off, and writes them at its turn in a second pass. That keeps each key's rows
// in order, which is all that matters where rows can clash in only one index, and in only one spelling.

// keySet holds the hashes of a batch's keys, none of them zero. It is several times faster than a
// map, and unlike a Bloom filter it does not give every batch a few rows to put off.
type keySet []uint64

func newKeySet(keys int) keySet { return make(keySet, 1<<bits.Len(uint(keys+keys/3))) }

// place returns where a hash is, or else a zero where it would go.
func (s keySet) place(hash uint64) *uint64 {
	for i := hash; ; i++ {
		if at := &s[i&uint64(len(s)-1)]; *at == hash || *at == 0 {
			return at
		}
	}
}

// announce tells later batches of this one's keys, and marks the rows that repeat one.
func (b *batch) announce() {
	keys := newKeySet(0)
	defer func() { b.turns.announce(b.number, keys) }()
	if b.spec.Weights || b.keysVary.Load() { // lines never repeat a key
		return
	}
	keys = newKeySet(len(b.rows))
	hashes, later := make([]uint64, len(b.rows)), make([]bool, len(b.rows))
	var cells []row.Cell
	var key row.Cells
	for i, t := range b.tables {
		if t.sole == nil || b.rows[i].More {
			return
		}
		if t.serial < 0 {
			cells = t.sole.head(cells[:0], b.rows[i].Cells)
		} else if cells = b.rows[i].Cells.Split(cells[:0]); cells[t.serial].State == row.Present {
			return
		}
		var whole bool
		if key, whole = t.sole.appendKey(key[:0], cells); whole {
			hashes[i] = t.hash(key)
			at := keys.place(hashes[i])
			later[i], *at = *at != 0, hashes[i]
		}
	}
	b.hashes, b.later = hashes, later
}

// putOff marks the rows whose keys earlier batches have.
func (b *batch) putOff(earlier []keySet) {
	for _, keys := range earlier {
		for i, hash := range b.hashes {
			b.later[i] = b.later[i] || hash != 0 && *keys.place(hash) != 0
		}
	}
}

func (p *pass) putsOff(i int) bool { return p.later != nil && p.later[i] }

// mayPutOff reports whether a statement may skip rows of a table. A hidden trigger could store a
// row otherwise than it was sent, which would then look skipped.
func (p *pass) mayPutOff(t *table) bool { return p.lenient && t.guarded && !t.blind }

// updateLeniently updates the rows of a group that the database takes, and finds the others by
// reading them back. Any that is neither as it was sent nor as it stood has been altered.
func (p *pass) updateLeniently(ctx context.Context, g *group, columns []int) error {
	p.s.lenient, p.s.skipped = true, 0
	err := p.s.update(ctx, g.t, columns, g.steps)
	if p.s.lenient = false; err != nil || p.s.skipped == 0 {
		return err
	}
	keys := make([]row.Cells, len(g.steps))
	for i, st := range g.steps {
		keys[i] = st.entry.key
	}
	var cells []row.Cell
	holds := func(stored []row.Cell, want row.Cells) bool {
		cells = want.Split(cells[:0])
		return !slices.ContainsFunc(columns, func(at int) bool {
			return !slices.Contains(g.t.key.columns, at) && (cells[at].State == row.Absent || g.t.changes(at, stored[at], cells[at]))
		})
	}
	skipped, altered := p.s.skipped, false
	err = p.s.finder(g.t, &g.t.key, columns, false).find(ctx, keys, false, func(i int, stored []row.Cell) {
		if st := &g.steps[i]; !holds(stored, st.cells) {
			p.skipped, skipped, altered = append(p.skipped, st.row), skipped-1, altered || !holds(stored, st.before)
		}
	})
	if err == nil && (altered || skipped != 0) {
		err = errSkipped
	}
	return err
}

// findSkipped finds the rows of a group that a lenient insert skipped. They are known only if
// their keys are missing, since a key that is there may be another row's.
func (p *pass) findSkipped(ctx context.Context, g *group, x *index) error {
	var keys []row.Cells
	missing := map[string]int{}
	for _, st := range g.steps {
		if key, whole := cut(&p.arena, x, p.s.split(st.cells)); whole {
			keys, missing[string(key)] = append(keys, key), st.row
		}
	}
	err := p.s.storedKeys(ctx, g.t, x, keys, func(key row.Cells) { delete(missing, string(key)) })
	if err != nil {
		return err
	}
	if int64(len(missing)) != p.s.skipped {
		return errSkipped
	}
	for _, i := range missing {
		p.skipped = append(p.skipped, i)
	}
	return nil
}

// writeLater writes the rows that a pass put off, and adds what became of them to its outcome.
func (b *batch) writeLater(ctx context.Context, tx *db.Tx, first *pass, out *Outcome) error {
	var rows []row.Row
	var tables []*table
	var places []int
	for i, later := range b.later {
		if later {
			rows, tables, places = append(rows, b.rows[i]), append(tables, b.tables[i]), append(places, i)
		}
	}
	if rows == nil {
		return nil
	}
	p := b.newPass(tx, rows, tables)
	p.habits = &b.laterHabits
	more, err := p.run(ctx)
	if err != nil {
		return errTooEarly
	}
	if first.aliased || p.aliased || p.collided {
		b.keysVary.Store(true)
		return errTooEarly
	}
	first.updated = append(first.updated, p.updated...)
	out.Counts = out.Plus(more.Counts)
	rejects, before := make([]job.Reject, 0, len(out.Rejects)+len(more.Rejects)), 0
	for i, reject := range more.Rejects {
		upTo, _ := slices.BinarySearch(first.rejected, places[p.rejected[i]])
		rejects, before = append(append(rejects, out.Rejects[before:upTo]...), reject), upTo
	}
	out.Rejects = append(rejects, out.Rejects[before:]...)
	return nil
}
