package target

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// upsertColumns is how many changed columns make an upsert faster than an UPDATE.
const upsertColumns = 2

// group is steps that one statement can write.
type group struct {
	t     *table
	fresh bool
	named []bool // for each column, some step names it
	steps []step
}

// execute writes steps, in as few statements as their barriers allow.
func (p *pass) execute(ctx context.Context, steps []step) error {
	for _, st := range steps {
		if st.replaces > 0 {
			steps[st.replaces-1].t = nil
		}
	}
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && !steps[n].barrier {
			n++
		}
		for _, g := range p.groups(steps[:n]) {
			if err := p.writeGroup(ctx, g); err != nil {
				return err
			}
		}
		steps = steps[n:]
	}
	return nil
}

// groups sorts steps by table, by whether their rows are new, and by the columns that they name.
func (p *pass) groups(steps []step) []*group {
	type kind struct {
		t     *table
		shape string
	}
	var groups []*group
	var g *group
	var shape, last []byte
	byKind := map[kind]*group{}
	for i, st := range steps {
		if st.t == nil {
			continue
		}
		cells, fresh := p.s.split(st.cells), st.before == nil
		shape = append(shape[:0], flag(fresh))
		for at, cell := range cells {
			// For a new row, not naming a column without a default is the same as NULL.
			c := &st.t.columns[at]
			shape = append(shape, flag(cell.State != row.Absent || fresh && c.Nullable && !c.Default))
		}
		if g == nil || g.t != st.t || !bytes.Equal(shape, last) {
			k := kind{st.t, string(shape)}
			if g = byKind[k]; g == nil {
				g = &group{t: st.t, fresh: fresh, named: make([]bool, len(cells))}
				byKind[k], groups = g, append(groups, g)
			}
			shape, last = last, shape
		}
		for at, cell := range cells {
			g.named[at] = g.named[at] || cell.State != row.Absent
		}
		if g == groups[0] { // most often the only one, and never ahead of the loop
			g.steps = steps[:len(g.steps)+1]
			g.steps[len(g.steps)-1] = steps[i]
		} else {
			g.steps = append(g.steps, st)
		}
	}
	return groups
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (p *pass) writeGroup(ctx context.Context, g *group) error {
	t := g.t
	columns := slices.DeleteFunc(everyColumn(t.columns), func(at int) bool { return !g.named[at] })
	if !g.fresh {
		p.s.sort(t, t.keyOrder, g.steps)
		if p.spec.Mode != job.Update && len(g.steps) > caseRows && t.upsertable(columns) {
			if set := p.s.changed(t, columns, g.steps); len(set) >= upsertColumns {
				return p.s.upsert(ctx, t, columns, set, g.steps)
			}
		}
		return p.s.update(ctx, t, columns, g.steps)
	}
	// Any duplicate fails the whole group, so the order of its rows decides nothing. Lines come sorted.
	if !t.ordered && !p.spec.Weights && !slices.ContainsFunc(t.primary, func(at int) bool { return !g.named[at] }) {
		p.s.sort(t, t.primary, g.steps)
	}
	if !p.noLoading.Load() && t.loadable(columns, g.steps) {
		if err := p.s.load(ctx, t, columns, g.steps); !refusesLoading(err) {
			return err
		}
		p.noLoading.Store(true)
	}
	return p.s.insert(ctx, t, columns, g.steps)
}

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
