package target

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// lookup is what a pass knows of the table: first what it has read, then also what its plans have written.
type lookup struct {
	input
	s    *db.Statement
	lock bool // it locks the rows that it reads
	// sure makes it find every other spelling of a key. Otherwise a key that is wrongly taken for new fails to
	// insert, and is looked up again.
	sure bool
	// locked holds the stored row of each key, if a backfill's check has just read them all.
	locked map[string]row.Cells

	// In a keyed mode:
	entries []*entry // for each row; nil where there is nothing to write
	byKey   map[uint64]*entry
	wanted  map[*table]*wanted
	relied  []uint64 // the hashes of the stored keys that it read
	aliased bool     // a key was found under another spelling
	// In an append: the unique values that are in use, with true for those of this pass's rows.
	taken map[uniqueValue]bool

	spare []entry
	arena row.Arena
}

// entry is what is known of one spelling of a key.
type entry struct {
	t     *table
	key   row.Cells
	hash  uint64
	found bool // the table was seen to hold the key, spelled so
	entryState
}

// entryState is the part of an entry that a plan changes.
type entryState struct {
	alias *entry    // the entry of the stored spelling, where that is another
	cells row.Cells // the row as it stands, with absent cells where that is not known; nil if there is none
	plan  int       // the number of the last plan that wrote the row
	write int       // and its place in that plan
}

// stored returns the entry of the key as the table spells it.
func (e *entry) stored() *entry { return cmp.Or(e.alias, e) }

// uniqueValue is a value of a unique index.
type uniqueValue struct {
	index *db.Key
	value string
}

// wanted is what a pass asks of one table.
type wanted struct {
	entries []*entry
	widest  []int // for each column, the longest cell plus one; 0 if no row names it
	lacking bool  // some row could not be a new one
}

// undoLog lists the changes to a lookup that may have to be reverted.
type undoLog []lookupChange

// lookupChange holds an entry's former state, or else a value that was not taken.
type lookupChange struct {
	entry *entry
	was   entryState
	taken uniqueValue
}

func (u *undoLog) remember(e *entry) { *u = append(*u, lookupChange{entry: e, was: e.entryState}) }

// revert takes back all but the first changes of a log.
func (l *lookup) revert(log *undoLog, keep int) {
	for _, c := range slices.Backward((*log)[keep:]) {
		if c.entry != nil {
			c.entry.entryState = c.was
		} else {
			delete(l.taken, c.taken)
		}
	}
	*log = (*log)[:keep]
}

// existing returns a key's entry, or nil and the slot for one.
func (l *lookup) existing(t *table, key row.Cells, hash uint64) (*entry, uint64) {
	for ; ; hash++ {
		if e := l.byKey[hash]; e == nil || e.t == t && bytes.Equal(e.key, key) {
			return e, hash
		}
	}
}

func (l *lookup) entry(t *table, key row.Cells) (e *entry, made bool) {
	hash := t.hash(key)
	e, slot := l.existing(t, key, hash)
	if e != nil {
		return e, false
	}
	if len(l.spare) == 0 {
		l.spare = make([]entry, min(len(l.rows), 512))
	}
	e, l.spare = &l.spare[0], l.spare[1:]
	*e = entry{t: t, key: key, hash: hash}
	l.byKey[slot] = e
	return e, true
}

// readRows gives each row the entry of its key, with the stored row if there is one. It does not read held rows.
func (l *lookup) readRows(ctx context.Context, held []bool) error {
	l.entries, l.byKey, l.wanted = make([]*entry, len(l.rows)), map[uint64]*entry{}, map[*table]*wanted{}
	if held == nil {
		l.byKey = make(map[uint64]*entry, len(l.rows))
	}
	for i, t := range l.tables {
		if t != nil && (held == nil || !held[i]) {
			l.entries[i] = l.want(t, l.s.Split(l.rows[i].Cells))
		}
	}
	for t, w := range l.wanted {
		// A row that lacks a column is never inserted, so nothing else would find its key.
		if err := l.read(ctx, t, w.entries, l.lock, l.sure || w.lacking, nil); err != nil {
			return err
		}
	}
	l.addHeld(held)
	return nil
}

