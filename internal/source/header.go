package source

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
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
	t := table{margin: margin, fields: uniqueNames(headerNames(rows[:at+1], margin, width))[margin:]}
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

// headerNames returns the cells of the last row. A name that is merged over two rows stands in the
// upper one, so a row of names right above fills the gaps, if it fills them all.
func headerNames(rows []headRow, margin, width int) []string {
	header := rows[len(rows)-1]
	own := header.cells[:width]
	if len(rows) == 1 {
		return own
	}
	above, names := rows[len(rows)-2], slices.Clone(own)
	for i := margin; i < width; i++ {
		names[i] = cmp.Or(names[i], above.cell(i))
	}
	if above.line+1 < header.line || above.filled < 2 || slices.ContainsFunc(above.cells, isValue) || slices.Contains(names[margin:], "") {
		return own
	}
	return names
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
