package source

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Asides tells which rows of a table are about it rather than records of it: the header again,
// as where files were joined or pages printed, and totals. The zero value finds none.
type Asides struct {
	Header []string `json:"header,omitempty"` // its cells, if there are several
	// Filled holds the columns in which every one of the first records has a value. Total is also
	// a brand, so only a row that leaves one of them empty is sure to be a total.
	Filled []int `json:"filled,omitempty"`
}

const byteOrderMark = "\ufeff"

// totalPattern matches the start of a row that sums up the others.
var totalPattern = regexp.MustCompile(`^(?i)[\s",;|]*((grand |sub)?totals?|(gesamt|zwischen)?summe|gesamt|sum|totaal|totale)( \([^()]*\))?:?"?([\t,;|]|$)`)

// startsLikeTotal is asked of every row, so it looks at three letters first.
func startsLikeTotal(text []byte) bool {
	const lower, enough = 0x20, 40
	if len(text) < 3 {
		return false
	}
	switch start := [3]byte{text[0] | lower, text[1] | lower, text[2] | lower}; string(start[:]) {
	case "tot", "sum", "sub", "gra", "ges", "zwi":
		return totalPattern.Match(text[:min(len(text), enough)])
	}
	return false
}

// lead returns the position of the first cell that is not empty, or 0.
func lead(cells []string) int {
	return max(slices.IndexFunc(cells, func(cell string) bool { return cell != "" }), 0)
}

func (a *Asides) setHeader(cells []string) {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells)-lead(cells) > 1 {
		a.Header = cells
	}
}

// setFilled judges by the rows below the header.
func (a *Asides) setFilled(rows []headRow) {
	records := slices.DeleteFunc(slices.Clone(rows), func(r headRow) bool {
		return r.filled < 2 || startsLikeTotal([]byte(r.cell(lead(r.cells))))
	})
	if len(records) < 2 {
		return
	}
	for i := range records[0].cells {
		if !slices.ContainsFunc(records, func(r headRow) bool { return r.cell(i) == "" }) {
			a.Filled = append(a.Filled, i)
		}
	}
}

// suspects reports whether holds is worth asking, given a row from its first value on.
func (a *Asides) suspects(start []byte) bool {
	if a.Header != nil {
		name := a.Header[lead(a.Header)]
		if n := len(name); len(start) >= n && string(start[:n]) == name &&
			(len(start) == n || strings.IndexByte("\",;|\t ", start[n]) >= 0) {
			return true
		}
	}
	return a.Filled != nil && startsLikeTotal(start)
}

// holds reports whether a row is not a record.
func (a *Asides) holds(row headRow) bool {
	if a.Header != nil && slices.Equal(row.cells[:row.extent], a.Header) {
		return true
	}
	label := lead(row.cells)
	return row.filled > 1 && startsLikeTotal([]byte(row.cells[label])) && row.onlyValues(label+1) &&
		slices.ContainsFunc(a.Filled, func(i int) bool { return row.cell(i) == "" })
}

// isAside reports whether a CSV row is one of the asides.
func (d *dialect) isAside(row []byte) bool {
	if d.asides == nil {
		return false
	}
	row = bytes.TrimPrefix(row, []byte(byteOrderMark))
	start := row
	for len(start) > 0 && (start[0] == '"' || start[0] == ' ' || start[0] == d.separator[0]) {
		start = start[1:]
	}
	if !d.asides.suspects(start) {
		return false
	}
	fields := fieldSplitter{dialect: *d}
	_, _, malformed := fields.split(row, 2*MaxFields)
	return malformed == 0 && d.asides.holds(newHeadRow(0, fields.values))
}

// leftOut counts the asides that were met.
type leftOut struct {
	rows  int
	first int64 // its line
}

func (l *leftOut) add(more leftOut) {
	if more.rows == 0 {
		return
	}
	if l.rows == 0 {
		l.first = more.first
	}
	l.rows += more.rows
}

// notes returns what the receipt says of them.
func (l leftOut) notes(name string) []string {
	switch l.rows {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("%s:%d: the row is a total or repeats the header, and was left out", name, l.first)}
	}
	return []string{fmt.Sprintf("%s:%d: this row and %d more are totals or repeat the header, and were left out", name, l.first, l.rows-1)}
}

// footerNote returns what the receipt says if a table's last record looks like no record, or nil:
// it starts like a total, is a lone text, or holds only numbers with no label before them.
func footerNote(name string, last headRow, width int) []string {
	const wide = 3 // in fewer columns, a record has little else to show
	first := lead(last.cells)
	var like string
	switch label := last.cell(first); {
	case startsLikeTotal([]byte(label)), width >= wide && first > 0 && last.onlyValues(first):
		like = "total"
	case width >= wide && last.filled == 1 && strings.Contains(label, " "):
		like = "footnote"
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s: the last row looks like a %s, and was read as a record; --where can leave it out", name, like)}
}

// onlyValues reports whether the cells from one on are all numbers, dates or empty.
func (r headRow) onlyValues(from int) bool {
	return !slices.ContainsFunc(r.cells[from:], func(cell string) bool { return cell != "" && !isValue(cell) })
}

// isRule reports whether a row is the line of dashes that SQL tools draw below a header.
func isRule(row headRow) bool {
	return row.filled > 1 && !slices.ContainsFunc(row.cells, func(cell string) bool { return strings.Trim(cell, "-") != "" }) &&
		slices.ContainsFunc(row.cells, func(cell string) bool { return len(cell) > 2 })
}

// unitPattern matches what stands below a header to say what its numbers measure.
var unitPattern = regexp.MustCompile(`^(?i)(\[.*\]|\(\D*\)|(in )?(\p{Sc}|%|eur|usd|gbp|chf|[mck]?[mgl][23²³]?|t|lbs?|oz|in|ft|` +
	`m?s|min|h|days|°[cf]|k?wh?|v|pcs|pc|ea|units?|stk|stück)\.?(/\pL+)?)$`)

// isUnits reports whether the first row holds nothing but the units of the numbers below it.
func isUnits(rows []headRow) bool {
	measures := false
	for i, cell := range rows[0].cells {
		switch {
		case cell == "" || cell == "-":
		case !unitPattern.MatchString(cell):
			return false
		case holdsValues(rows[1:], i):
			measures = true
		case cell[0] != '[' && cell[0] != '(':
			return false
		}
	}
	return measures
}
