package header

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// LeftOut collects the rows of a table that were not plainly records, for the source's last cut.
type LeftOut struct {
	Source  string // its name
	Table   *Table
	Trimmed bool // spaces around values are not part of them

	Footer    []Row // totals, and footnotes below them
	Headers   tally // repeats of the header
	Subtotals tally // rows that look like totals, and were read as records
	Last      Row   // the last record, from the table's first column on
}

// tally counts rows of one kind.
type tally struct {
	rows        int
	first, last int64 // their lines
}

// Add counts the row at a line, unless it was counted: a splitter may look at a row several times.
func (t *tally) Add(line int64) {
	if line > t.last {
		t.rows, t.first, t.last = t.rows+1, cmp.Or(t.first, line), line
	}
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

// Report adds the notes and the rows that were left out to a source's last cut.
func (l *LeftOut) Report(last *source.Cut) { last.Notes, last.LeftOut = l.notes(), l.records() }

// notes returns what the receipt says of them.
func (l *LeftOut) notes() []string {
	name := l.Source
	var footer tally
	for _, row := range l.Footer {
		footer.Add(row.Line)
	}
	const read = " read as records; --where can leave them out"
	return slices.Concat(
		l.Headers.note(name, "repeats the header, and was left out", "repeat the header, and were left out"),
		l.Subtotals.note(name, "looks like a total, but only the last rows can be, and others are"+read,
			"look like totals, but only the last rows can be, and others are"+read),
		footer.note(name, "is a total, and was left out", "are totals or footnotes, and were left out"),
		footerNote(name, l.Last, len(l.Table.Fields)))
}

// records returns the rows that were left out on a guess, as the records that they would have been.
func (l *LeftOut) records() (records []record.Record) {
	layout := source.Layout{Fields: l.Table.Fields}
	for _, row := range slices.Concat(l.Table.titles, l.Footer) {
		r := record.Record{Line: row.Line, Header: layout.HeaderOf(layout.Fields)}
		for i := range layout.Fields {
			value := record.Value{Kind: record.Text}
			if column := l.Table.Column(i); l.Trimmed {
				value.Data = []byte(row.cell(column))
			} else if column < len(row.raw) {
				value.Data = []byte(row.raw[column])
			}
			r.Values = append(r.Values, value)
		}
		records = append(records, r)
	}
	return records
}
