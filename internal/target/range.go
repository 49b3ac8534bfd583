package target

import (
	"bytes"
	"context"
	"database/sql/driver"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/row"
)

const (
	// minRangeRows is how many rows make it worth trying to read their range.
	minRangeRows = 500
	// rangeSlack is how many stored rows a range may hold for each row that is compared. Reading
	// one in sequence costs about a quarter of looking one up.
	rangeSlack = 3
)

// readRange finds the rows that the table already holds, by reading all that lies between the
// first row's key and the last one's. That serves rows that come in key order. It never says
// anything but that a row is unchanged, and returns nil if it cannot tell.
func (p *pass) readRange(ctx context.Context) (held []bool, err error) {
	t, last := p.tables[0], len(p.rows)-1
	if len(p.rows) < minRangeRows || p.lock || t == nil || t.absent || p.tables[last] != t || !p.habits.sorted.trusted() {
		return nil, nil
	}
	limit := rangeSlack * len(p.rows)
	f := p.s.finder(t, &t.key, named(p.rows[0].Cells), false)
	p.s.start(t, "SELECT ")
	f.addSelect()
	p.s.from(&t.key)
	p.s.addRange(p.rows[0].Cells.Split(nil), p.rows[last].Cells.Split(nil))
	p.s.add(" LIMIT ", strconv.Itoa(limit))

	hashes := make([]uint64, 0, len(p.rows)+len(p.rows)/8)
	var cells row.Cells
	err = p.s.read(ctx, func(values []driver.Value) {
		cells = cells[:0]
		for _, cell := range f.decode(values) {
			cells = cells.Append(cell)
		}
		hashes = append(hashes, t.hash(cells))
	})
	if err != nil {
		return nil, err
	}
	if len(hashes) == limit {
		p.habits.sorted.surprised()
		return nil, nil
	}
	stored := newKeySet(len(hashes))
	for _, hash := range hashes {
		*stored.place(hash) = hash
	}
	held = make([]bool, len(p.rows))
	for i := range held {
		held[i] = p.tables[i] == t && !p.putsOff(i) && *stored.place(t.hash(p.rows[i].Cells)) != 0
	}
	return held, nil
}

// addRange adds the clause that a row lies between two, as far as one range of the key's index can say.
func (s *statement) addRange(first, last []row.Cell) {
	x := &s.t.key
	s.add(" WHERE ")
	for i, at := range s.t.keyOrder {
		s.between(i, " AND ")
		s.add(x.terms[slices.Index(x.columns, at)])
		if bytes.Equal(first[at].Data, last[at].Data) {
			s.add("=")
			s.value(at, first[at])
			continue
		}
		s.add(" BETWEEN ")
		s.value(at, first[at])
		s.add(" AND ")
		s.value(at, last[at])
		return
	}
}
