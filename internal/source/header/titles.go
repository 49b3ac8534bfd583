package header

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
)

// Median returns the lower median of a measure of rows, of which there is at least one.
func Median(rows []Row, measure func(Row) int) int {
	values := make([]int, len(rows))
	for i, row := range rows {
		values[i] = measure(row)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// firstBelowTitles returns the first row that is not a title, and a cell of it that looks like data if
// there is one. A title is narrower or much emptier than most rows.
func firstBelowTitles(rows []Row) (at int, data string) {
	if skipped := preamble(rows); skipped > 0 {
		return skipped, ""
	}
	body := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Extent < 2 })
	if len(body) == 0 {
		return 0, dataCell(rows)
	}
	extent := Median(body, Row.Width)
	filled := Median(body, func(r Row) int { return r.Filled })
	at = slices.IndexFunc(rows, func(r Row) bool { return r.Extent >= extent && 2*r.Filled >= filled })
	data = dataCell(rows[at:])
	if data != "" {
		// Lines such as "Created;2026-01-31" may stand above the table, apart from it.
		for i := at + 1; i < len(rows)-1; i++ {
			apart := rows[i].Line > rows[i-1].Line+1 || rows[i].Filled > rows[at].Filled
			if apart && rows[i].Extent >= extent && 2*i <= len(rows)+1 && IsPlainHeader(rows[i:]) {
				return i, ""
			}
		}
	}
	// A header may be narrower than its rows. Taking the row below it instead would lose a record.
	if at > 0 && !IsPlainHeader(rows[at:]) && narrowerHeader(rows, at) < 0 {
		above := rows[at-1]
		plausible := above.Filled > 1 && 2*above.Filled > filled ||
			len(above.Cells) == rows[at].Extent && 2*above.Filled >= filled && data != ""
		if plausible && above.Line+1 == rows[at].Line && dataCell(rows[at-1:]) == "" {
			return at - 1, ""
		}
	}
	return at, data
}

// namesGroups reports whether the first row holds merged cells above the real header: it has gaps,
// and the next has a name in every column.
func namesGroups(rows []Row) bool {
	if len(rows) < 2 {
		return false
	}
	next := rows[1]
	isMissing := func(cell string) bool { return cell != "" && column.Blank([]byte(cell)) }
	return next.Filled >= rows[0].Filled+2 && next.Filled == next.Extent-firstFilled(next.Cells) &&
		IsPlainHeader(rows[1:]) && !isUnits(rows[1:]) && !isRule(next) && !slices.ContainsFunc(next.Cells, isMissing)
}

// maxPreamble is more rows than a preamble has.
const maxPreamble = 8

// preamble counts the rows above a plain header that may be as wide as it: comments, or a few
// labels with their values, set apart by an empty row.
func preamble(rows []Row) int {
	comments := true
	for i := 1; i < min(len(rows)-1, maxPreamble); i++ {
		above, first := rows[i-1], rows[i+1]
		comments = comments && strings.HasPrefix(above.cell(0), "#")
		last := first.Extent - 1
		isData := last >= 0 && shapeOf(above.cell(last)) == shapeOf(first.Cells[last])
		switch {
		case !comments && (above.Filled > 2 || isData):
			return 0
		case rows[i].Filled >= first.Filled && (comments || rows[i].Line > above.Line+1) && IsPlainHeader(rows[i:]):
			return i
		}
	}
	return 0
}
