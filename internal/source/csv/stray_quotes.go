package csv

import (
	"bytes"

	"github.com/towline/towline/internal/source"
)

// strayCheck tells a value of several lines from records that lie between two stray quotes, such
// as a quote that was never closed and the inch mark of a later row.
type strayCheck struct {
	fields fieldSplitter
	width  int  // how many fields a record has
	padded bool // the file has a space after its separators
}

// check returns an error if a quoted value of a row, which starts at line, may as well be several
// records.
func (c *strayCheck) check(row []byte, line int64) error {
	f := &c.fields
	f.values, f.text = f.values[:0], f.text[:0]
	width, _, _ := f.split(row, 2*source.MaxFields)
	spaced := c.padded || f.isSpaced(row)
	for i, value := range f.values {
		breaks := int64(bytes.Count(value.Data, []byte{f.lineEnd}))
		lines := quotedLines{dialect: &f.dialect, width: c.width, before: i, after: width - i - 1, spaced: spaced}
		if breaks > 0 && lines.holdsRecords(value.Data) {
			return source.ErrorAt(line,
				"a quote opens here and closes on line %d, though these lines look like records; "+
					"remove the stray quote, or add --quote none if the file's quotes are plain text, "+
					"or --quote always if such values are real%s", line+breaks, f.escapeAdvice(row))
		}
		line += breaks
	}
	return nil
}

// quotedLines judges the lines of one quoted value.
type quotedLines struct {
	*dialect
	width         int  // how many fields a record has
	before, after int  // how many stand before and after the value in its row
	spaced        bool // a space after a separator is usual here
}

// holdsRecords reports whether a value's lines would be records if its quotes were text: the first
// and the last, or half of them.
func (v quotedLines) holdsRecords(value []byte) bool {
	lineEnd := []byte{v.lineEnd}
	first, rest, _ := bytes.Cut(value, lineEnd)
	first = bytes.TrimRight(first, "\r")
	lastStart := bytes.LastIndex(rest, lineEnd) + 1
	last := rest[lastStart:]

	lines, records := 2, 0
	if v.startsRecord(last, first) {
		records++
		if v.endsRecord(first) || v.endsAfterQuote(value[:len(value)-len(last)]) {
			return true
		}
	}
	for line := range bytes.SplitSeq(rest[:lastStart], lineEnd) {
		if line = bytes.TrimRight(line, "\r"); v.isEmpty(line) {
			continue
		}
		lines++
		if v.isRecord(line) {
			records++
		}
	}
	return records > 1 && 2*records >= lines
}

// fields returns how many fields some text would be, or 0 if it is prose: its row is not spaced
// throughout, and it has a space after each separator.
func (v quotedLines) fields(text []byte) int {
	separators := bytes.Count(text, v.separator)
	if separators > 0 && !v.spaced && v.isSpaced(text) {
		return 0
	}
	return separators + 1
}

// isRecord judges a line in the middle of the value. Rows may end with a separator, but a line that
// has no other is one of a list or an address.
func (v quotedLines) isRecord(line []byte) bool {
	bare := v.fields(bytes.TrimSuffix(line, v.separator))
	return bare == v.width || bare > 1 && v.fields(line) == v.width
}

// endsRecord reports whether text completes the fields before the value. It may be one short, since
// the stray quote may stand in the place of a separator.
func (v quotedLines) endsRecord(text []byte) bool {
	fields := v.fields(text)
	several := v.before+v.fields(bytes.TrimSuffix(text, v.separator)) > 1
	return fields > 0 && (v.before+fields >= v.width || v.before+fields == v.width-1 && several)
}

// endsAfterQuote reports whether one of some lines ends a record after a quote. A stray quote beside
// the one that closes a value makes a doubled quote, which closes nothing.
func (v quotedLines) endsAfterQuote(lines []byte) bool {
	for line := range bytes.SplitSeq(lines, []byte{v.lineEnd}) {
		if _, tail, quoted := bytes.Cut(line, []byte{'"'}); quoted && v.endsRecord(tail) {
			return true
		}
	}
	return false
}

// startsRecord reports whether the value's last line makes a record with the fields after it. If it
// ends with a separator, its quote may be a ditto mark or open a value, unless it ends a sentence.
func (v quotedLines) startsRecord(last, first []byte) bool {
	isWords := func(text []byte) bool { return bytes.IndexByte(text, ' ') >= 0 && v.fields(text) <= 1 }
	if bare, cut := bytes.CutSuffix(bytes.TrimRight(last, " "), v.separator); cut {
		return !isWords(bare) || !isWords(bytes.TrimSuffix(first, v.separator))
	}
	if len(last) == 0 { // the quote starts its line, where it may as well open a first field
		return v.after == v.width-1 || v.before+1+v.after < v.width
	}
	fields := v.fields(last)
	return fields > 0 && fields+v.after == v.width
}

// isSpaced reports whether a space follows every separator in text.
func (d *dialect) isSpaced(text []byte) bool {
	for {
		_, rest, found := bytes.Cut(text, d.separator)
		if !found || len(rest) == 0 || rest[0] != ' ' {
			return !found
		}
		text = rest
	}
}
