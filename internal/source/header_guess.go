package source

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
)

// median returns the lower median of a measure of rows, of which there is at least one.
func median(rows []headRow, measure func(headRow) int) int {
	values := make([]int, len(rows))
	for i, row := range rows {
		values[i] = measure(row)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// findHeader returns the first row that is not a title, and a cell of it that looks like data if
// there is one. A title is narrower or much emptier than most rows.
func findHeader(rows []headRow) (at int, data string) {
	if skipped := preamble(rows); skipped > 0 {
		return skipped, ""
	}
	body := slices.DeleteFunc(slices.Clone(rows), func(r headRow) bool { return r.extent < 2 })
	if len(body) == 0 {
		return 0, dataCell(rows)
	}
	extent := median(body, headRow.width)
	filled := median(body, func(r headRow) int { return r.filled })
	at = slices.IndexFunc(rows, func(r headRow) bool { return r.extent >= extent && 2*r.filled >= filled })
	data = dataCell(rows[at:])
	if data != "" {
		// Lines such as "Created;2026-01-31" may stand above the table, apart from it.
		for i := at + 1; i < len(rows)-1; i++ {
			apart := rows[i].line > rows[i-1].line+1 || rows[i].filled > rows[at].filled
			if apart && rows[i].extent >= extent && 2*i <= len(rows)+1 && standsOut(rows[i:]) {
				return i, ""
			}
		}
	}
	// A header may be narrower than its rows. Taking the row below it instead would lose a record.
	if at > 0 && !standsOut(rows[at:]) && narrowerHeader(rows, at) < 0 {
		above := rows[at-1]
		plausible := above.filled > 1 && 2*above.filled > filled ||
			len(above.cells) == rows[at].extent && 2*above.filled >= filled && data != ""
		if plausible && above.line+1 == rows[at].line && dataCell(rows[at-1:]) == "" {
			return at - 1, ""
		}
	}
	return at, data
}

// namesGroups reports whether the first row holds merged cells above the real header: it has gaps,
// and the next has a name in every column.
func namesGroups(rows []headRow) bool {
	if len(rows) < 2 {
		return false
	}
	next := rows[1]
	isMissing := func(cell string) bool { return cell != "" && column.Blank([]byte(cell)) }
	return next.filled >= rows[0].filled+2 && next.filled == next.extent-lead(next.cells) &&
		standsOut(rows[1:]) && !isUnits(rows[1:]) && !isRule(next) && !slices.ContainsFunc(next.cells, isMissing)
}

// maxPreamble is more rows than a preamble has.
const maxPreamble = 8

// preamble counts the rows above a plain header that may be as wide as it: comments, or a few
// labels with their values, set apart by an empty row.
func preamble(rows []headRow) int {
	comments := true
	for i := 1; i < min(len(rows)-1, maxPreamble); i++ {
		above, first := rows[i-1], rows[i+1]
		comments = comments && strings.HasPrefix(above.cell(0), "#")
		last := first.extent - 1
		isData := last >= 0 && shapeOf(above.cell(last)) == shapeOf(first.cells[last])
		switch {
		case !comments && (above.filled > 2 || isData):
			return 0
		case rows[i].filled >= first.filled && (comments || rows[i].line > above.line+1) && standsOut(rows[i:]):
			return i
		}
	}
	return 0
}
