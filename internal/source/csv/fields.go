package csv

import (
	"bytes"
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/cutter"
)

// fieldSplitter splits rows into fields.
type fieldSplitter struct {
	dialect
	padded bool
	values []record.Value // the fields of the rows so far
	text   []byte         // holds the fields that had doubled quotes or escapes
}

// split appends at most most of a row's fields to s.values. It returns how many the row has, how
// many there are up to the last that is not empty, and the number of the first whose quotes make
// no sense, or 0.
func (s *fieldSplitter) split(row []byte, most int) (width, filled, malformed int) {
	values, first, single := s.values, s.separator[0], len(s.separator) == 1 && !s.backslash
	for at := 0; at <= len(row); width++ {
		start := at
		for at < len(row) && row[at] <= ' ' && s.isPadding(row[at]) {
			at++
		}
		var field []byte
		kind := record.Text
		if at < len(row) && row[at] == '"' && !s.unquoted {
			var ok bool
			if field, at, ok = s.quoted(row, start, at); !ok && malformed == 0 {
				malformed = width + 1
			}
		} else {
			if at = cutter.IndexNear(row, at, first); !single {
				at = s.fieldEnd(row, at)
			}
			if field = row[start:at:at]; s.padded {
				field = bytes.Trim(field, " ")
			}
			if s.backslash && string(field) == escapedNull {
				field, kind, filled = nil, record.Null, width+1
			} else if s.backslash {
				field = s.unescape(field, false)
			}
		}
		if len(field) > 0 {
			if filled = width + 1; field[0] == '=' && !s.unquoted {
				field = unwrapFormula(field)
			}
		}
		if width < most {
			values = append(values, record.Value{Kind: kind, Data: field})
		}
		at += len(s.separator)
	}
	s.values = values
	return width, filled, malformed
}

// fieldEnd returns the position of the next separator that is not escaped, or the row's end.
func (d *dialect) fieldEnd(row []byte, at int) int {
	at = cutter.IndexNear(row, at, d.separator[0])
	for at < len(row) && (!d.startsField(row[at:]) || d.isEscaped(row, at)) {
		at = cutter.IndexNear(row, at+1, d.separator[0])
	}
	return at
}

// unwrapFormula returns the digits of ="00123", which is how exports keep a spreadsheet from dropping a
// code's zeros. Any other field is returned as it is.
func unwrapFormula(field []byte) []byte {
	rest, opens := bytes.CutPrefix(field, []byte(`="`))
	digits, closes := bytes.CutSuffix(rest, []byte(`"`))
	if opens && closes && len(digits) > 0 && len(bytes.Trim(digits, "0123456789")) == 0 {
		return slices.Clip(digits)
	}
	return field
}

// quoted reads the field that starts at start and has a quote at open, and returns where it ends.
func (s *fieldSplitter) quoted(row []byte, start, open int) (field []byte, end int, ok bool) {
	end = cutter.IndexNear(row, open+1, '"') + 1
	if !s.backslash && (end == len(row) || end < len(row) && s.startsField(row[end:])) {
		return row[open+1 : end-1 : end-1], end, true
	}
	closing, escapes := s.closingQuote(row, open+1)
	if closing < 0 {
		return row[start:], len(row), false
	}
	padding, _ := s.afterQuote(row[closing+1:])
	end = closing + 1 + padding
	if end < len(row) && !s.startsField(row[end:]) {
		// `"Big" box` comes from a writer that never quotes, and is meant as typed. With more
		// quotes it is a writer's that does not double them, and its fields cannot be told apart.
		end = s.fieldEnd(row, end)
		field = row[start:end:end]
		ok = bytes.Count(field, []byte{'"'}) == 2 && !bytes.Contains(field, s.separator)
		if s.backslash {
			field = s.unescape(field, false)
		}
		return field, end, ok
	}
	field = row[open+1 : closing : closing]
	if s.backslash {
		return s.unescape(field, true), end, true
	}
	if !escapes {
		return field, end, true
	}
	from := len(s.text)
	for at := 0; at < len(field); {
		through := min(cutter.IndexNear(field, at, '"')+1, len(field))
		s.text, at = append(s.text, field[at:through]...), through+1
	}
	return s.text[from:len(s.text):len(s.text)], end, true
}
