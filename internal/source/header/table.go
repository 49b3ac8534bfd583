// Package header finds the table in the rows of a CSV file or a sheet: which row is the header, and which
// are titles, units, repeated headers and totals. It may import job, record, column and source.
package header

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/source"
)

// LeftOfTable is why a row with a value in the margin is rejected.
const LeftOfTable = "the row has a value left of the first column that has a name"

// Table is what the first rows of a CSV file or a sheet say about it.
type Table struct {
	Skipped   int      // how many of them are titles, the header and its units
	HeaderAt  int      // which of them is the header, if any is skipped
	titles    []Row    // the others that are skipped
	Cells     []string // the header's, by which it is known if it comes again
	Totals    Totals
	Margin    int // how many empty columns stand left of it
	Fields    []string
	Picks     []int   // nil if fields are a row's first ones
	Named     Columns // what --columns says
	summary   string
	positions string   // Layout.Positions
	hints     []string // about rows that are left out, or that perhaps should be
	doubt     string   // Layout.Doubt
}

func (t *Table) hintf(format string, args ...any) {
	t.hints = append(t.hints, fmt.Sprintf(format, args...))
}

func (t *Table) setHeader(rows []Row, at int) {
	t.Skipped, t.HeaderAt, t.summary = at+1, at, fmt.Sprintf("header on line %d", rows[at].Line)
	t.Cells = rows[at].Cells
}

// guessTitles leaves out the rows above the header, where no flag says to.
func (t *Table) guessTitles(rows []Row) {
	t.titles = slices.Clone(rows[:t.HeaderAt])
	if t.HeaderAt > 0 {
		t.hintf("line %d is the header, and the rows above it are left out", rows[t.HeaderAt].Line)
	}
}

// Describe puts the table in a layout. format starts its summary.
func (t *Table) Describe(layout *source.Layout, format string) {
	layout.Fields, layout.Summary, layout.Doubt = t.Fields, format+", "+t.summary, t.doubt
	layout.Positions = t.positions
	layout.Hints = append(layout.Hints, t.hints...)
}

// Column returns the position of one of Fields in a table's rows.
func (t *Table) Column(field int) int {
	if t.Picks != nil {
		return t.Picks[field]
	}
	return t.Margin + field
}

// Extent returns how many cells of a table's row it takes to have all of Fields.
func (t *Table) Extent() int {
	if t.Picks != nil {
		return slices.Max(t.Picks) + 1
	}
	return t.Margin + len(t.Fields)
}

// Find names the fields, by --columns or else by the header. With --header-line, rows start there.
func Find(rows []Row, file *source.File) (Table, error) {
	named, err := ParseColumns(file.Flags.Columns)
	if err != nil {
		return Table{}, err
	}
	line := file.Flags.HeaderLine
	stated := line > 0
	switch {
	case stated && (len(rows) == 0 || rows[0].Line != line):
		return Table{}, source.ErrorAt(line, "--header-line names this line, and no row starts on it")
	case named.Names != nil:
		return namedTable(rows, named, stated), nil
	case len(rows) == 0:
		return Table{summary: "empty"}, nil
	case stated:
		return headedTable(rows, 0)
	}
	wanted := NewNameSet(file.Evidence.Names)
	at, err := Locate(rows, wanted)
	if err != nil {
		return Table{}, err
	}
	t, err := headedTable(rows, at)
	if err == nil && t.Skipped == at+1 {
		t.warnOfDoubts(rows[at:])
	}
	return t, err
}

// headedTable returns the table whose header is the row at at.
func headedTable(rows []Row, at int) (Table, error) {
	header := rows[at]
	// A column with values and no name is kept, unless so few rows reach it that they are ragged.
	width := min(max(header.Extent, Median(rows[at:], Row.Width)), len(header.Cells))
	for _, row := range rows[at:] {
		if len(row.Cells) == len(header.Cells) {
			width = max(width, row.Extent)
		}
	}
	if width > source.MaxFields {
		return Table{}, source.ErrorAt(header.Line, "the header has more than the limit of %d fields; "+
			"pick some with --columns sku=1,price=7", source.MaxFields)
	}
	margin := width
	for _, row := range rows[at:] {
		margin = min(margin, firstFilled(row.Cells))
	}
	t := Table{Margin: margin, Fields: uniqueNames(headerNames(rows[:at+1], margin, width))[margin:]}
	t.setHeader(rows, at)
	t.guessTitles(rows)
	if below := rows[at+1:]; len(below) > 0 && (isUnits(below) || isRule(below[0])) {
		t.Skipped, t.titles = t.Skipped+1, append(t.titles, below[0])
		t.hintf("line %d is a row of units or dashes, and is left out", below[0].Line)
	}
	t.Totals = newTotals(rows[t.Skipped:])
	return t, nil
}

// warnOfDoubts says what speaks against the first of rows being the only header.
func (t *Table) warnOfDoubts(rows []Row) {
	header, known := rows[0], NewKnown(t.Cells, nil)
	records := slices.DeleteFunc(slices.Clone(rows[1:]), known.Repeats)
	switch cell := recurring(header, records); {
	case IsPlainHeader(records):
		t.hintf("line %d looks like a second header or a row of units, and is read as a record; "+
			"if it is the header, add --header-line %[1]d, and else --where can leave it out", records[0].Line)
	case IsPlainHeader(rows):
	case cell != "":
		t.hintf("line %d is taken for the header, though %.40q is also a value below it; "+
			"if the file has none, name its fields with --columns", header.Line, cell)
	default:
		t.doubt = fmt.Sprintf("line %d is taken for the header, though it could be a record", header.Line)
	}
}

// headerNames returns the cells of the last row. A name that is merged over two rows stands in the
// upper one, so a row of names right above fills the gaps, if it fills them all.
func headerNames(rows []Row, margin, width int) []string {
	header := rows[len(rows)-1]
	own := header.Cells[:width]
	if len(rows) == 1 {
		return own
	}
	above, names := rows[len(rows)-2], slices.Clone(own)
	for i := margin; i < width; i++ {
		names[i] = cmp.Or(names[i], above.cell(i))
	}
	holdsNames := above.Filled > 1 && !slices.ContainsFunc(above.Cells, isValue)
	if above.Line+1 < header.Line || !holdsNames || slices.Contains(names[margin:], "") {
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
