package target

import (
	"context"

	"github.com/towline/towline/internal/row"
)

// A slice has at most so many rows, and so many bytes of stored ones. Those may be far larger than the job's own.
const (
	maxSliceRows  = 8192
	maxSliceBytes = 4 << 20
)

// eachSlice reads the stored rows at some places of an input, and calls f on as many at a time as memory allows.
// It does not part a row from the one before if that is joined to it.
func (r *review) eachSlice(
	ctx context.Context, in input, places []int, joined func(place int) bool, f func(slice) error,
) error {
	end := func(n int) int {
		for n = min(max(n, 1), len(places)); n < len(places) && joined(places[n]); {
			n++
		}
		return n
	}
	for len(places) > 0 {
		s := slice{places: places[:end(r.sliceRows)]}
		for _, place := range s.places {
			s.rows, s.tables = append(s.rows, in.rows[place]), append(s.tables, in.tables[place])
		}
		var size int
		var err error
		mayShrink := len(s.places) > end(1)
		if s.stored, size, err = r.read(ctx, s.input, mayShrink); err != nil {
			return err
		}
		if size > maxSliceBytes && mayShrink {
			r.sliceRows = min(r.sliceRows, len(s.places)) / (size / (maxSliceBytes / 2))
			continue
		}
		if err := f(s); err != nil {
			return err
		}
		places = places[len(s.places):]
	}
	return nil
}

// read returns the stored row of each row's key, and their size. Unless the review is a plan's, it locks them. If
// bounded, it keeps none past maxSliceBytes.
func (r *review) read(ctx context.Context, in input, bounded bool) (stored []row.Cells, size int, err error) {
	s := r.tx.Statement()
	defer s.Release()
	var arena row.Arena
	stored = make([]row.Cells, len(in.rows))
	for t, of := range in.byKey(s, r.target.Key) {
		found := make([]bool, len(of.keys))
		keep := func(place int, cells []row.Cell) {
			for _, cell := range cells {
				size += len(cell.Data) + 1
			}
			if found[place] = true; !bounded || size <= maxSliceBytes {
				kept := arena.Add(cells)
				for _, i := range of.rowsOf[place] {
					stored[i] = kept
				}
			}
		}
		f := newFinder(s, t, &t.Key, r.columns)
		if r.readOnly {
			if err := of.readRange(ctx, f, in, keep); err != nil {
				return nil, 0, err
			}
		} else if r.keyed { // an append reads only its own rows, and its account may lack the right to lock
			f.lock = r.db.ForUpdate
		}
		if err := of.readRest(ctx, f, found, keep); err != nil {
			return nil, 0, err
		}
	}
	return stored, size, nil
}

// readRange finds those of a plan's keys that lie close together, as fast_range.go does.
func (of *keyedRows) readRange(ctx context.Context, f *finder, in input, keep func(int, []row.Cell)) error {
	if len(of.keys) < minRangeRows || f.t.absent {
		return nil
	}
	first, last := in.rows[of.rowsOf[0][0]].Cells, in.rows[of.rowsOf[len(of.keys)-1][0]].Cells
	var key row.Cells
	return f.between(ctx, first, last, rangeSlack*len(of.keys), func(stored []row.Cell) {
		key, _ = f.index.Append(key[:0], stored)
		if place, wanted := of.places[string(key)]; wanted {
			keep(place, stored)
		}
	})
}

// readRest looks up the keys that are not yet found.
func (of *keyedRows) readRest(ctx context.Context, f *finder, found []bool, keep func(int, []row.Cell)) error {
	var keys []row.Cells
	var places []int
	for place, key := range of.keys {
		if !found[place] {
			keys, places = append(keys, key), append(places, place)
		}
	}
	return f.find(ctx, keys, true, func(i int, cells []row.Cell) { keep(places[i], cells) })
}
