package source

import (
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
)

// leftOut is what a reader tells, at a table's end, of the rows that were not plainly records.
type leftOut struct {
	titles    []headRow // with the units
	footer    []headRow // totals, and footnotes below them
	headers   tally     // repeats of the header
	subtotals tally     // rows that look like totals, and were read as records
}

// tally counts rows of one kind.
type tally struct {
	rows  int
	first int64 // its line
}

func (t *tally) add(line int64) { t.join(tally{rows: 1, first: line}) }

func (t *tally) join(more tally) {
	if t.rows == 0 {
		t.first = more.first
	}
	t.rows += more.rows
}

// note returns what the receipt says of one such row or of several, or nil.
func (t tally) note(name, one, several string) []string {
	switch t.rows {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("%s:%d: the row %s", name, t.first, one)}
	}
	return []string{fmt.Sprintf("%s:%d: this row and %d more %s", name, t.first, t.rows-1, several)}
}

func (l *leftOut) add(more leftOut) {
	// A sheet's are written by the goroutine that reads it, and its spans bring none.
	if more.headers.rows+more.subtotals.rows+len(more.footer) == 0 {
		return
	}
	l.headers.join(more.headers)
	l.subtotals.join(more.subtotals)
	l.footer = append(l.footer, more.footer...)
}

// notes returns what the receipt says of them.
func (l *leftOut) notes(name string) []string {
	var footer tally
	for _, row := range l.footer {
		footer.add(row.line)
	}
	const read = " read as records; --where can leave them out"
	return slices.Concat(
		l.headers.note(name, "repeats the header, and was left out", "repeat the header, and were left out"),
		l.subtotals.note(name, "looks like a total, but only the last rows can be, and others are"+read,
			"look like totals, but only the last rows can be, and others are"+read),
		footer.note(name, "is a total, and was left out", "are totals or footnotes, and were left out"))
}

// records returns the rows that were left out on a guess, as the records that they would have been.
func (l *leftOut) records(layout *Layout) (records []record.Record) {
	for _, row := range slices.Concat(l.titles, l.footer) {
		r := record.Record{Line: row.line, Header: layout.headerOf(layout.Fields)}
		for i := range layout.Fields {
			value := record.Value{Kind: record.Text}
			if column := layout.column(i); layout.Padded {
				value.Data = []byte(row.cell(column))
			} else if column < len(row.typed) {
				value.Data = []byte(row.typed[column])
			}
			r.Values = append(r.Values, value)
		}
		records = append(records, r)
	}
	return records
}
