package header

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
)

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

var capitals = regexp.MustCompile(`[A-Z]`)

// codeShape gives codes of capitals and digits, such as A-1 and B-20, one form. It returns "" for
// any other text.
func codeShape(cell string) string {
	if !strings.ContainsAny(cell, "0123456789") || strings.ToUpper(cell) != cell {
		return ""
	}
	return shapeOf(capitals.ReplaceAllString(cell, "A"))
}

// dataCell returns a cell of the first row that looks like data, or "": a number, a date or the
// like, or something that most cells below it resemble.
func dataCell(rows []Row) string {
	const compared = 8
	below := slices.DeleteFunc(slices.Clone(rows[1:min(len(rows), compared+1)]), func(r Row) bool {
		return slices.Equal(r.Cells, rows[0].Cells)
	})
	for i, cell := range rows[0].Cells {
		if cell == "" {
			continue
		}
		shape, alike, years := shapeOf(cell), 0, 0
		code := codeShape(cell)
		if shapeOf(rows[0].cell(i+1)) == shape || i > 0 && shapeOf(rows[0].cell(i-1)) == shape {
			code = "" // Q1 and Q2 number columns
		}
		for _, row := range below {
			other := row.cell(i)
			numbered := shape != "^"+cell+"$" && shapeOf(other) == shape
			if other == cell || numbered || code != "" && codeShape(other) == code {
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

// IsPlainHeader reports whether the first row is plainly a header: nothing in it looks like data, and
// it has a word above a column of numbers or dates.
func IsPlainHeader(rows []Row) bool {
	if len(rows) < 2 || dataCell(rows) != "" {
		return false
	}
	for i, cell := range rows[0].Cells {
		if !column.Blank([]byte(cell)) && holdsValues(rows[1:], i) {
			return true
		}
	}
	return false
}

// holdsValues reports whether a column starts with numbers or dates, for the most part.
func holdsValues(rows []Row, at int) bool {
	const compared = 8
	rows, values := rows[:min(len(rows), compared)], 0
	for _, row := range rows {
		if isValue(row.cell(at)) {
			values++
		}
	}
	return 2*values > len(rows)
}

// recurring returns a cell of a header that one of the records has in the same column, or "".
func recurring(header Row, records []Row) string {
	for _, row := range records {
		for i, cell := range header.Cells {
			if cell != "" && row.cell(i) == cell {
				return cell
			}
		}
	}
	return ""
}
