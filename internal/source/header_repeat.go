package source

import (
	"bytes"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
)

const byteOrderMark = "\ufeff"

// knownHeader recognises a table's header further down, where files were joined or pages printed.
type knownHeader struct {
	names  []string // folded, by column
	set    nameSet
	starts [][]byte    // each cell as firstCell sees it
	length [256]uint64 // for each first byte in lower case, a bit for each length that they have
}

// newKnownHeader takes a header's cells and, for CSV, its dialect. A lone name could as well be a
// value, and is never found.
func newKnownHeader(cells []string, d *dialect) *knownHeader {
	h := &knownHeader{set: newNameSet(cells)}
	for _, cell := range cells {
		h.names = append(h.names, record.Fold(cell))
		start := []byte(cell)
		if d != nil {
			start, _ = d.firstCell(start)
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

// has reports whether a cell is one of the header's, in any case. It is asked of every row.
func (h *knownHeader) has(cell []byte) bool {
	return len(cell) > 0 && h.length[cell[0]|lowerCase]&(1<<(len(cell)%64)) != 0 && h.search(cell)
}

func (h *knownHeader) search(cell []byte) bool {
	return slices.ContainsFunc(h.starts, func(name []byte) bool {
		return len(name) == len(cell) && bytes.EqualFold(name, cell)
	})
}

// mayBeName spares most rows a look at their second cell, which shows another header whose first
// name is new: keys end in a digit, and names seldom do.
func mayBeName(cell []byte) bool { return len(cell) > 0 && cell[len(cell)-1] > '9' }

// repeats reports whether a row is the header again.
func (h *knownHeader) repeats(row headRow) bool {
	for i, name := range h.names {
		if record.Fold(row.cell(i)) != name {
			return false
		}
	}
	return row.extent <= len(h.names)
}

// checkNotOther refuses a row that is another header, below which rows would fill the wrong columns.
func (h *knownHeader) checkNotOther(row headRow) error {
	if !h.resembles(row) {
		return nil
	}
	return errorAt(row.line, "this row is another header (%.60s), so the rows below it have other fields; "+
		"split the file here, and load the parts together", strings.Join(row.cells[:row.extent], ", "))
}

// resembles reports whether a row shares most of its names with the header, in any order.
func (h *knownHeader) resembles(row headRow) bool {
	shared := h.set.count(row.cells)
	if slices.ContainsFunc(row.cells, isValue) && shared < row.filled {
		return false
	}
	return shared > 1 && 2*shared > min(row.filled, len(h.set))
}

// nameSet holds names, folded.
type nameSet map[string]bool

func newNameSet(names []string) nameSet {
	set := nameSet{}
	for _, name := range names {
		if name != "" {
			set[record.Fold(name)] = true
		}
	}
	return set
}

// count returns how many of the names are among cells.
func (s nameSet) count(cells []string) int {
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
