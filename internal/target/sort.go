package target

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/towline/towline/internal/column"
)

// sortedBytes is how much of a value decides its place.
const sortedBytes = 64

// sort puts steps in about the order of an index, which the database writes faster.
func (s *statement) sort(t *table, by []int, steps []step) {
	if len(by) == 0 || len(steps) < 2 {
		return
	}
	x, keys, ends := index{columns: by}, s.text[:0], make([]int, 1, len(steps)+1)
	for i := range steps {
		s.cells = x.head(s.cells[:0], steps[i].cells)
		for _, at := range by {
			data := s.cells[at].Data
			data = data[:min(len(data), sortedBytes)]
			if t.columns[at].Type.Kind == column.Integer {
				keys = append(keys, byte(len(data)))
			}
			keys = append(append(keys, data...), 0)
		}
		ends = append(ends, len(keys))
	}
	s.text = keys
	order := orderOf(len(steps), func(i uint64) []byte { return keys[ends[i]:ends[i+1]] })
	for i := range uint64(len(order)) { // follows each cycle of the permutation
		first := steps[i]
		for at := i; order[at] != at; {
			next := order[at]
			if order[at] = at; next == i {
				steps[at] = first
				break
			}
			steps[at], at = steps[next], next
		}
	}
}

// orderOf returns the numbers of n keys in the order of their bytes. Sorting integers is several
// times faster than comparing keys, so each number is packed under the first bits that differ
// among the keys, and only ties are compared.
func orderOf(n int, key func(i uint64) []byte) []uint64 {
	order, shared := make([]uint64, n), key(0)
	for i := range uint64(len(order)) {
		for !bytes.HasPrefix(key(i), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	number := uint64(1)<<bits.Len64(uint64(len(order))) - 1
	for i := range uint64(len(order)) {
		var head [8]byte
		copy(head[:], key(i)[len(shared):])
		order[i] = binary.BigEndian.Uint64(head[:])&^number | i
	}
	slices.Sort(order)
	for rest := order; len(rest) > 0; {
		head, tied := rest[0]&^number, 0
		for ; tied < len(rest) && rest[tied]&^number == head; tied++ {
			rest[tied] &= number
		}
		if tied > 1 {
			slices.SortFunc(rest[:tied], func(a, b uint64) int { return bytes.Compare(key(a), key(b)) })
		}
		rest = rest[tied:]
	}
	return order
}
