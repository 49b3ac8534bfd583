package header

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// Locate returns the position of the header among a table's first rows, or an error if it has
// none or the file leaves it open. The names that the job looks for count for more than a row's looks.
func Locate(rows []Row, wanted nameSet) (int, error) {
	at, rival, data := guessHeader(rows)
	if rival >= 0 && wanted.Count(rows[rival].Cells) > wanted.Count(rows[at].Cells) {
		at, rival = rival, at
	}
	if named := namedHeader(rows, at, wanted); named != at {
		at, rival, data = named, -1, dataCell(rows[named:])
	}
	header := rows[at]
	found := wanted.Count(header.Cells)
	if rival >= 0 && found > wanted.Count(rows[rival].Cells) {
		rival = -1
	}
	if data == "" {
		data = missingValue(rows[at:])
	}
	if data != "" && (found < 2 || at+1 == len(rows) || len(rows[at+1].Cells) != len(header.Cells)) {
		return 0, source.ErrorAt(header.Line, "this row looks like data (%.40q), not like a header; "+
			"name the fields with --columns a,b,c, or some of them with --columns sku=1,price=7 "+
			"(if it is the header, add --header-line %d)", data, header.Line)
	}
	// Where files were joined, the rows above a later header are no titles.
	if earlier := slices.IndexFunc(rows[:max(at-1, 0)], NewKnown(header.Cells, nil).resembles); earlier >= 0 {
		rival = earlier
	}
	if isSecondHeader(rows[at:], wanted) {
		rival = at + 1
	}
	if rival >= 0 {
		return 0, source.ErrorAt(rows[min(at, rival)].Line, "this row could be the header, and so could line %d; "+
			"name the header's line with --header-line", rows[max(at, rival)].Line)
	}
	return at, nil
}

// guessHeader judges by the rows' looks alone. It also returns another row that is as likely, or -1,
// and a cell of the header that looks like data, or "".
func guessHeader(rows []Row) (at, rival int, data string) {
	at, data = firstBelowTitles(rows)
	wide, narrow := widerHeader(rows, at), narrowerHeader(rows, at)
	switch {
	case wide >= 0 && (data != "" || IsPlainHeader(rows[wide:]) && !IsPlainHeader(rows[at:wide])):
		return wide, -1, ""
	case data == "" && namesGroups(rows[at:]):
		return at + 1, -1, ""
	case wide >= 0:
		return at, wide, ""
	case narrow < 0 || IsPlainHeader(rows[at:]):
		return at, -1, data
	case data != "":
		return narrow, -1, ""
	}
	return at, narrow, ""
}

// widerHeader returns a row of names below at, from which on the table is wider than all above, or
// -1. The rows above it may be labels with their values, and more than there are records.
func widerHeader(rows []Row, at int) int {
	wide := at + 1
	for wide < len(rows) && rows[wide].Extent <= rows[at].Extent {
		wide++
	}
	if wide+1 >= len(rows) || wide > at+maxPreamble || rows[wide].Filled <= rows[at].Extent {
		return -1
	}
	if Median(rows[wide+1:], Row.Width) <= rows[at].Extent || dataCell(rows[wide:]) != "" || isUnits(rows[wide:]) {
		return -1
	}
	return wide
}

// narrowerHeader returns a row of names that heads a few narrower rows right above at, or -1. Most
// of its records may have a field too many.
func narrowerHeader(rows []Row, at int) int {
	narrow := -1
	for i := at - 1; i >= 0 && rows[i].Filled > 1 && rows[i].Line+1 == rows[i+1].Line; i-- {
		if narrow < 0 || rows[i].Extent >= rows[narrow].Extent {
			narrow = i
		}
	}
	if narrow < 0 || narrow == at-1 || rows[narrow].Extent >= rows[at].Extent || dataCell(rows[narrow:]) != "" {
		return -1
	}
	return narrow
}

// namedHeader returns the row that has more of the wanted names than the guessed one and may well be
// a header, or else the guessed one.
func namedHeader(rows []Row, guessed int, wanted nameSet) int {
	best, most := guessed, wanted.Count(headerNames(rows[:guessed+1], 0, rows[guessed].Extent))
	for i, row := range rows {
		found := wanted.Count(row.Cells)
		if found <= most || row.Filled < 2 {
			continue
		}
		plain := found > 1 && 2*found > row.Filled || IsPlainHeader(rows[i:])
		if i < guessed && dataCell(rows[i:]) == "" || i > guessed && plain && !hasRecords(rows[guessed:], i-guessed) {
			best, most = i, found
		}
	}
	return best
}

// hasRecords reports whether some rows above a header may be records of its table: they are as wide,
// and have numbers where it has, or are more than any header has rows.
func hasRecords(rows []Row, header int) bool {
	const mostAbove = 2
	wide := 0
	for _, row := range rows[:header] {
		if row.Extent < rows[header].Extent {
			continue
		}
		wide++
		for i, cell := range row.Cells {
			if isValue(cell) && holdsValues(rows[header+1:], i) {
				return true
			}
		}
	}
	return wide > mostAbove
}

// missingValue returns a cell of the first row, such as N/A, that stands for no value above numbers
// or dates. It returns "" if there is none, or if the row is plainly a header.
func missingValue(rows []Row) string {
	for i, cell := range rows[0].Cells {
		if cell != "" && column.Blank([]byte(cell)) && holdsValues(rows[1:], i) && !IsPlainHeader(rows) {
			return cell
		}
	}
	return ""
}

// isSecondHeader reports whether the row below a header may as well be the header: it has one of the
// header's names in another spelling, or nothing shows that its words above numbers are values.
func isSecondHeader(rows []Row, wanted nameSet) bool {
	if len(rows) < 3 || isUnits(rows[1:]) || isRule(rows[1]) || dataCell(rows[1:]) != "" {
		return false
	}
	header, second := rows[0], rows[1]
	if NewKnown(header.Cells, nil).Repeats(second) || second.Filled < 2 {
		return false
	}
	for i, cell := range second.Cells {
		if !strings.EqualFold(cell, header.cell(i)) && record.Fold(cell) == record.Fold(header.cell(i)) {
			return true
		}
	}
	return IsPlainHeader(rows[1:]) && second.Filled >= header.Filled &&
		len(NewNameSet(second.Cells)) == second.Filled &&
		wanted.Count(header.Cells) <= wanted.Count(second.Cells)
}
