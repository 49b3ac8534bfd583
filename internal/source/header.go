package source

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/towline/towline/internal/column"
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
	line   int64
	cells  []string // without the spaces around them
	filled int      // how many cells are not empty
	extent int      // how many there are up to the last of those
}

func newHeadRow(line int64, values []record.Value) headRow {
	row := headRow{line: line, cells: make([]string, len(values))}
	for i, value := range values {
		if row.cells[i] = strings.TrimFunc(string(value.Data), isInvisible); row.cells[i] != "" {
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

func isFilled(v record.Value) bool { return len(bytes.TrimSpace(v.Data)) > 0 }

const leftOfTable = "the row has a value left of the first column that has a name"

// table is what the first rows of a CSV file or a sheet say about it.
type table struct {
	skipped int // how many of them are titles, the header and its units
	header  int // which of them is the header, if any is skipped
	asides  Asides
	margin  int // how many empty columns stand left of it
	fields  []string
	picks   []int // nil if fields are a row's first ones
	summary string
	hints   []string // about rows that are left out, or that perhaps should be
	doubt   string   // Layout.Doubt
}

func (t *table) setHeader(rows []headRow, at int) {
	t.skipped, t.header, t.summary = at+1, at, fmt.Sprintf("header on line %d", rows[at].line)
	if at > 0 {
		t.hints = append(t.hints, fmt.Sprintf("line %d is the header, and the rows above it are left out", rows[at].line))
	}
}

// findTable names the fields, by --columns or else by the header.
func findTable(rows []headRow, named columns) (table, error) {
	if named.names != nil {
		return namedTable(rows, named), nil
	}
	if len(rows) == 0 {
		return table{summary: "empty"}, nil
	}
	at, data := findHeader(rows)
	if data == "" && namesGroups(rows[at:]) {
		at++
	}
	header := rows[at]
	if data != "" {
		return table{}, errorAt(header.line, "this row looks like data (%.40q), not like a header; name the fields with --columns a,b,c, or some of them with --columns sku=1,price=7 (if it is the header, give its own names)", data)
	}
	// A column with values and no name is kept, unless so few rows reach it that they are ragged.
	width := max(header.extent, median(rows[at:], func(r headRow) int { return r.extent }))
	width = min(width, len(header.cells))
	for _, row := range rows[at:] {
		if len(row.cells) == len(header.cells) {
			width = max(width, row.extent)
		}
	}
	if width > MaxFields {
		return table{}, errorAt(header.line, "the header has more than the limit of %d fields; pick some with --columns sku=1,price=7", MaxFields)
	}
	margin := width
	for _, row := range rows[at:] {
		margin = min(margin, lead(row.cells))
	}
	t := table{margin: margin, fields: uniqueNames(header.cells[:width])[margin:]}
	t.setHeader(rows, at)
	t.asides.setHeader(header.cells)
	switch below := rows[at+1:]; {
	case len(below) > 0 && isUnits(below):
		t.skipped++
		t.hints = append(t.hints, fmt.Sprintf("line %d is a row of units, and is left out", below[0].line))
	case len(below) > 0 && isRule(below[0]):
		t.skipped++
	case standsOut(below) && !t.asides.holds(below[0]):
		t.hints = append(t.hints, fmt.Sprintf("line %d looks like a second header or a row of units, and is read as a record; "+
			"if it is the header, give its names to --columns, and else --where can leave it out", below[0].line))
	case !standsOut(rows[at:]):
		if cell := recurring(rows[at:], &t.asides); cell != "" {
			t.hints = append(t.hints, fmt.Sprintf("line %d is taken for the header, though %.40q is also a value below it; "+
				"if the file has none, name its fields with --columns", header.line, cell))
		} else {
			t.doubt = fmt.Sprintf("line %d is taken for the header, though it could be a record", header.line)
		}
	}
	t.asides.setFilled(rows[t.skipped:])
	return t, nil
}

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

// preamble counts the rows above a plain header that may be as wide as it: comments, or a few
// labels with their values, set apart by an empty row.
func preamble(rows []headRow) int {
	const most = 8
	comments := true
	for i := 1; i < min(len(rows)-1, most); i++ {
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

// uniqueNames names an unnamed column by its position, and numbers the repeats of a name.
func uniqueNames(cells []string) []string {
	names, taken := make([]string, len(cells)), map[string]bool{}
	for _, cell := range cells {
		taken[cell] = true
	}
	seen := map[string]bool{}
	for i, cell := range cells {
		name := cell
		if cell == "" {
			name = "column_" + strconv.Itoa(i+1)
		}
		for n, base := 2, name; seen[name] || name != cell && taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		names[i], seen[name] = name, true
	}
	return names
}

// namedTable applies --columns. Only a row that has those very names is a header: any other, however
// much it looks like one, may be a record.
func namedTable(rows []headRow, named columns) table {
	t := table{fields: named.names, summary: "no header"}
	if len(named.names) != named.width {
		t.picks = named.picks
	} else {
		t.asides.setHeader(named.names)
	}
	if len(rows) == 0 {
		return t
	}
	at := slices.IndexFunc(rows, named.heads)
	// A header that comes after data is a second file's, joined to the first. Right above a header
	// there may be a row that names groups of columns. One word below others may be just a value.
	if at > 0 && (len(named.names) == 1 && !standsOut(rows[at:]) || slices.ContainsFunc(rows[:at], func(r headRow) bool {
		return r.filled >= rows[at].filled && (at > 1 || len(named.names) == 1 || slices.ContainsFunc(r.cells, isValue))
	})) {
		at = -1
	}
	if at >= 0 {
		t.asides.setHeader(rows[at].cells)
		t.setHeader(rows, at)
	} else if first, _ := findHeader(rows); standsOut(rows[first:]) {
		t.hints = []string{fmt.Sprintf("line %d looks like a header, and is read as a record; "+
			"if it is one, leave out --columns, and rename its fields with --map COLUMN=FIELD", rows[first].line)}
	}
	return t
}

// heads reports whether a row has most of the names, each in its place.
func (c columns) heads(row headRow) bool {
	same := 0
	for i, name := range c.names {
		if cell := row.cell(c.picks[i]); len(cell) < 2*len(name)+8 && record.Fold(cell) == record.Fold(name) {
			same++
		}
	}
	return 2*same > len(c.names)
}
