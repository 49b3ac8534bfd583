package target

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// lookupSource is a table in which values are looked up.
type lookupSource struct {
	job.LookupTable
	set *tableSet
}

// value is one spelling of a value to look up.
type value struct {
	key     row.Cells // its one cell
	id      []byte    // what is stored for it; nil unless exactly one row has it
	fault   string    // why it has no id, unless that is that no row has it
	several bool

	missing  bool // no row had it when it was first looked up
	firstRow int  // and this is the first row that needs it
	created  bool
}

// valueSet is the distinct values that some rows look up in one table. Nothing is kept from one batch to the next,
// so memory does not depend on the table, and no answer is stale.
type valueSet struct {
	*lookupSource
	t      *table // its Key is the column that is matched, whether or not that is unique
	s      *db.Statement
	byText map[string]*value
	all    []*value
	arena  row.Arena
}

func (l *lookupSource) open(ctx context.Context, s *db.Statement) (*valueSet, error) {
	t, err := l.set.table(ctx, "", s.Tx)
	if err != nil {
		return nil, err
	}
	if !l.Unique {
		clone := *t
		clone.Key, t = *t.keyOf([]int{0}), &clone
	}
	return &valueSet{lookupSource: l, t: t, s: s, byText: map[string]*value{}}, nil
}

// keyOf returns a key that finds rows by some columns, and leaves the choice of an index to the database.
func (t *table) keyOf(columns []int) *db.Key {
	k := &db.Key{Columns: columns}
	for _, at := range columns {
		k.Terms = append(k.Terms, t.Quoted[at])
	}
	return k
}

func (set *valueSet) add(cell row.Cell) *value {
	v := set.byText[string(cell.Data)]
	if v == nil {
		v = &value{key: set.arena.Add([]row.Cell{cell})}
		set.byText[string(cell.Data)], set.all = v, append(set.all, v)
	}
	return v
}

func keysOf(values []*value) []row.Cells {
	keys := make([]row.Cells, len(values))
	for i, v := range values {
		keys[i] = v.key
	}
	return keys
}

// find gives values their ids, by the table's own idea of equality. It may lock their rows.
func (set *valueSet) find(ctx context.Context, values []*value, lock string) (err error) {
	// In order, neighbours share the pages of the index, which saves MySQL a sixth of its time.
	t, values := set.t, slices.Clone(values)
	slices.SortFunc(values, func(a, b *value) int { return bytes.Compare(a.key, b.key) })
	several := func(v *value) { v.id, v.several, v.fault = nil, true, "matches several rows of "+set.Label }
	if !set.Unique {
		// Each group of equal values is one row of this answer, so the finder can treat them as unique.
		f := newFinder(set.s, t, &t.Key, []int{0})
		f.lock = " GROUP BY " + t.Quoted[0] + " HAVING COUNT(*) > 1"
		err = f.find(ctx, keysOf(values), true, func(i int, _ []row.Cell) { several(values[i]) })
		values = slices.DeleteFunc(values, func(v *value) bool { return v.several })
	}
	if err == nil {
		f := newFinder(set.s, t, &t.Key, positions(t.Columns))
		f.lock = lock
		err = f.find(ctx, keysOf(values), true, func(i int, stored []row.Cell) {
			switch v, id := values[i], stored[len(stored)-1:]; {
			case v.id != nil || v.several:
				several(v)
			case id[0].State != row.Present:
				v.fault = "matches a row of " + set.Label + " whose key is NULL"
			default:
				v.id = set.arena.Add(id).At(0).Data
			}
		})
	}
	if err != nil {
		return fmt.Errorf("look up in %s: %w", set.Label, err)
	}
	return nil
}

// create gives missing values new rows, in their order. Two may be spellings of one value, and another job may be
// creating some too, so after a refusal it takes each half by itself.
func create(ctx context.Context, set *valueSet, values []*value) error {
	if len(values) == 0 {
		return nil
	}
	tx := set.s.Tx
	if err := tx.Save(ctx); err != nil {
		return err
	}
	writes := make([]rowWrite, len(values))
	for i, v := range values {
		writes[i] = rowWrite{t: set.t, cells: set.rowOf(v)}
	}
	switch refusal := tx.Undo(ctx, set.set.writeRows(ctx, tx, writes)); {
	case refusal == nil:
		for _, v := range values {
			v.created, v.fault = true, "was stored otherwise by a trigger of "+set.Label
		}
		return set.find(ctx, values, "")
	case !db.IsReject(refusal):
		return fmt.Errorf("create rows in %s: %w", set.Label, refusal)
	case len(values) == 1:
		values[0].fault = "cannot be created in " + set.Label + ": " + db.Message(refusal)
		return set.find(ctx, values, lockToSeeCommits(ctx, tx))
	}
	for half := range slices.Chunk(values, (len(values)+1)/2) {
		if err := set.find(ctx, half, ""); err != nil {
			return err
		}
		lacking := slices.DeleteFunc(slices.Clone(half), func(v *value) bool { return v.id != nil })
		if err := create(ctx, set, lacking); err != nil {
			return err
		}
	}
	return nil
}

// rowOf returns a row of the lookup table that names only a value.
func (set *valueSet) rowOf(v *value) row.Cells { return set.arena.Add(set.t.cellsOfKey(v.key)) }

// lockToSeeCommits returns the clause without which a transaction would read rows as they once were, if it needs one.
func lockToSeeCommits(ctx context.Context, tx *db.Tx) string {
	if server, _ := tx.DB().Server(ctx); server.ReadCommitted { // Begin has asked it
		return ""
	}
	return tx.DB().ForUpdate
}

// writeRows does some writes, and fails if the database refuses one or would silently alter it.
func (ts *tableSet) writeRows(ctx context.Context, tx *db.Tx, writes []rowWrite) error {
	p := newPass(ts, nil, tx, input{}, false)
	defer p.release()
	for _, w := range writes {
		if w.t.Screen == nil {
			break
		}
		if reason := w.t.Screen(p.s.Split(w.cells)); reason != "" {
			return &db.Error{Kind: db.Refused, Message: reason}
		}
	}
	return p.execute(ctx, writes)
}
