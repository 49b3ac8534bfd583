package target

import (
	"bytes"
	"context"
	"database/sql/driver"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/row"
)

const (
	// listKeys is where a list of keys ends. Each list takes a round trip.
	listKeys = 4000
	// listValues keeps a list of long keys under the 16,000 values at which MariaDB would scan.
	listValues = 12_000
	// sqliteListKeys keeps a chain of ORs far from SQLite's limit on depth.
	sqliteListKeys = 100
	// unionKeys is how many keys are asked about one by one in a statement.
	unionKeys = 32
)

// listed returns how many of keys go into one list.
func (t *table) listed(keys []row.Cells) int {
	limit := min(listKeys, listValues/len(keys[0].Split(nil)))
	if t.sqlite() {
		limit = sqliteListKeys
	}
	return t.fitting(len(keys), limit, func(i int) int { return 2*len(keys[i]) + 4 })
}

// from adds the table, to be read by an index. A scan would be slow, and would wait for every lock.
func (s *statement) from(x *index) {
	if s.add(s.t.name); !s.t.sqlite() {
		s.add(" FORCE INDEX (", x.name, ")")
	}
}

// varying returns the parts of an index in which keys differ. The scope is never among them.
func (s *statement) varying(keys []row.Cells) (parts []int) {
	first := keys[0].Split(nil)
	for _, key := range keys[1:] {
		for part, cell := range s.split(key) {
			if !bytes.Equal(cell.Data, first[part].Data) && !slices.Contains(parts, part) {
				if parts = append(parts, part); len(parts) == len(first) {
					return parts
				}
			}
		}
	}
	return parts
}

// equal adds the condition that some parts of an index have a key's values.
func (s *statement) equal(x *index, parts []int, key row.Cells) {
	cells := s.split(key)
	for i, part := range parts {
		s.between(i, " AND ")
		s.add(x.terms[part], "=")
		s.value(x.columns[part], cells[part])
	}
}

// where adds the clause that a row has one of keys.
func (s *statement) where(x *index, keys []row.Cells) {
	varying := s.varying(keys)
	var fixed []int
	for part := range x.columns {
		if !slices.Contains(varying, part) {
			fixed = append(fixed, part)
		}
	}
	s.add(" WHERE ")
	s.equal(x, fixed, keys[0])
	if len(varying) == 0 {
		return
	}
	s.between(len(fixed), " AND ")
	s.add("(")
	if len(varying) > 1 && s.t.sqlite() { // it would not use the index for a list of tuples
		for i, key := range keys {
			s.between(i, " OR ")
			s.equal(x, varying, key)
		}
		s.add(")")
		return
	}
	for i, part := range varying {
		s.between(i, ",")
		s.add(x.terms[part])
	}
	s.add(") IN (")
	opening, closing := "(", ")"
	if len(varying) == 1 {
		opening, closing = "", ""
	}
	for i, key := range keys {
		s.between(i, ",")
		s.add(opening)
		cells := s.split(key)
		for j, part := range varying {
			s.between(j, ",")
			s.value(x.columns[part], cells[part])
		}
		s.add(closing)
	}
	s.add(")")
}

// finder reads stored rows by a unique index.
type finder struct {
	s       *statement
	t       *table
	x       *index
	columns []int // what to read, with the index's own
	lock    bool
	stored  []row.Cell // the row last read, with absent cells for the other columns
	scratch [][]byte

	skipLocked bool // with lock, a row that another has locked is not found
}

func (s *statement) finder(t *table, x *index, columns []int, lock bool) *finder {
	f := &finder{s: s, t: t, x: x, columns: columns, lock: lock && !t.sqlite(), stored: make([]row.Cell, len(t.columns))}
	for range columns {
		f.scratch = append(f.scratch, make([]byte, 0, 64))
	}
	return f
}

func (f *finder) addSelect() {
	for i, at := range f.columns {
		f.s.between(i, ",")
		f.s.add(f.t.selected(at))
	}
	f.s.add(" FROM ")
}

