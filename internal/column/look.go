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
	Shows     record.Spelling // the only spelling in which it reads, if there is just one, and its currency
	Ambiguous bool            // it reads in two spellings, with different meanings
	Dotted    bool            // what makes it ambiguous is written with points: 1.234 or 03.04.2026
	// Code means that it may be something else, which reading it would change: 00123, +4930123,
	// $5, 12E3, 10.100.200.250, the version 1.2.10, or the part numbers 3001.10.12 and 2010-11-3.
	Code     bool
	Marked   bool // a number with a point, a comma or an exponent
	Timed    bool // a date with a time
	Zoned    bool // and a zone
	Terse    bool // a date that may as well be three small numbers: 8/10/12
	Decimals int  // of a second
}

// Inspect tells what text looks like.
func Inspect(text []byte) Look {
	switch _, fraction, plain := plainSize(record.Value{Kind: record.Text, Data: text}, &record.Spelling{}); {
	case plain && fraction == 0:
		return Look{Class: Numeric}
	case plain:
		return Look{Class: Numeric, Marked: true, Shows: record.Spelling{Decimal: "."}}
	case isDateCell(text) && (string(text[:2]) == "19" || string(text[:2]) == "20"):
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
	return m.look()
}

func (m *moment) look() Look {
	look := Look{Class: Calendar, Timed: m.timed, Zoned: m.zoned, Decimals: m.decimals, Code: m.mayBeCode()}
	if m.unordered {
		look.Shows.Dates, look.Ambiguous = m.order()
		look.Dotted = m.separator == '.'
		look.Terse = m.shortYear && !m.timed && !m.padded
	}
	if m.centuryInDoubt() {
		look.Shows.YearsFrom = record.UnknownCentury
	}
	if !m.exists() && look.Shows.Dates == "" && !look.Ambiguous {
		return Look{}
	}
	return look
}

// Outside these years, three numbers are more often a part number than a date.
const firstLikelyYear, lastLikelyYear = 1800, 2100

// mayBeCode reports whether a date is written as few people write one.
func (m *moment) mayBeCode() bool {
	switch {
	case m.offset != 0 && (m.year <= 1 || m.year == 9999): // in UTC it may leave the calendar
		return true
	case m.unordered && (m.shortYear && m.separator != '/' || m.separator == ' '):
		return true
	case m.timed || m.named:
		return false
	case !m.unordered && m.unpadded && m.separator != '/':
		return true
	}
	// Dates such as 0001-01-01 and 2999-12-31 stand for always and never.
	endless := max(m.day, m.month) == 1 || min(m.day, m.month) == 12 && max(m.day, m.month) == 31
	return !endless && (m.year < firstLikelyYear || m.year > lastLikelyYear)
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
	if n.currency != nil {
		look.Shows.Currency = n.currency.name
	}
	padded := len(n.body) > 1 && n.body[0] == '0' && isDigit(n.body[1])
	bareExponent := len(n.exponent) > 0 && (isDigit(n.exponent[1]) || n.exponent[0] == 'E' && n.exponent[1] == '+')
	address := !point && bytes.Count(n.body, []byte(".")) == 3 && bytes.IndexByte(n.body, ',') < 0
	telephone := n.spaced && !n.marked
	look.Code = n.dressed || telephone || padded || bareExponent || address || isMark(n.body[len(n.body)-1])
	return look
}
