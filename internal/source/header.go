package source

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

const leftOfTable = "the row has a value left of the first column that has a name"

// table is what the first rows of a CSV file or a sheet say about it.
type table struct {
	skipped int       // how many of them are titles, the header and its units
	header  int       // which of them is the header, if any is skipped
	titles  []headRow // the others that are skipped
	cells   []string  // the header's, by which it is known if it comes again
	totals  totals
	margin  int // how many empty columns stand left of it
	fields  []string
	picks   []int // nil if fields are a row's first ones
	summary string
	hints   []string // about rows that are left out, or that perhaps should be
	doubt   string   // Layout.Doubt
}

func (t *table) hintf(format string, args ...any) {
	t.hints = append(t.hints, fmt.Sprintf(format, args...))
}

func (t *table) setHeader(rows []headRow, at int) {
	t.skipped, t.header, t.summary = at+1, at, fmt.Sprintf("header on line %d", rows[at].line)
	t.cells = rows[at].cells
}

// guessTitles leaves out the rows above the header, where no flag says to.
func (t *table) guessTitles(rows []headRow) {
	t.titles = slices.Clone(rows[:t.header])
	if t.header > 0 {
		t.hintf("line %d is the header, and the rows above it are left out", rows[t.header].line)
	}
}

// adopt puts a table's fields in the layout.
func (r *reader) adopt(t table, format string) {
	r.layout.Fields, r.layout.Picks, r.layout.Margin = t.fields, t.picks, t.margin
	r.layout.Summary, r.layout.Doubt = format+", "+t.summary, t.doubt
	r.layout.Hints = append(r.layout.Hints, t.hints...)
	r.leftOut.titles = t.titles
}

// column returns the position of one of Fields in a table's rows.
func (l *Layout) column(field int) int {
	if l.Picks != nil {
		return l.Picks[field]
	}
	return l.Margin + field
}

// extent returns how many cells of a table's row it takes to have all of Fields.
func (l *Layout) extent() int {
	if l.Picks != nil {
		return slices.Max(l.Picks) + 1
	}
	return l.Margin + len(l.Fields)
}

// findTable names the fields, by --columns or else by the header. With --header-line, rows start there.
func findTable(rows []headRow, o *options) (table, error) {
	stated := o.HeaderLine > 0
	switch {
	case stated && (len(rows) == 0 || rows[0].line != o.HeaderLine):
		return table{}, errorAt(o.HeaderLine, "--header-line names this line, and no row starts on it")
	case o.columns.names != nil:
		return namedTable(rows, o.columns, stated), nil
	case len(rows) == 0:
		return table{summary: "empty"}, nil
	case stated:
		return headedTable(rows, 0)
	}
	wanted := newNameSet(o.evidence.Names)
	at, err := locateHeader(rows, wanted)
	if err != nil {
		return table{}, err
	}
	t, err := headedTable(rows, at)
	if err == nil && t.skipped == at+1 {
		t.noteDoubts(rows[at:])
	}
	return t, err
}

// headedTable returns the table whose header is the row at at.
func headedTable(rows []headRow, at int) (table, error) {
	header := rows[at]
	// A column with values and no name is kept, unless so few rows reach it that they are ragged.
	width := min(max(header.extent, median(rows[at:], headRow.width)), len(header.cells))
	for _, row := range rows[at:] {
		if len(row.cells) == len(header.cells) {
			width = max(width, row.extent)
		}
	}
	if width > MaxFields {
		return table{}, errorAt(header.line, "the header has more than the limit of %d fields; "+
			"pick some with --columns sku=1,price=7", MaxFields)
	}
	margin := width
	for _, row := range rows[at:] {
		margin = min(margin, lead(row.cells))
	}
	t := table{margin: margin, fields: uniqueNames(headerNames(rows[:at+1], margin, width))[margin:]}
	t.setHeader(rows, at)
	t.guessTitles(rows)
	if below := rows[at+1:]; len(below) > 0 && (isUnits(below) || isRule(below[0])) {
		t.skipped, t.titles = t.skipped+1, append(t.titles, below[0])
		t.hintf("line %d is a row of units or dashes, and is left out", below[0].line)
	}
	t.totals = newTotals(rows[t.skipped:])
	return t, nil
}

// noteDoubts says what speaks against the first of rows being the only header.
func (t *table) noteDoubts(rows []headRow) {
	header, known := rows[0], newKnownHeader(t.cells, nil)
	records := slices.DeleteFunc(slices.Clone(rows[1:]), known.repeats)
	switch cell := recurring(header, records); {
	case standsOut(records):
		t.hintf("line %d looks like a second header or a row of units, and is read as a record; "+
			"if it is the header, add --header-line %[1]d, and else --where can leave it out", records[0].line)
	case standsOut(rows):
	case cell != "":
		t.hintf("line %d is taken for the header, though %.40q is also a value below it; "+
			"if the file has none, name its fields with --columns", header.line, cell)
	default:
		t.doubt = fmt.Sprintf("line %d is taken for the header, though it could be a record", header.line)
	}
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
	holdsNames := above.filled > 1 && !slices.ContainsFunc(above.cells, isValue)
	if above.line+1 < header.line || !holdsNames || slices.Contains(names[margin:], "") {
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
