package target

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// entry is what a pass knows of one spelling of a key.
type entry struct {
	t     *table
	key   row.Cells
	hash  uint64
	found bool // the table was seen to hold the key, spelled so
	state
}

// state is the part of an entry that a plan changes.
type state struct {
	alias *entry    // the entry of the stored spelling, where that is another
	cells row.Cells // the row as it stands, with absent cells where that is not known; nil if there is none
	round int       // the last plan that wrote the row
	step  int       // and the step of it
}

func (e *entry) identity() *entry {
	if e.alias != nil {
		return e.alias
	}
	return e
}

// cut appends a row's key to an arena, and returns it.
func cut(arena *row.Cells, x *index, cells []row.Cell) (key row.Cells, whole bool) {
	from := reserve(arena)
	*arena, whole = x.appendKey(*arena, cells)
	return slices.Clip((*arena)[from:]), whole
}

// reserve starts a new block where an arena's is nearly full, which spares copying it.
func reserve(arena *row.Cells) (from int) {
	const block, room = 64 << 10, 1 << 10
	if cap(*arena)-len(*arena) < room {
		*arena = make(row.Cells, 0, block)
	}
	return len(*arena)
}

// existing returns a key's entry, or nil and the place for one.
func (p *pass) existing(t *table, key row.Cells, hash uint64) (*entry, uint64) {
	for ; ; hash++ {
		if e := p.byKey[hash]; e == nil || e.t == t && bytes.Equal(e.key, key) {
			return e, hash
		}
	}
}

func (p *pass) entry(t *table, key row.Cells) (e *entry, made bool) {
	hash := t.hash(key)
	e, place := p.existing(t, key, hash)
	if e != nil {
		return e, false
	}
	if len(p.spare) == 0 {
		p.spare = make([]entry, min(len(p.rows), 512))
	}
	e, p.spare = &p.spare[0], p.spare[1:]
	*e = entry{t: t, key: key, hash: hash}
	p.byKey[place] = e
	return e, true
}

// question is what a pass asks of one table.
type question struct {
	entries []*entry
	widest  []int // for each column, the longest cell plus one; 0 if no row names it
	lacking bool  // some row could not be a new one
}

func (q *question) add(t *table, cells []row.Cell) {
	for at, cell := range cells {
		if cell.State != row.Absent {
			q.widest[at] = max(q.widest[at], len(cell.Data)+1)
		}
	}
	q.lacking = q.lacking || t.lacking(cells) >= 0
}

// lookUp gives each row the entry of its key, with the stored row if there is one.
func (p *pass) lookUp(ctx context.Context) error {
	p.entries, p.byKey, p.questions = make([]*entry, len(p.rows)), map[uint64]*entry{}, map[*table]*question{}
	if p.held == nil {
		p.byKey = make(map[uint64]*entry, len(p.rows))
	}
	for i, t := range p.tables {
		if t == nil || p.putsOff(i) || p.held != nil && p.held[i] {
			continue
		}
		cells := p.s.split(p.rows[i].Cells)
		key, whole := cut(&p.arena, &t.key, cells)
		if !whole {
			continue
		}
		q := p.questions[t]
		if q == nil {
			q = &question{widest: make([]int, len(t.columns))}
			p.questions[t] = q
		}
		q.add(t, cells)
		e, made := p.entry(t, key)
		if p.entries[i] = e; made {
			q.entries = append(q.entries, e)
		}
	}
	for t, q := range p.questions {
		if err := p.ask(ctx, t, q); err != nil {
			return err
		}
	}
	// Being held does not settle a row whose key another row of the batch may write.
	var key row.Cells
	for i, held := range p.held {
		if t := p.tables[i]; held {
			p.s.cells = t.key.head(p.s.cells[:0], p.rows[i].Cells)
			key, _ = t.key.appendKey(key[:0], p.s.cells)
			p.relied = append(p.relied, t.hash(key))
			p.entries[i], _ = p.existing(t, key, t.hash(key))
		}
	}
	return nil
}

func (p *pass) ask(ctx context.Context, t *table, q *question) error {
	if p.locked != nil {
		for _, e := range q.entries {
			p.learn(e, p.s.split(p.locked[string(e.key)]), nil)
		}
		return nil
	}
	keys := make([]row.Cells, len(q.entries))
	for i, e := range q.entries {
		keys[i] = e.key
	}
	// A key that is wrongly taken for new fails to insert, and is looked up again. One that is
	// never inserted has no such check.
	sure := q.lacking || p.spec.Mode == job.Update || p.readOnly
	return p.finderFor(t, p.lock).find(ctx, keys, sure, func(i int, stored []row.Cell) { p.learn(q.entries[i], stored, nil) })
}

func (p *pass) finderFor(t *table, lock bool) *finder {
	var columns []int
	for at, widest := range p.questions[t].widest {
		if widest > 0 || at == t.version {
			columns = append(columns, at)
		}
	}
	return p.s.finder(t, &t.key, columns, lock)
}

// learn records the stored row of an entry's key. If undo is given, the row may be its plan's.
func (p *pass) learn(e *entry, stored []row.Cell, undo *plan) {
	t, identity := e.t, e
	if key, _ := cut(&p.arena, &t.key, stored); !bytes.Equal(key, e.key) {
		identity, _ = p.entry(t, key)
	}
	if undo != nil {
		undo.remember(e)
		undo.remember(identity)
	}
	if identity != e {
		e.alias, p.aliased = identity, true
	}
	from, widest := reserve(&p.arena), p.questions[t].widest
	for at, cell := range stored {
		// A value far longer than any of the batch's differs from them all, and need not be kept.
		if len(cell.Data) > 2*widest[at]+100 {
			cell = row.Cell{}
		}
		p.arena = p.arena.Append(cell)
	}
	identity.found = identity.found || undo == nil
	identity.cells = slices.Clip(p.arena[from:])
	p.relied = append(p.relied, identity.hash)
}

// lookAgain looks up a row's key that was taken for new, and reports whether the table has it.
func (p *pass) lookAgain(ctx context.Context, i int, undo *plan) (found bool, err error) {
	e := p.entries[i]
	if e == nil || e.identity().cells != nil {
		return false, nil
	}
	err = p.finderFor(e.t, true).pinpoint(ctx, []row.Cells{e.key}, func(_ int, stored []row.Cell) {
		p.learn(e, stored, undo)
		found = true
	})
	return found, err
}

// takenKey is a value of a unique index.
type takenKey struct {
	x   *index
	key string
}

// lookForDuplicates finds which of the rows' unique values the table has, so that an append can
// reject those rows without trying each. It may miss one that is spelled otherwise.
func (p *pass) lookForDuplicates(ctx context.Context) error {
	p.taken = make(map[takenKey]struct{}, len(p.rows))
	wanted := map[*table][][]row.Cells{}
	for i, t := range p.tables {
		if t == nil || t.triggers || p.putsOff(i) {
			continue
		}
		if wanted[t] == nil {
			wanted[t] = make([][]row.Cells, len(t.unique))
		}
		cells, keys := p.s.split(p.rows[i].Cells), wanted[t]
		for n := range t.unique {
			if key, whole := cut(&p.arena, &t.unique[n], cells); whole {
				keys[n] = append(keys[n], key)
			}
		}
	}
	for t, keys := range wanted {
		for n := range t.unique {
			x := &t.unique[n]
			err := p.s.storedKeys(ctx, t, x, keys[n], func(key row.Cells) { p.taken[takenKey{x, string(key)}] = struct{}{} })
			if err != nil {
				return err
			}
		}
	}
	return nil
}
