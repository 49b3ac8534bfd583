package source

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/towline/towline/internal/record"
)

// fieldSplitter splits rows into fields.
type fieldSplitter struct {
	dialect
	padded bool
	values []record.Value // the fields of the rows so far
	text   []byte         // holds the fields that had doubled quotes
}

// split appends at most most of a row's fields to s.values. It returns how many the row has, how
// many there are up to the last that is not empty, and the number of the first whose quotes make
// no sense, or 0.
func (s *fieldSplitter) split(row []byte, most int) (width, filled, malformed int) {
	values, first, single := s.values, s.separator[0], len(s.separator) == 1
	for at := 0; at <= len(row); width++ {
		start := at
		for at < len(row) && row[at] <= ' ' && s.isPadding(row[at]) {
			at++
		}
		var field []byte
		if at < len(row) && row[at] == '"' {
			var ok bool
			if field, at, ok = s.quoted(row, start, at); !ok && malformed == 0 {
				malformed = width + 1
			}
		} else {
			for at = indexNear(row, at, first); !single && at < len(row) && !s.startsField(row[at:]); {
				at = indexNear(row, at+1, first)
			}
			if field = row[start:at:at]; s.padded {
				field = bytes.Trim(field, " ")
			}
		}
		if len(field) > 0 {
			if filled = width + 1; field[0] == '=' {
				field = unguard(field)
			}
		}
		if width < most {
			values = append(values, record.Value{Kind: record.Text, Data: field})
		}
		at += len(s.separator)
	}
	s.values = values
	return width, filled, malformed
}

// indexNear is indexOrEnd for what is most often too near for a vectorized search to pay. It
// looks at eight bytes at a time.
func indexNear(data []byte, from int, c byte) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for pattern := ones * uint64(c); from+8 <= len(data); from += 8 {
		word := binary.LittleEndian.Uint64(data[from:]) ^ pattern
		if zeros := (word - ones) &^ word & tops; zeros != 0 {
			return from + bits.TrailingZeros64(zeros)/8
		}
	}
	for from < len(data) && data[from] != c {
		from++
	}
	return from
}

// unguard returns the digits of ="00123", which is how exports keep a spreadsheet from dropping a
// code's zeros. Any other field is returned as it is.
func unguard(field []byte) []byte {
	rest, opens := bytes.CutPrefix(field, []byte(`="`))
	digits, closes := bytes.CutSuffix(rest, []byte(`"`))
	if opens && closes && len(digits) > 0 && len(bytes.Trim(digits, "0123456789")) == 0 {
		return slices.Clip(digits)
	}
	return field
}

// quoted reads the field that starts at start and has a quote at open, and returns where it ends.
func (s *fieldSplitter) quoted(row []byte, start, open int) (field []byte, end int, ok bool) {
	if end = indexNear(row, open+1, '"') + 1; end == len(row) || end < len(row) && s.startsField(row[end:]) {
		return row[open+1 : end-1 : end-1], end, true
	}
	closing, escapes := closingQuote(row, open+1)
	if closing < 0 {
		return row[start:], len(row), false
	}
	padding, _ := s.afterQuote(row[closing+1:])
	end = closing + 1 + padding
	if end < len(row) && !s.startsField(row[end:]) {
		// `"Big" box` comes from a writer that never quotes, and is meant as typed. With more
		// quotes it is a writer's that does not double them, and its fields cannot be told apart.
		length := bytes.Index(row[end:], s.separator)
		if length < 0 {
			length = len(row) - end
		}
		field = row[start : end+length : end+length]
		return field, end + length, bytes.Count(field, []byte{'"'}) == 2 && !bytes.Contains(field, s.separator)
	}
	field = row[open+1 : closing : closing]
	if !escapes {
		return field, end, true
	}
	from := len(s.text)
	for at := 0; at < len(field); {
		through := min(indexNear(field, at, '"')+1, len(field))
		s.text, at = append(s.text, field[at:through]...), through+1
	}
	return s.text[from:len(s.text):len(s.text)], end, true
}

type csvParser struct {
	fieldSplitter
	header  *record.Header
	picks   []int
	needed  int // how many of a row's fields it takes to have all of the header's
	margin  int
	width   int
	picked  []record.Value
	records []record.Record
}

func newCSVParser(layout Layout) *csvParser {
	p := &csvParser{header: layout.headerOf(layout.Fields), picks: layout.Picks, margin: layout.Margin, width: layout.Width}
	p.dialect, p.padded = newDialect(layout.Delimiter, layout.LoneCR), layout.Padded
	p.asides, p.needed = &layout.Asides, p.margin+len(layout.Fields)
	for _, pick := range p.picks {
		p.needed = max(p.needed, pick+1)
	}
	return p
}

func (p *csvParser) Parse(data []byte, line int64) ([]record.Record, error) {
	p.records, p.values, p.text = p.records[:0], p.values[:0], p.text[:0]
	for len(data) > 0 {
		row := p.nextRow(data)
		if raw := data[:row.end:row.end]; !p.isEmpty(raw) && !p.isAside(raw) {
			values, reject := p.parseRow(raw)
			p.records = append(p.records, record.Record{Line: line, Raw: raw, Header: p.header, Values: values, Reject: reject})
		}
		data, line = data[row.size:], line+row.breaks+1
	}
	return p.records, nil
}

// parseRow gives a bad row at most its first value. The others may be shifted, and a row of one
// field, or of as many as two rows have, may be a piece of a record or hold two.
func (p *csvParser) parseRow(row []byte) (values []record.Value, reject string) {
	from := len(p.values)
	width, filled, malformed := p.split(row, p.needed)
	switch {
	case malformed > 0:
		reject = fmt.Sprintf(`field %d has a quote inside its quotes; such a quote must be written as ""`, malformed)
	case p.picks != nil && width != p.width:
		reject = fmt.Sprintf("the row has %d fields, and the others have %d", width, p.width)
	case p.picks == nil && (filled > p.needed || width != p.width && (width != p.needed || filled != width)):
		// Rows may end with a separator only where the file's do as a rule. Elsewhere an empty
		// field too many is what an unquoted separator in a value leaves.
		reject = p.ragged(width, filled)
	case p.margin > 0 && slices.ContainsFunc(p.values[from:from+p.margin], isFilled):
		reject = leftOfTable
	}
	if reject != "" {
		sure := 0
		if p.margin == 0 && (p.picks == nil || p.picks[0] == 0) && malformed != 1 && width > 1 && width < 2*p.width-1 {
			sure = 1
		}
		p.values = p.values[:from+sure]
		return slices.Clip(p.values[from:]), reject
	}
	if p.picks != nil {
		p.picked = append(p.picked[:0], p.values[from:]...)
		p.values = p.values[:from]
		for _, pick := range p.picks {
			p.values = append(p.values, p.picked[pick])
		}
	}
	return slices.Clip(p.values[from+p.margin:]), ""
}

func (p *csvParser) ragged(width, filled int) string {
	expected := p.needed
	if filled < width {
		expected = p.width
	}
	if width > expected || filled > p.needed {
		return fmt.Sprintf("the row has %d fields instead of %d; a value that holds %q must be in quotes", width, min(expected, width-1), p.separator)
	}
	if width == 1 {
		return fmt.Sprintf("the row has 1 field instead of %d", expected)
	}
	return fmt.Sprintf("the row has %d fields instead of %d", width, expected)
}
