package mapping

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// evidence is what one field's text values have shown.
type evidence struct {
	Given   record.Spelling `json:"-"`
	Words   int64           `json:"words,omitempty"`
	Numbers votes           `json:"numbers,omitzero"` // the usual spelling is the point
	Dates   votes           `json:"dates,omitzero"`   // the usual spelling has the day first
	Bare    bool            `json:"bare,omitempty"`   // a number other than 0 has no mark
	Round   bool            `json:"round,omitempty"`  // an ambiguous number ends in 0
	Both    bool            `json:"both,omitempty"`   // a number has both marks, as in 1,234.50
	// Distant says that the usual century puts a two-digit year too far ahead.
	Distant bool `json:"distant,omitempty"`

	currencies []tally // in the order met. A survey counts none, since it makes text of amounts that have one
}

// tally counts the amounts in one currency.
type tally struct {
	currency string
	count    int64
}

func (e *evidence) addCurrency(currency string) {
	if currency == "" {
		return
	}
	at := slices.IndexFunc(e.currencies, func(t tally) bool { return t.currency == currency })
	if at < 0 {
		at = len(e.currencies)
		e.currencies = append(e.currencies, tally{currency: currency})
	}
	e.currencies[at].count++
}

// currency returns the most frequent one, and the first of equals.
func (e *evidence) currency() string {
	if len(e.currencies) == 0 {
		return ""
	}
	return slices.MaxFunc(e.currencies, func(a, b tally) int { return cmp.Compare(a.count, b.count) }).currency
}

// votes counts the values that read in only one of two spellings, and those that read in both.
type votes struct {
	All       int64 `json:"all"`
	Usual     int64 `json:"usual,omitempty"`
	Other     int64 `json:"other,omitempty"`
	Ambiguous int64 `json:"ambiguous,omitempty"`
	Dotted    int64 `json:"dotted,omitempty"` // of the ambiguous ones
}

func (e *evidence) add(text []byte, look *column.Look) {
	switch look.Class {
	case column.Words:
		e.Words++
	case column.Numeric:
		e.Numbers.add(look, look.Shows.Decimal == ".", look.Shows.Decimal == ",")
		e.Bare = e.Bare || !look.Marked && string(text) != "0"
		e.Round = e.Round || look.Ambiguous && text[bytes.LastIndexAny(text, "0123456789")] == '0'
		e.Both = e.Both ||
			look.Shows.Decimal != "" && bytes.IndexByte(text, ',') >= 0 && bytes.IndexByte(text, '.') >= 0
	case column.Calendar:
		e.Dates.add(look, look.Shows.Dates == record.DayFirst, look.Shows.Dates == record.MonthFirst)
		e.Distant = e.Distant || look.Shows.YearsFrom == record.UnknownCentury
	}
}

func (v *votes) add(look *column.Look, usual, other bool) {
	v.All++
	switch {
	case usual:
		v.Usual++
	case other:
		v.Other++
	case look.Ambiguous:
		v.Ambiguous++
		if look.Dotted {
			v.Dotted++
		}
	}
}

func (e *evidence) merge(f evidence) {
	e.Words += f.Words
	e.Numbers, e.Dates = e.Numbers.plus(f.Numbers), e.Dates.plus(f.Dates)
	e.Bare, e.Round, e.Both = e.Bare || f.Bare, e.Round || f.Round, e.Both || f.Both
	e.Distant = e.Distant || f.Distant
}

func (v votes) plus(w votes) votes {
	return votes{v.All + w.All, v.Usual + w.Usual, v.Other + w.Other, v.Ambiguous + w.Ambiguous, v.Dotted + w.Dotted}
}

// clearMajority is how many times one spelling must outnumber the other before it decides how
// ambiguous values are read. Short of that the field is a mixture, and they could be either.
const clearMajority = 10

// winner returns the spelling that most values show, or none.
func winner[T ~string](v votes, usual, other T) T {
	most, least := max(v.Usual, v.Other), min(v.Usual, v.Other)
	switch {
	case most == least || v.Ambiguous > 0 && most < least*clearMajority:
		return ""
	case most == v.Usual:
		return usual
	}
	return other
}

func (e *evidence) settled() record.Spelling {
	s := e.Given
	s.Decimal = cmp.Or(s.Decimal, winner(e.Numbers, ".", ","))
	s.Dates = cmp.Or(s.Dates, winner(e.Dates, record.DayFirst, record.MonthFirst))
	s.Currency = cmp.Or(s.Currency, e.currency())
	if s.YearsFrom == 0 && e.Distant {
		s.YearsFrom = record.UnknownCentury
	}
	return s
}

// open reports whether some value would still read two ways under a spelling.
func (e *evidence) open(s record.Spelling) bool {
	return e.Numbers.Ambiguous > 0 && s.Decimal == "" || e.Dates.Ambiguous > 0 && s.Dates == ""
}

// wordy reports whether the field is plainly text, whatever a few of its values look like.
func (e *evidence) wordy() bool { return e.Words > e.Numbers.All+e.Dates.All }

// conventions is what a source's fields show that speaks for or against the defaults.
type conventions struct {
	point, comma bool // some field has that decimal mark
	groups       bool // some field groups its thousands with the other one
	pointedMoney bool // some field has numbers such as $12.50 or 1,234.50
	monthFirst   bool
	semicolons   bool // they separate the fields, as where the comma is the decimal mark
}

func (h *conventions) note(e *evidence) {
	if s := e.settled(); !e.wordy() && !s.PointAssumed {
		h.point, h.comma = h.point || s.Decimal == ".", h.comma || s.Decimal == ","
		h.groups = h.groups || e.Both && s.Decimal != ""
		h.pointedMoney = h.pointedMoney || s.Decimal == "." && (e.Both || len(e.currencies) > 0)
		h.monthFirst = h.monthFirst || s.Dates == record.MonthFirst
	}
}

// final takes 1.234 for a decimal and 03.04.2026 for 3 April, if nothing speaks against it.
// 03/04/2026 has no default, and 1,234 has one only beside numbers such as 1,234.50.
func (e *evidence) final(around conventions) record.Spelling {
	s := e.settled()
	n := e.Numbers
	allAmbiguous := n.Ambiguous > 0 && n.Usual+n.Other == 0
	if s.Decimal == "" && allAmbiguous && around.groups && around.point != around.comma {
		switch {
		case around.point && n.Dotted == 0:
			s.Decimal = "."
		case around.comma && n.Dotted == n.Ambiguous:
			s.Decimal = ","
		}
	}
	// Whoever writes both 5 and 1.000 groups thousands: with fixed decimals it would be 5.000.
	grouped := e.Bare && e.Round
	// So do most who write $ 15.990, since few prices have three decimals.
	grouped = grouped || len(e.currencies) > 0 && !around.pointedMoney
	grouped = grouped || around.semicolons && !around.point
	if s.Decimal == "" && e.Numbers.onlyDotted() && !around.comma && !grouped {
		s.Decimal, s.PointAssumed = ".", !around.point
	}
	if s.Dates == "" && e.Dates.onlyDotted() && !around.monthFirst {
		s.Dates = record.DayFirst
	}
	return s
}

func (v votes) onlyDotted() bool { return v.Ambiguous > 0 && v.Dotted == v.Ambiguous && v.Other == 0 }
