package header

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxFooter is how many rows of totals and footnotes may end a table.
const maxFooter = 8

// Totals recognises the rows that sum up a table. Only its last rows are left out for that: any
// other may be a record, such as that of a product called SUM. The zero value finds none.
type Totals struct {
	// filled holds the columns in which every one of the first records has a value. Total is also
	// a brand, so only a row that leaves one of them empty is taken for a total.
	filled []int
}

var totalLabel = regexp.MustCompile(
	`^(?i)((grand |sub)?totals?|(gesamt|zwischen)?summe|gesamt|sum|totaal|totale)( \([^()]*\))?:?$`)

// isTotalLabel is asked of every row, so it looks at three letters first.
func isTotalLabel(cell []byte) bool {
	const longest = 40
	if len(cell) < 3 || len(cell) > longest {
		return false
	}
	switch start := [3]byte{cell[0] | lowerCase, cell[1] | lowerCase, cell[2] | lowerCase}; string(start[:]) {
	case "tot", "sum", "sub", "gra", "ges", "zwi":
		return totalLabel.Match(cell)
	}
	return false
}

// newTotals judges by the first rows below the header.
func newTotals(rows []Row) (t Totals) {
	records := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool {
		return r.Filled < 2 || isTotalLabel([]byte(r.label()))
	})
	if len(records) < 2 {
		return t
	}
	for i := range records[0].Cells {
		if !slices.ContainsFunc(records, func(r Row) bool { return r.cell(i) == "" }) {
			t.filled = append(t.filled, i)
		}
	}
	return t
}

// Suspects reports whether holds is worth asking of a row with this first cell.
func (t Totals) Suspects(first []byte) bool { return t.filled != nil && isTotalLabel(first) }

// Holds reports whether a row looks like a total: a word for one, and then only numbers.
func (t Totals) Holds(row Row) bool {
	return (row.Filled > 1 || row.Unsaved) && isTotalLabel([]byte(row.label())) &&
		row.onlyValues(firstFilled(row.Cells)+1) &&
		slices.ContainsFunc(t.filled, func(i int) bool { return row.cell(i) == "" })
}

// ContinuesFooter reports whether the last of some rows, which start with a total, may belong to a
// footer as well.
func (t Totals) ContinuesFooter(rows []Row) bool {
	last := rows[len(rows)-1]
	return len(rows) <= maxFooter && (t.Holds(last) || last.isFootnote())
}

func (r Row) isFootnote() bool { return r.Filled == 1 && strings.Contains(r.label(), " ") }

// onlyValues reports whether the cells from one on are all numbers, dates or empty.
func (r Row) onlyValues(from int) bool {
	return !slices.ContainsFunc(r.Cells[from:], func(cell string) bool { return cell != "" && !isValue(cell) })
}

// footerNote returns what the receipt says if a table's last record looks like no record, or nil:
// it starts like a total, is a lone text, or holds only numbers with no label before them.
func footerNote(name string, last Row, width int) []string {
	const wide = 3 // in fewer columns, a record has little else to show
	var like string
	switch first := firstFilled(last.Cells); {
	case isTotalLabel([]byte(last.label())), width >= wide && first > 0 && last.onlyValues(first):
		like = "total"
	case width >= wide && last.isFootnote():
		like = "footnote"
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s: the last row looks like a %s, and was read as a record; --where can leave it out",
		name, like)}
}
