package target

import (
	"context"
	"maps"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Outcome is what became of a batch's rows.
type Outcome struct {
	Written, Unchanged, Unmatched int64
	Rejects                       []job.Reject // in source order
	// Seen holds, in Sync only, the Table.Key cells of every row that the batch landed or found,
	// spelled as the table stores them.
	Seen []row.Cells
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

func (p *pass) outcome(ctx context.Context) (out Outcome, err error) {
	for i, f := range p.fates {
		switch f {
		case inserted, overwritten:
			out.Written++
		case updated:
			out.Written++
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
	for _, i := range slices.Sorted(maps.Keys(p.reasons)) {
		if p.fates[i] == rejected { // else the reason is left from a plan that was undone
			out.Rejects, p.rejected = append(out.Rejects, p.rejectOf(i)), append(p.rejected, i)
		}
	}
	if p.spec.Mode == job.Sync {
		out.Seen, err = p.seen(ctx)
	}
	return out, err
}

func (p *pass) rejectOf(i int) job.Reject {
	r := &p.rows[i]
	reject := job.Reject{Source: r.Source, Line: r.Line, Text: cellsJSON(p.target.Columns, r.Cells), Reason: p.reasons[i]}
	x := index{columns: p.target.Key}
	if key, whole := x.appendKey(nil, p.s.split(r.Cells)); whole {
		reject.Key = key
	}
	return reject
}

// seen returns the stored spelling of each key that the table has. A rejected row's key counts.
func (p *pass) seen(ctx context.Context) ([]row.Cells, error) {
	seen := make([]row.Cells, 0, len(p.rows))
	unsure := map[*table][]row.Cells{}
	var arena row.Cells
	for i, t := range p.tables {
		if p.entries != nil && p.entries[i] != nil && (p.entries[i].found || p.entries[i].alias != nil) {
			seen = append(seen, p.entries[i].identity().key)
			continue
		}
		if t == nil || p.putsOff(i) {
			continue
		}
		key, whole := cut(&arena, &t.key, p.s.split(p.rows[i].Cells))
		switch {
		case !whole:
		case p.fates[i] == unchanged && p.entries[i] == nil, p.fates[i] == overwritten && !t.looseKey(),
			p.fates[i] != rejected && p.fates[i] != overwritten && !t.respellsKeys():
			seen = append(seen, key)
		default:
			unsure[t] = append(unsure[t], key)
		}
	}
	for t, keys := range unsure {
		stored, err := p.s.storedKeys(ctx, t, keys)
		if err != nil {
			return nil, err
		}
		seen = append(seen, stored...)
	}
	return seen, nil
}
