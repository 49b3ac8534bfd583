package target

import (
	"maps"
	"slices"

	"github.com/towline/towline/internal/job"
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
	overwritten // updated, under a spelling of its key that is not known
	unchanged
	unmatched
	rejected
	deferred
)

func (p *pass) outcome() (out Outcome) {
	for i, f := range p.fates {
		switch f {
		case inserted:
			out.New++
		case overwritten:
			out.Changed++
		case updated:
			out.Changed++
			p.updated = append(p.updated, p.entries[i].identity().hash)
		case unchanged:
			out.Unchanged++
		case unmatched:
			out.Unmatched++
		case deferred:
		case rejected:
			if p.entries != nil && p.entries[i] != nil && !p.entries[i].identity().found {
				p.missed = append(p.missed, p.entries[i].identity())
			}
		}
	}
	out.Written = out.New + out.Changed
	for _, i := range slices.Sorted(maps.Keys(p.reasons)) {
		if p.fates[i] == rejected { // else the reason is left from a plan that was undone
			out.Rejects, p.rejected = append(out.Rejects, p.rejectOf(i)), append(p.rejected, i)
		}
	}
	return out
}

func (p *pass) rejectOf(i int) job.Reject {
	r := &p.rows[i]
	reject := job.Reject{Source: r.Source, Line: r.Line, Reason: p.reasons[i]}
	x := index{columns: p.target.Key}
	if key, whole := x.appendKey(nil, p.s.split(r.Cells)); whole {
		reject.Key = key
	}
	return reject
}
