package source

import (
	"regexp"
	"slices"
	"strconv"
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
	extent := median(body, func(r headRow) int { return r.extent })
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
	if at > 0 && !standsOut(rows[at:]) {
		above := rows[at-1]
		plausible := above.filled > 1 && 2*above.filled > filled || len(above.cells) == rows[at].extent && 2*above.filled >= filled && data != ""
		if plausible && above.line+1 == rows[at].line && dataCell(rows[at-1:]) == "" {
			return at - 1, ""
		}
	}
	return at, data
}

// namesGroups reports whether the first row holds merged cells above the real header: it has gaps,
// and the next has a name in every column.
func namesGroups(rows []headRow) bool {
	return len(rows) > 1 && rows[1].filled >= rows[0].filled+2 && rows[1].filled == rows[1].extent-lead(rows[1].cells) &&
		standsOut(rows[1:]) && !isUnits(rows[1:]) && !isRule(rows[1]) && !slices.ContainsFunc(rows[1].cells, func(cell string) bool {
		return cell != "" && column.Blank([]byte(cell))
	})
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

// valuePattern matches numbers, amounts, dates, times, mail addresses and URLs.
var valuePattern = regexp.MustCompile(`^[-+(]?\p{Sc}?\pZ?[-+]?[.,]?\d[\d.,:/'\pZTZ+-]*([eE][-+]?\d+)?\pZ?[\p{Sc}%)]?$` +
	`|^\d{1,2}[ -]\pL{3,9}[ -]\d{2,4}$|^\pL{3,9} \d{1,2}, \d{4}$|^\S+@\S+\.\S+$|^\w+://\S+$`)

func isValue(cell string) bool {
	return strings.ContainsAny(cell, "0123456789@:") && valuePattern.MatchString(cell)
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && len(cell) == 4 && year >= 1900 && year <= 2100
}

// shapeOf gives codes that differ only in their numbers, such as SW7 and SW10, one form.
func shapeOf(cell string) string {
	return strings.Join(strings.FieldsFunc("^"+cell+"$", func(r rune) bool { return r >= '0' && r <= '9' }), "0")
}

// dataCell returns a cell of the first row that looks like data, or "": a number, a date or the
// like, or something that most cells below it resemble.
func dataCell(rows []headRow) string {
	const compared = 8
	below := slices.DeleteFunc(slices.Clone(rows[1:min(len(rows), compared+1)]), func(r headRow) bool {
		return slices.Equal(r.cells, rows[0].cells)
	})
	for i, cell := range rows[0].cells {
		if cell == "" {
			continue
		}
		shape, alike, years := shapeOf(cell), 0, 0
		for _, row := range below {
			if other := row.cell(i); other == cell || shape != "^"+cell+"$" && shapeOf(other) == shape {
				alike++
			}
			if isYear(row.cell(i)) {
				years++
			}
		}
		inRun := isYear(rows[0].cell(i+1)) || i > 0 && isYear(rows[0].cell(i-1))
		if isYear(cell) && inRun && 2*years < len(below) {
			continue // a run of years heads the columns of many a report
		}
		if isValue(cell) || alike >= 2 && 2*alike > len(below) {
			return cell
		}
	}
	return ""
}

// standsOut reports whether the first row is plainly a header: nothing in it looks like data, and
// it has a word above a column of numbers or dates.
func standsOut(rows []headRow) bool {
	if len(rows) < 2 || dataCell(rows) != "" {
		return false
	}
	for i, cell := range rows[0].cells {
		if !column.Blank([]byte(cell)) && holdsValues(rows[1:], i) {
			return true
		}
	}
	return false
}

// holdsValues reports whether a column starts with numbers or dates, for the most part.
func holdsValues(rows []headRow, at int) bool {
	const compared = 8
	rows, values := rows[:min(len(rows), compared)], 0
	for _, row := range rows {
		if isValue(row.cell(at)) {
			values++
		}
	}
	return 2*values > len(rows)
}

// recurring returns a cell of the first row that a record below has in the same column, or "".
func recurring(rows []headRow, asides *Asides) string {
	for _, row := range rows[1:] {
		for i, cell := range rows[0].cells {
			if cell != "" && row.cell(i) == cell && !asides.holds(row) {
				return cell
			}
		}
	}
	return ""
}
