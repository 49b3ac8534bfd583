package target

import (
	"bytes"
	"context"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

const (
	// listValues keeps a list of long keys under the 16,000 values at which MariaDB would scan.
	listValues = 12_000
	// unionKeys is how many keys are asked about one by one in a statement.
	unionKeys = 32
)

// listed returns how many of keys go into one list.
func listed(s *db.Statement, keys []row.Cells) int {
	limit := min(len(keys), s.Tx.DB().MaxListed, listValues/len(keys[0].Split(nil)))
	return s.Fitting(limit, func(i int) int { return 2*len(keys[i]) + 4 })
}

// keyedRows is the rows of one table by their distinct values in some columns.
type keyedRows struct {
	keys   []row.Cells
	rowsOf [][]int        // for each of keys
	places map[string]int // in keys
}

// byKey divides the rows by their tables, and by their values in some columns.
func (in *input) byKey(s *db.Statement, columns []int) map[*table]*keyedRows {
	var arena row.Arena
	byTable, places := map[*table]*keyedRows{}, positions(in.rows)
	for i, t := range in.tables {
		if t == nil {
			continue
		}
		if byTable[t] == nil {
			byTable[t] = &keyedRows{places: map[string]int{}}
		}
		of := byTable[t]
		key, _ := arena.Pick(s.Head(in.rows[i].Cells, columns), columns)
		if at, seen := of.places[string(key)]; seen {
			of.rowsOf[at] = append(of.rowsOf[at], i)
		} else {
			of.places[string(key)] = len(of.keys)
			of.keys, of.rowsOf = append(of.keys, key), append(of.rowsOf, places[i:i+1:i+1])
		}
	}
	return byTable
}

// finder reads stored rows by a unique index.
type finder struct {
	s       *db.Statement
	t       *table
	index   *db.Key
	columns []int      // what to read, with the index's own
	lock    string     // what ends the statement, such as the clause that locks them
	stored  []row.Cell // the row last read, with absent cells for the other columns
	scratch [][]byte
}

func newFinder(s *db.Statement, t *table, index *db.Key, columns []int) *finder {
	f := &finder{s: s, t: t, index: index, columns: columns, stored: make([]row.Cell, len(t.Columns))}
	for range columns {
		f.scratch = append(f.scratch, make([]byte, 0, 64))
	}
	return f
}

// addColumns adds the select list, and FROM.
func (f *finder) addColumns() {
	for i, at := range f.columns {
		f.s.Between(i, ",")
		f.s.Add(f.t.Readers[at].SQL)
	}
	f.s.Add(" FROM ")
}

func (f *finder) addLookup(keys []row.Cells) {
	f.addColumns()
	if f.index.Name == "" {
		f.s.Add(f.t.Name)
	} else {
		f.s.By(f.index)
	}
	f.s.Where(f.index, keys)
	f.s.Add(f.lock)
}

func (f *finder) decode(values []driver.Value) []row.Cell {
	for i, at := range f.columns {
		f.stored[at] = f.t.Readers[at].Decode(&f.t.Columns[at].Type, values[i], f.scratch[i])
	}
	return f.stored
}

// match hands over each stored row that has one of keys, without saying which.
func (f *finder) match(ctx context.Context, keys []row.Cells, each func(stored []row.Cell)) error {
	for len(keys) > 0 && !f.t.absent {
		n := listed(f.s, keys)
		f.s.Start(&f.t.Table, "SELECT ")
		f.addLookup(keys[:n])
		if err := f.s.Read(ctx, func(values []driver.Value) { each(f.decode(values)) }); err != nil {
			return err
		}
		keys = keys[n:]
	}
	return nil
}

// storedKeys is match for the index's own cells, which hold only during the call.
func storedKeys(
	ctx context.Context, s *db.Statement, t *table, k *db.Key, keys []row.Cells, each func(row.Cells),
) error {
	var key row.Cells
	return newFinder(s, t, k, k.Columns).match(ctx, keys, func(stored []row.Cell) {
		key, _ = k.Append(key[:0], stored)
		each(key)
	})
}

// allMissing reports whether the tables are sure to lack every one of their keys.
func allMissing(ctx context.Context, s *db.Statement, keys map[*table][]row.Cells) bool {
	missing := true
	for t, keys := range keys {
		err := storedKeys(ctx, s, t, &t.Key, keys, func(row.Cells) { missing = false })
		missing = missing && err == nil
	}
	return missing
}

// find hands over, for each of some distinct keys that the table has by its own idea of equality, its place in keys
// and the stored row. Unless sure is set, it may miss a key whose stored row another of keys spells exactly.
func (f *finder) find(ctx context.Context, keys []row.Cells, sure bool, each func(i int, stored []row.Cell)) error {
	places := make(map[uint64]int, min(len(keys), f.s.Tx.DB().MaxListed))
	var key row.Cells
	for from := 0; from < len(keys); {
		some := keys[from : from+listed(f.s, keys[from:])]
		clear(places)
		for i, key := range some {
			places[f.t.hash(key)] = i
		}
		matched, respelled := make([]bool, len(some)), false
		err := f.match(ctx, some, func(stored []row.Cell) {
			key, _ = f.index.Append(key[:0], stored)
			if i, ok := places[f.t.hash(key)]; len(some) == 1 || ok && bytes.Equal(key, some[i]) {
				matched[i] = true
				each(from+i, stored)
			} else {
				respelled = true
			}
		})
		if err == nil && (respelled || sure && f.t.loose(f.index) && slices.Contains(matched, true)) {
			var rest []int
			for i := range some {
				if !matched[i] {
					rest = append(rest, from+i)
				}
			}
			err = f.findRespelled(ctx, keys, rest, each)
		}
		if err != nil {
			return err
		}
		from += len(some)
	}
	return nil
}

// findRespelled is find for some places in keys, whose stored rows cannot be told by their bytes.
// It is fast for keys that the table lacks, and slow for the others.
func (f *finder) findRespelled(ctx context.Context, keys []row.Cells, places []int, each func(int, []row.Cell)) error {
	some, found := make([]row.Cells, len(places)), len(places) == 1
	for i, place := range places {
		some[i] = keys[place]
	}
	if !found {
		if err := f.match(ctx, some, func([]row.Cell) { found = true }); err != nil || !found {
			return err
		}
	}
	if len(places) > unionKeys {
		for part := range slices.Chunk(places, max(unionKeys, len(places)/8)) {
			if err := f.findRespelled(ctx, keys, part, each); err != nil {
				return err
			}
		}
		return nil
	}
	opening, closing, _ := strings.Cut(f.s.Tx.DB().UnionPart, "%s")
	f.s.Start(&f.t.Table)
	for i, place := range places {
		f.s.Between(i, " UNION ALL ")
		f.s.Add(opening, "SELECT ", strconv.Itoa(place), ",")
		f.addLookup(some[i : i+1])
		f.s.Add(closing)
	}
	return f.s.Read(ctx, func(values []driver.Value) {
		place, _ := values[0].(int64)
		each(int(place), f.decode(values[1:]))
	})
}
