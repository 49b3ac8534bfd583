package target

import (
	"bytes"
	"context"
	"database/sql/driver"
	"strconv"

	"github.com/towline/towline/internal/row"
)

// Reading a range. Rows that come in key order and are mostly unchanged, as a plan's do, are compared with all
// that the table has between the first and the last. Only the others are then looked up.
//
// Without it, a sorted refresh with 2% of its rows changed takes 2.5 times the CPU.

const (
	// minRangeRows is how many rows make it worth trying to read their range.
	minRangeRows = 500
	// rangeSlack is how many stored rows a range may hold for each row that is compared. Reading
	// one in sequence costs about a quarter of looking one up.
	rangeSlack = 3
)

// readRange marks the rows that the table already holds. It returns nil if it cannot tell.
func (p *pass) readRange(ctx context.Context) (held []bool, err error) {
	t, last := p.tables[0], len(p.rows)-1
	if !p.set.keyed || len(p.rows) < minRangeRows || p.lookup.lock || t == nil || t.absent || p.tables[last] != t ||
		!p.hints.mostlySame.trusted() {
		return nil, nil
	}
	limit := rangeSlack * len(p.rows)
	hashes := make([]uint64, 0, len(p.rows)+len(p.rows)/8)
	var cells row.Cells
	f := newFinder(p.s, t, &t.Key, named(p.rows[0].Cells))
	err = f.between(ctx, p.rows[0].Cells, p.rows[last].Cells, limit, func(stored []row.Cell) {
		cells = cells[:0]
		for _, cell := range stored {
			cells = cells.Append(cell)
		}
		hashes = append(hashes, t.hash(cells))
	})
	if err != nil {
		return nil, err
	}
	if len(hashes) == limit {
		p.hints.mostlySame.surprised()
		return nil, nil
	}
	stored := newHashSet(len(hashes))
	for _, hash := range hashes {
		stored.add(hash)
	}
	held = make([]bool, len(p.rows))
	for i := range held {
		held[i] = p.tables[i] == t && stored.has(t.hash(p.rows[i].Cells))
	}
	return held, nil
}

// between hands over the stored rows that lie between two, as far as one range of the key's index can say.
func (f *finder) between(ctx context.Context, first, last row.Cells, limit int, each func(stored []row.Cell)) error {
	s, t := f.s, f.t
	s.Start(&t.Table, "SELECT ")
	f.addColumns()
	s.By(&t.Key)
	s.Add(" WHERE ")
	for i, at := range t.keyOrder {
		s.Between(i, " AND ")
		s.Add(t.Key.Term(at))
		if bytes.Equal(first.At(at).Data, last.At(at).Data) {
			s.Add("=")
			s.Value(at, first.At(at))
			continue
		}
		s.Add(" BETWEEN ")
		s.Value(at, first.At(at))
		s.Add(" AND ")
		s.Value(at, last.At(at))
		break
	}
	s.Add(" LIMIT ", strconv.Itoa(limit))
	return s.Read(ctx, func(values []driver.Value) { each(f.decode(values)) })
}

// addHeld gives a held row an entry only if its key has one, since another row of the pass may then change it.
func (l *lookup) addHeld(held []bool) {
	var key row.Cells
	for i, held := range held {
		if t := l.tables[i]; held {
			key, _ = t.Key.Append(key[:0], l.s.Head(l.rows[i].Cells, t.Key.Columns))
			l.relied = append(l.relied, t.hash(key))
			l.entries[i], _ = l.existing(t, key, t.hash(key))
		}
	}
}
