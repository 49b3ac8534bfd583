package target

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/extsort"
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
	order := extsort.Order(nil, len(steps), func(i uint64) []byte { return keys[ends[i]:ends[i+1]] })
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
