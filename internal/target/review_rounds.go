package target

import (
	"slices"

	"github.com/towline/towline/internal/row"
)

// rounds divides an input's rows, by their places, so that no two records of a round share a key. Writing one
// round after another ends as writing the records in their order would.
func (r *review) rounds(in input, keys []string) (rounds [][]int) {
	inOrder := r.orderShows(in)
	next := make(map[string]int, len(keys)) // the first round that may have a key again
	for from, round := 0, 0; from < len(keys); {
		to := in.recordEnd(from + 1)
		if !inOrder {
			round = 0
		}
		for _, key := range keys[from:to] {
			round = max(round, next[key])
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		for ; from < to; from++ {
			rounds[round], next[keys[from]] = append(rounds[round], from), round+1
		}
	}
	return rounds
}

// orderShows reports whether a row's fate may depend on that of a row with another key.
func (r *review) orderShows(in input) bool {
	var cells []row.Cell
	marks := r.markColumns()
	for i, t := range in.tables {
		if t == nil {
			continue
		}
		if t.Ordered {
			return true
		}
		cells = in.rows[i].Cells.Split(cells[:0])
		for at, c := range t.Columns {
			filled := cells[at].State != row.Absent || c.Default && !c.AutoIncrement || slices.Contains(marks, at)
			if t.Contested[at] && filled {
				return true
			}
		}
	}
	return false
}
