package target

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/towline/towline/internal/column"
)

// sort puts steps in about the order of an index, which the database writes faster.
func (s *statement) sort(t *table, by []int, steps []step) {
	if len(by) == 0 || len(steps) < 2 {
		return
	}
	type place struct {
		head     uint64 // the first bytes that differ among the keys, which settle most comparisons
		from, to int32
		step     int32
	}
	places, keys, shared := make([]place, len(steps)), s.text[:0], 0
	for i, st := range steps {
		from, cells := len(keys), s.split(st.cells)
		for _, at := range by {
			data := cells[at].Data
			data = data[:min(len(data), sortedBytes)]
			if t.columns[at].Type.Kind == column.Integer {
				keys = append(keys, byte(len(data)))
			}
			keys = append(append(keys, data...), 0)
		}
		places[i] = place{from: int32(from), to: int32(len(keys)), step: int32(i)} //nolint:gosec // a batch is far smaller
		if i == 0 {
			shared = len(keys)
		}
		for shared = min(shared, len(keys)-from); !bytes.Equal(keys[:shared], keys[from:from+shared]); {
			shared--
		}
	}
	for i, pl := range places {
		var head [8]byte
		copy(head[:], keys[int(pl.from)+shared:pl.to])
		places[i].head = binary.BigEndian.Uint64(head[:])
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return bytes.Compare(keys[a.from:a.to], keys[b.from:b.to])
	})
	s.text = keys
	for i := range places { // follows each cycle of the permutation
		first, at := steps[i], i
		for int(places[at].step) != at {
			next := int(places[at].step)
			if places[at].step = int32(at); next == i { //nolint:gosec // as above
				steps[at] = first
				break
			}
			steps[at], at = steps[next], next
		}
	}
}

// sortedBytes is how much of a value decides its place.
const sortedBytes = 64
