package column

import (
	"bytes"

	"github.com/towline/towline/internal/record"
)

// Class is what a text looks like.
type Class uint8

// The classes of text.
const (
	Words    Class = iota // neither of the others
	Numeric               // a number, in some spelling
	Calendar              // a date that exists, in some spelling
)

// Look is what a text shows by itself, before its column or its spelling is known.
type Look struct {
	Class     Class
	Shows     record.Spelling // the only spelling in which it reads, if there is just one
	Ambiguous bool            // it reads in two spellings, with different meanings
	Dotted    bool            // what makes it ambiguous is written with points: 1.234 or 03.04.2026
	// Code means that it may be something else, which reading it would change: 00123, +4930123,
	// $5, 12E3, 10.100.200.250 or the version 1.2.10.
	Code     bool
	Marked   bool // a number with a point, a comma or an exponent
	Timed    bool // a date with a time
	Decimals int  // of a second
}

// Inspect tells what text looks like.
func Inspect(text []byte) Look {
	switch _, fraction, plain := plainSize(record.Value{Kind: record.Text, Data: text}, record.Spelling{}); {
	case plain && fraction == 0:
		return Look{Class: Numeric}
	case plain:
		return Look{Class: Numeric, Marked: true, Shows: record.Spelling{Decimal: "."}}
	case isDateCell(text):
		return Look{Class: Calendar}
	}
	var n numeral
	if n.scan(text) {
		if point, comma := n.reads('.'), n.reads(','); point || comma {
			return n.look(point, comma)
		}
	}
	var m moment
	if !m.scan(text) {
		return Look{}
	}
	look := Look{Class: Calendar, Timed: m.timed, Decimals: m.decimals, Dotted: m.separator == '.'}
	if m.unordered {
		look.Shows.Dates, look.Ambiguous = m.order()
		look.Code = m.shortYear && m.separator != '/' || m.separator == ' '
	}
	if m.offset != 0 && (m.year <= 1 || m.year == 9999) { // in UTC it may leave the calendar
		look.Code = true
	}
	if !m.exists() && look.Shows.Dates == "" && !look.Ambiguous {
		return Look{}
	}
	return look
}

func (n *numeral) look(point, comma bool) Look {
	look := Look{Class: Numeric, Marked: n.marked || len(n.exponent) > 0}
	switch {
	case !comma:
		look.Shows.Decimal = "."
	case !point:
		look.Shows.Decimal = ","
	case n.marked:
		look.Ambiguous, look.Dotted = true, bytes.IndexByte(n.body, '.') >= 0
	}
	padded := len(n.body) > 1 && n.body[0] == '0' && isDigit(n.body[1])
	bareExponent := len(n.exponent) > 0 && (isDigit(n.exponent[1]) || n.exponent[0] == 'E' && n.exponent[1] == '+')
	address := !point && bytes.Count(n.body, []byte(".")) == 3 && bytes.IndexByte(n.body, ',') < 0
	telephone := n.spaced && !n.marked
	look.Code = n.dressed || telephone || padded || bareExponent || address || isMark(n.body[len(n.body)-1])
	return look
}
