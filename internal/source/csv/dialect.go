package csv

import (
	"bytes"
	"unicode/utf8"
)

// dialect is how a CSV file separates fields and rows. Cutting and parsing follow one grammar:
//
//   - A quote opens a quoted field only at the field's start, after any spaces.
//   - In a quoted field two quotes stand for one, and the next lone quote closes it.
//   - Whatever follows that quote runs to the next separator or line end, as unquoted text does.
//   - Carriage returns before a line end are part of the line end.
//   - A row of nothing but separators, spaces and empty quotes is not a record.
//   - With --quote none a quote is text, and with --escape backslash so is what follows a backslash.
type dialect struct {
	separator []byte
	lineEnd   byte
	unquoted  bool
	backslash bool
}

func newDialect(separator string, file detail) dialect {
	d := dialect{separator: []byte(separator), lineEnd: '\n', unquoted: file.Unquoted, backslash: file.Backslash}
	if file.LoneCR {
		d.lineEnd = '\r'
	}
	return d
}

// separatedBy returns the dialect with another separator.
func (d dialect) separatedBy(separator string) dialect {
	d.separator = []byte(separator)
	return d
}

// isPadding reports whether c may stand around a quoted field.
func (d *dialect) isPadding(c byte) bool { return (c == ' ' || c == '\t') && c != d.separator[0] }

func (d *dialect) startsField(data []byte) bool {
	return len(data) > 0 && data[0] == d.separator[0] && (len(d.separator) == 1 || bytes.HasPrefix(data, d.separator))
}

// opens reports whether a quote opens a field when it follows before, which starts at a row's
// start or at a closing quote.
func (d *dialect) opens(before []byte) bool {
	i := len(before)
	for i > 0 && d.isPadding(before[i-1]) {
		i--
	}
	return i == 0 || bytes.HasSuffix(before[:i], d.separator) && !d.isEscaped(before, i-len(d.separator))
}

// closingQuote returns the position of the quote that closes a field whose text starts at from,
// or -1.
func (d *dialect) closingQuote(data []byte, from int) (at int, escapes bool) {
	for {
		if at = d.indexUnescaped(data, from, '"'); at == len(data) {
			return -1, escapes
		}
		if at+1 == len(data) || data[at+1] != '"' {
			return at, escapes
		}
		from, escapes = at+2, true
	}
}

// afterQuote returns how much padding follows a closing quote, and whether the field ends there.
func (d *dialect) afterQuote(rest []byte) (padding int, ends bool) {
	for padding < len(rest) && d.isPadding(rest[padding]) {
		padding++
	}
	rest = rest[padding:]
	return padding, len(rest) == 0 || d.startsField(rest) || rest[0] == '\n' || rest[0] == '\r'
}

// rowEnd is where the first row of some data ends.
type rowEnd struct {
	end, size  int   // without and with its line end
	breaks     int64 // line ends inside its fields
	spans      bool  // one of them is in quotes, and not escaped
	terminated bool
	// unclosed says that a quote opened after breaks line ends, and either the data ends inside
	// it or, on a later line, a quote comes that cannot be meant to close it. stray is the latter.
	unclosed, stray bool
}

func indexOrEnd(data []byte, from int, c byte) int {
	if i := bytes.IndexByte(data[from:], c); i >= 0 {
		return from + i
	}
	return len(data)
}

// endsOutside reports whether a row's first line surely ends outside of quotes. It reads from the
// right, where most lines show it at once: an even run of quotes changes nothing, and an odd one
// that cannot open a field closes one or is mere text.
func (d *dialect) endsOutside(line []byte) bool {
	if bytes.IndexByte(line, '"') < 0 {
		return true
	}
	for !d.backslash {
		last := bytes.LastIndexByte(line, '"')
		if last < 0 {
			return true
		}
		first := last
		for first > 0 && line[first-1] == '"' {
			first--
		}
		if line = line[:first]; (last-first)%2 == 0 {
			return !d.opens(line)
		}
	}
	return false
}

func (d *dialect) nextRow(data []byte) rowEnd {
	var row rowEnd
	from, end := 0, d.indexUnescaped(data, 0, d.lineEnd)
	if d.unquoted || d.endsOutside(data[:end]) {
		from = end
	}
	for outside := 0; from < end; {
		quote := from
		if data[quote] != '"' {
			if quote = indexOrEnd(data[:end], from, '"'); quote == end {
				break
			}
		}
		from = quote + 1
		if !d.opens(data[outside:quote]) {
			continue
		}
		closing, _ := d.closingQuote(data, from)
		if closing < 0 {
			return rowEnd{end: len(data), size: len(data), breaks: row.breaks, unclosed: true}
		}
		if closing > end {
			// A separator of several bytes may be cut off by the end of the data.
			padding, ends := d.afterQuote(data[closing+1:])
			end = d.indexUnescaped(data, closing, d.lineEnd)
			if !ends {
				whole := end < len(data) || closing+1+padding+len(d.separator) <= len(data)
				return rowEnd{end: end, size: end, breaks: row.breaks, unclosed: true, stray: whole}
			}
			row.breaks += int64(bytes.Count(data[quote:closing], []byte{d.lineEnd}))
			row.spans = true
		}
		outside, from = closing, closing+1
		if from < end && d.startsField(data[from:]) {
			from += len(d.separator)
		}
	}
	if d.backslash {
		row.breaks = int64(bytes.Count(data[:end], []byte{d.lineEnd}))
	}
	row.end, row.size = end, end
	if end < len(data) {
		row.size, row.terminated = end+1, true
	}
	for row.end > 0 && data[row.end-1] == '\r' && !d.isEscaped(data, row.end-1) {
		row.end--
	}
	return row
}

func (d *dialect) isEmpty(row []byte) bool {
	const (
		dosEnd       = 0x1a // old DOS programs end a file with it
		noBreakSpace = "\u00a0"
	)
	for len(row) > 0 {
		switch {
		case d.startsField(row):
			row = row[len(d.separator):]
		case row[0] == ' ' || row[0] == '\t' || row[0] == dosEnd:
			row = row[1:]
		case row[0] > '"' && row[0] < utf8.RuneSelf: // as nearly every row starts
			return false
		case bytes.HasPrefix(row, []byte(noBreakSpace)):
			row = row[len(noBreakSpace):]
		case !d.unquoted && bytes.HasPrefix(row, []byte(`""`)) && !bytes.HasPrefix(row[2:], []byte(`"`)):
			row = row[2:]
		default:
			return false
		}
	}
	return true
}

// quoteNone is the --quote that makes quotes text.
const quoteNone = "none"