func (f *finder) addLookup(keys []row.Cells) {
	f.addSelect()
	f.s.from(f.x)
	if f.s.where(f.x, keys); f.lock {
		f.s.add(" FOR UPDATE")
	}
	if f.lock && f.skipLocked {
		f.s.add(" SKIP LOCKED")
	}
}

func (f *finder) decode(values []driver.Value) []row.Cell {
	for i, at := range f.columns {
		f.stored[at] = f.t.storedCell(at, values[i], f.scratch[i])
	}
	return f.stored
}

// match hands over each stored row that has one of keys, without saying which.
func (f *finder) match(ctx context.Context, keys []row.Cells, each func(stored []row.Cell)) error {
	for len(keys) > 0 && !f.t.absent {
		n := f.t.listed(keys)
		f.s.start(f.t, "SELECT ")
		f.addLookup(keys[:n])
		if err := f.s.read(ctx, func(values []driver.Value) { each(f.decode(values)) }); err != nil {
			return err
		}
		keys = keys[n:]
	}
	return nil
}

// storedKeys is match for the index's own cells, which hold only during the call.
func (s *statement) storedKeys(ctx context.Context, t *table, x *index, keys []row.Cells, each func(row.Cells)) error {
	var key row.Cells
	return s.finder(t, x, x.columns, false).match(ctx, keys, func(stored []row.Cell) {
		key, _ = x.appendKey(key[:0], stored)
		each(key)
	})
}

// pinpoint hands over, for each of keys that the table has by its own idea of equality, its place
// in keys and the stored row. It is fast for keys that the table lacks, and slow for the others.
func (f *finder) pinpoint(ctx context.Context, keys []row.Cells, each func(i int, stored []row.Cell)) error {
	if len(keys) > 1 || f.t.absent {
		found := false
		if err := f.match(ctx, keys, func([]row.Cell) { found = true }); err != nil || !found {
			return err
		}
	}
	if len(keys) > unionKeys {
		size := max(unionKeys, len(keys)/8)
		for from := 0; from < len(keys); from += size {
			err := f.pinpoint(ctx, keys[from:min(from+size, len(keys))], func(i int, stored []row.Cell) { each(from+i, stored) })
			if err != nil {
				return err
			}
		}
		return nil
	}
	opening, closing := "(", ")"
	if f.t.sqlite() {
		opening, closing = "", ""
	}
	f.s.start(f.t)
	for i := range keys {
		f.s.between(i, " UNION ALL ")
		f.s.add(opening, "SELECT ", strconv.Itoa(i), ",")
		f.addLookup(keys[i : i+1])
		f.s.add(closing)
	}
	return f.s.read(ctx, func(values []driver.Value) {
		i, _ := values[0].(int64)
		each(int(i), f.decode(values[1:]))
	})
}

// find is pinpoint for distinct keys, made fast by first matching rows to them by their bytes.
// Unless sure is set, it may miss a key whose stored row another of keys spells exactly.
func (f *finder) find(ctx context.Context, keys []row.Cells, sure bool, each func(i int, stored []row.Cell)) error {
	places := make(map[uint64]int, min(len(keys), listKeys))
	var key row.Cells
	for from := 0; from < len(keys); {
		some := keys[from : from+f.t.listed(keys[from:])]
		clear(places)
		for i, key := range some {
			places[f.t.hash(key)] = i
		}
		matched, strays := make([]bool, len(some)), false
		err := f.match(ctx, some, func(stored []row.Cell) {
			key, _ = f.x.appendKey(key[:0], stored)
			if i, ok := places[f.t.hash(key)]; ok && bytes.Equal(key, some[i]) {
				matched[i] = true
				each(from+i, stored)
			} else {
				strays = true
			}
		})
		if err != nil {
			return err
		}
		if strays || sure && f.t.looseKey() && slices.Contains(matched, true) {
			var rest []row.Cells
			var at []int
			for i, key := range some {
				if !matched[i] {
					rest, at = append(rest, key), append(at, from+i)
				}
			}
			if rest != nil {
				if err := f.pinpoint(ctx, rest, func(i int, stored []row.Cell) { each(at[i], stored) }); err != nil {
					return err
				}
			}
		}
		from += len(some)
	}
	return nil
}
