package header

import (
	"bytes"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// Known recognises a table's header further down, where files were joined or pages printed.
type Known struct {
	names  []string // folded, by column
	set    nameSet
	starts [][]byte    // each cell as firstCell sees it
	length [256]uint64 // for each first byte in lower case, a bit for each length that they have
}

// NewKnown takes a header's cells. firstCell, if not nil, is how the caller finds the cell that it
// gives to Has. A header of one name could as well be a value, and is never found.
func NewKnown(cells []string, firstCell func([]byte) (cell, rest []byte)) *Known {
	h := &Known{set: NewNameSet(cells)}
	for _, cell := range cells {
		h.names = append(h.names, record.Fold(cell))
		start := []byte(cell)
		if firstCell != nil {
			start, _ = firstCell(start)
		}
		if len(start) > 0 && len(h.set) > 1 {
			h.starts = append(h.starts, start)
			h.length[start[0]|lowerCase] |= 1 << (len(start) % 64)
		}
	}
	return h
}

// lowerCase is the bit that makes an ASCII letter a small one.
const lowerCase = 0x20

// Has reports whether a cell is one of the header's, in any case. It is asked of every row.
func (h *Known) Has(cell []byte) bool {
	return len(cell) > 0 && h.length[cell[0]|lowerCase]&(1<<(len(cell)%64)) != 0 && h.search(cell)
}

func (h *Known) search(cell []byte) bool {
	return slices.ContainsFunc(h.starts, func(name []byte) bool {
		return len(name) == len(cell) && bytes.EqualFold(name, cell)
	})
}

// MayBeName reports whether a row's first cell could be a column's name. Only then is its second cell
// checked for a known name. Most rows start with a key that ends in a digit, so this saves time.
func MayBeName(cell []byte) bool { return len(cell) > 0 && cell[len(cell)-1] > '9' }

// Repeats reports whether a row is the header again.
func (h *Known) Repeats(row Row) bool {
	for i, name := range h.names {
		if record.Fold(row.cell(i)) != name {
			return false
		}
	}
	return row.Extent <= len(h.names)
}

// CheckNotOther refuses a row that is another header, below which rows would fill the wrong columns.
func (h *Known) CheckNotOther(row Row) error {
	if !h.resembles(row) {
		return nil
	}
	return source.ErrorAt(row.Line, "this row is another header (%.60s), so the rows below it have other fields; "+
		"split the file here, and load the parts together", strings.Join(row.Cells[:row.Extent], ", "))
}

// resembles reports whether a row shares most of its names with the header, in any order.
func (h *Known) resembles(row Row) bool {
	shared := h.set.Count(row.Cells)
	if slices.ContainsFunc(row.Cells, isValue) && shared < row.Filled {
		return false
	}
	return shared > 1 && 2*shared > min(row.Filled, len(h.set))
}

// nameSet holds names, folded.
type nameSet map[string]bool

// NewNameSet leaves out empty names.
func NewNameSet(names []string) nameSet {
	set := nameSet{}
	for _, name := range names {
		if name != "" {
			set[record.Fold(name)] = true
		}
	}
	return set
}

// Count returns how many of the names are among cells.
func (s nameSet) Count(cells []string) int {
	if len(s) == 0 {
		return 0
	}
	found := map[string]bool{}
	for _, cell := range cells {
		if name := record.Fold(cell); s[name] {
			found[name] = true
		}
	}
	return len(found)
}
