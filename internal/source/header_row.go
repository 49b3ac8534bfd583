package source

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/towline/towline/internal/record"
)

const (
	// headRows is how many rows of a table are looked at to find its header.
	headRows = 60
	// headBytes bounds what is read to find out how a source is laid out.
	headBytes = 4 << 20
)

// headRow is one of the first rows of a CSV file or a sheet that are not empty.
type headRow struct {
	line    int64
	cells   []string // without the spaces around them
	typed   []string // with them
	filled  int      // how many cells are not empty
	extent  int      // how many there are up to the last of those
	unsaved bool     // a formula in it has no result
}

func newHeadRow(line int64, values []record.Value) headRow {
	row := headRow{line: line, cells: make([]string, len(values)), typed: make([]string, len(values))}
	for i, value := range values {
		row.typed[i] = string(value.Data)
		row.cells[i] = strings.TrimFunc(row.typed[i], isInvisible)
		if row.cells[i] != "" {
			row.filled, row.extent = row.filled+1, i+1
		}
	}
	return row
}

// isInvisible matches spaces, and the marks of no width that copied text and joined files leave.
func isInvisible(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func (r headRow) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r headRow) width() int { return r.extent }

// label returns the first cell that is not empty.
func (r headRow) label() string { return r.cell(lead(r.cells)) }

// lead returns the position of the first cell that is not empty, or 0.
func lead(cells []string) int {
	return max(slices.IndexFunc(cells, func(cell string) bool { return cell != "" }), 0)
}

func isFilled(v record.Value) bool { return len(bytes.TrimSpace(v.Data)) > 0 }
