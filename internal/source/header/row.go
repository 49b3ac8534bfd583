package header

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/towline/towline/internal/record"
)

const (
	// MaxRows is how many rows of a table are looked at to find its header.
	MaxRows = 60
	// MaxBytes bounds what is read to find out how a source is laid out.
	MaxBytes = 4 << 20
)

// Row is one of the first rows of a CSV file or a sheet that are not empty.
type Row struct {
	Line    int64
	Cells   []string // without the spaces around them
	raw     []string // with them
	Filled  int      // how many cells are not empty
	Extent  int      // how many there are up to the last of those
	Unsaved bool     // a formula in it has no result
}

// NewRow copies the values of a row.
func NewRow(line int64, values []record.Value) Row {
	row := Row{Line: line, Cells: make([]string, len(values)), raw: make([]string, len(values))}
	for i, value := range values {
		row.raw[i] = string(value.Data)
		row.Cells[i] = strings.TrimFunc(row.raw[i], isInvisible)
		if row.Cells[i] != "" {
			row.Filled, row.Extent = row.Filled+1, i+1
		}
	}
	return row
}

// isInvisible matches spaces, and the marks of no width that copied text and joined files leave.
func isInvisible(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func (r Row) cell(i int) string {
	if i < len(r.Cells) {
		return r.Cells[i]
	}
	return ""
}

// Width is Extent, for Median.
func (r Row) Width() int { return r.Extent }

// label returns the first cell that is not empty.
func (r Row) label() string { return r.cell(firstFilled(r.Cells)) }

// firstFilled returns the position of the first cell that is not empty, or 0.
func firstFilled(cells []string) int {
	return max(slices.IndexFunc(cells, func(cell string) bool { return cell != "" }), 0)
}

// IsFilled reports whether a value holds more than spaces.
func IsFilled(v record.Value) bool { return len(bytes.TrimSpace(v.Data)) > 0 }
