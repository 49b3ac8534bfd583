package workbook

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/xmltoken"
)

// maxMerges bounds the merged ranges of a sheet, which take 12 bytes each: two for each row it can have.
const maxMerges = 1 << 21

// area is a range of cells. Rows count from 1 and columns from 0.
type area struct {
	top, bottom int32
	left, right int16
}

// Merges gives a sheet's rows the values of their merged cells. The zero value has none.
type Merges struct {
	ahead []area    // in order of their first rows
	open  []covered // by column
}

// covered is what a column holds down to some row.
type covered struct {
	bottom int64
	value  record.Value
	fault  string
}

// Merges finds the sheet's merged cells. They are listed after its rows, so all of it is unpacked.
func (s Sheet) Merges() (m Merges, err error) {
	content, err := s.Open()
	if err != nil {
		return m, err
	}
	defer content.Close()
	in := newTokens(content)
	for err == nil && in.chunks.Scan() {
		if in.chunk = in.chunks.Bytes(); bytes.Contains(in.chunk, []byte("mergeCell")) {
			err = m.note(in)
		}
	}
	if err = in.failure(err); err != nil {
		return m, fmt.Errorf("cannot read the sheet: %w", err)
	}
	slices.SortFunc(m.ahead, func(a, b area) int { return cmp.Compare(a.top, b.top) })
	return m, nil
}

// note adds the ranges in the current chunk.
func (m *Merges) note(in *tokens) error {
	for len(in.chunk) > 0 {
		token, err := in.next()
		if err != nil {
			return err
		}
		if string(token.Name) != "mergeCell" {
			continue
		}
		if len(m.ahead) == maxMerges {
			return fmt.Errorf("it has more than the limit of %d merged ranges; save it as CSV", maxMerges)
		}
		_, ref, _, _ := xmltoken.Attribute(token.Body) // it has no other
		from, to, _ := bytes.Cut(ref, []byte(":"))
		left, top := address(from)
		right, bottom := address(to)
		if 0 <= left && left <= right && right < maxColumns && 0 < top && top <= bottom && bottom < 1<<31 {
			m.ahead = append(m.ahead, area{int32(top), int32(bottom), int16(left), int16(right)})
		}
	}
	return nil
}

// address takes apart a cell's name, such as B7.
func address(name []byte) (column int, row int64) {
	return columnOf(name), whole(bytes.TrimLeftFunc(name, func(r rune) bool { return r > '9' }))
}

// Any reports whether some range is still to come.
func (m *Merges) Any() bool { return len(m.ahead) > 0 }

// Fill puts merged values into a row's first columns. Rows come in order, and a range that starts
// in a row which is left out fills nothing. Nor does a heading: a row's only value, merged sideways.
func (m *Merges) Fill(row *Row, width int) {
	for ; m.Any() && int64(m.ahead[0].top) <= row.Number; m.ahead = m.ahead[1:] {
		a := m.ahead[0]
		if int64(a.top) < row.Number || a.left < a.right && row.holdsOnly(int(a.left)) {
			continue
		}
		c := covered{bottom: int64(a.bottom), value: record.Value{Kind: record.Text}, fault: row.Fault}
		if int(a.left) < len(row.Values) && len(row.Values[a.left].Data) > 0 {
			first := row.Values[a.left]
			c.value, c.fault = record.Value{Kind: first.Kind, Data: bytes.Clone(first.Data)}, ""
		}
		if m.open == nil {
			m.open = make([]covered, width)
		}
		for i := int(a.left); i <= int(a.right) && i < width; i++ {
			m.open[i] = c
		}
	}
	for i := range m.open {
		if c := &m.open[i]; row.Number <= c.bottom {
			row.set(i, c.value)
			row.Fault = cmp.Or(row.Fault, c.fault)
		}
	}
}

func (r *Row) holdsOnly(column int) bool {
	return len(r.Values) == column+1 && !slices.ContainsFunc(r.Values[:column], func(v record.Value) bool {
		return len(v.Data) > 0
	})
}
