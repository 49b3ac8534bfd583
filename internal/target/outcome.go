package target

import (
	"maps"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Outcome is what became of a batch's rows.
type Outcome struct {
	job.Counts                  // of rows
	Rejects        []job.Reject // in source order, and without their text
	UnchangedLines []int64      // the Line of each unchanged row, in order; only Apply lists them
	Stale          []Stale      // a backfill's records whose rows had changed
}

// fate is what became of one row.
type fate uint8

const (
	inserted fate = iota
	updated
	unchanged
	unmatched
	rejected
)

// results is what became of each row of an input.
type results struct {
	fates []fate
	// reasons says why a record did not land, by its first row. It may also hold those of a plan that was undone.
	reasons map[int]string
	created int64 // rows in lookup tables
}

func newResults(rows int) results {
	return results{fates: make([]fate, rows), reasons: map[int]string{}}
}

func (r *results) reject(from, to int, reason string) {
	r.reasons[from] = reason
	for i := from; i < to; i++ {
		r.fates[i] = rejected
	}
}

// count returns how many rows have each fate.
func count(fates []fate) (n [rejected + 1]int64) {
	for _, f := range fates {
		n[f]++
	}
	return n
}

// outcome sums up the results of rows whose key is some columns.
func (r *results) outcome(rows []row.Row, key []int) (out Outcome) {
	n := count(r.fates)
	out.New, out.Changed, out.Unchanged, out.Unmatched = n[inserted], n[updated], n[unchanged], n[unmatched]
	out.Written, out.Created = out.New+out.Changed, r.created
	var arena row.Arena
	for _, i := range slices.Sorted(maps.Keys(r.reasons)) {
		if r.fates[i] != rejected {
			continue
		}
		reject := job.Reject{Source: rows[i].Source, Line: rows[i].Line, Reason: r.reasons[i]}
		if picked, whole := arena.Pick(rows[i].Cells.Split(nil), key); whole && len(key) > 0 {
			reject.Key = picked
		}
		out.Rejects = append(out.Rejects, reject)
	}
	return out
}