// want notes that a row's key and columns are to be read. It returns nil if the key has no value.
func (l *lookup) want(t *table, cells []row.Cell) *entry {
	key, whole := l.arena.Pick(cells, t.Key.Columns)
	if !whole {
		return nil
	}
	w := l.wanted[t]
	if w == nil {
		w = &wanted{widest: make([]int, len(t.Columns))}
		l.wanted[t] = w
	}
	for at, cell := range cells {
		if cell.State != row.Absent {
			w.widest[at] = max(w.widest[at], len(cell.Data)+1)
		}
	}
	w.lacking = w.lacking || t.lacking(cells) >= 0
	e, made := l.entry(t, key)
	if made {
		w.entries = append(w.entries, e)
	}
	return e
}

// read reads the stored rows of some entries of a table. If log is given, the pass may have written those rows itself.
func (l *lookup) read(ctx context.Context, t *table, entries []*entry, lock, sure bool, log *undoLog) error {
	if l.locked != nil {
		for _, e := range entries {
			l.learn(e, l.s.Split(l.locked[string(e.key)]), log)
		}
		return nil
	}
	var columns []int
	for at, widest := range l.wanted[t].widest {
		if widest > 0 || at == t.Version {
			columns = append(columns, at)
		}
	}
	keys := make([]row.Cells, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	f := newFinder(l.s, t, &t.Key, columns)
	if lock {
		f.lock = l.s.Tx.DB().ForUpdate
	}
	return f.find(ctx, keys, sure, func(i int, stored []row.Cell) { l.learn(entries[i], stored, log) })
}

// learn records the stored row of an entry's key.
func (l *lookup) learn(e *entry, cells []row.Cell, log *undoLog) {
	t, stored := e.t, e
	if key, _ := l.arena.Pick(cells, t.Key.Columns); !bytes.Equal(key, e.key) {
		stored, _ = l.entry(t, key)
	}
	if log != nil {
		log.remember(e)
		log.remember(stored)
	}
	if stored != e {
		e.alias, l.aliased = stored, true
	}
	for at, widest := range l.wanted[t].widest {
		// A value far longer than any of the batch's differs from them all, and need not be kept.
		if len(cells[at].Data) > 2*widest+100 {
			cells[at] = row.Cell{}
		}
	}
	stored.found = stored.found || log == nil
	stored.cells = l.arena.Add(cells)
	l.relied = append(l.relied, stored.hash)
}

// readAgain looks up and locks those keys of a range of rows that are taken for new.
func (l *lookup) readAgain(ctx context.Context, from, to int, log *undoLog) error {
	entries, listed := map[*table][]*entry{}, map[*entry]bool{}
	for _, e := range l.entries[from:to] {
		if e != nil && e.stored().cells == nil && !listed[e] {
			entries[e.t], listed[e] = append(entries[e.t], e), true
		}
	}
	for t, entries := range entries {
		if err := l.read(ctx, t, entries, true, false, log); err != nil {
			return err
		}
	}
	return nil
}

// readUniqueValues finds which of the rows' unique values the table has, so that an append can
// reject those rows without trying each. It may miss one that is spelled otherwise.
func (l *lookup) readUniqueValues(ctx context.Context) error {
	l.taken = make(map[uniqueValue]bool, len(l.rows))
	values := map[*table][][]row.Cells{}
	for i, t := range l.tables {
		if t == nil || t.Triggers {
			continue
		}
		if values[t] == nil {
			values[t] = make([][]row.Cells, len(t.unique))
		}
		cells, byIndex := l.s.Split(l.rows[i].Cells), values[t]
		for n := range t.unique {
			if value, whole := l.arena.Pick(cells, t.unique[n].Columns); whole {
				byIndex[n] = append(byIndex[n], value)
			}
		}
	}
	for t, byIndex := range values {
		for n := range t.unique {
			k := &t.unique[n]
			take := func(value row.Cells) { l.taken[uniqueValue{k, string(value)}] = false }
			if err := storedKeys(ctx, l.s, t, k, byIndex[n], take); err != nil {
				return err
			}
		}
	}
	return nil
}

// expectedWrites returns how many of n rows a plan should have room for.
func (l *lookup) expectedWrites(n int) int {
	if l.entries != nil {
		return min(n, len(l.byKey))
	}
	return n
}
