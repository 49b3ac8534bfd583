package mapping

import (
	"bytes"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// maxColumns is the most that an InnoDB table has.
const maxColumns = 1017

// Survey learns what table would hold a job's rows. The zero value is ready, and it can travel
// as JSON.
type Survey struct {
	Semicolons bool       `json:"-"`                // see Spellings
	Fields     []*profile `json:"fields,omitempty"` // in the order met; at most maxColumns
	TooMany    bool       `json:"tooMany,omitempty"`
	// Stated holds the types that the sources state, by the fields' folded names. One with no Kind is none.
	Stated map[string]column.Type `json:"-"`

	header    *record.Header
	positions []*profile // by position in header
}

// profile is what is known of one field's values.
type profile struct {
	Name     string   `json:"name"`
	Computed bool     `json:"computed,omitempty"`
	Evidence evidence `json:"evidence,omitzero"`
	Seen     traits   `json:"seen,omitempty"`
	Chars    int      `json:"chars,omitempty"` // of the longest value
	Bytes    int      `json:"bytes,omitempty"`
	Size     size     `json:"size,omitzero"`      // of its numbers that read one way
	Point    size     `json:"point,omitzero"`     // of the others, with a decimal point
	Comma    size     `json:"comma,omitzero"`     // and with a decimal comma
	Long     int64    `json:"long,omitempty"`     // texts that are whole numbers as long as a barcode
	Decimals int      `json:"decimals,omitempty"` // of a second
}

// traits is a set of things that some value of a field was.
type traits uint32

const (
	sawWords traits = 1 << iota
	sawNumber
	sawBool
	sawDate
	sawDuration
	sawJSON
	sawBinary
	// The rest say more about those.
	sawSpelled    // a number that came as text
	sawMarked     // a number with a point, a comma or an exponent
	sawWide       // a whole number beyond 64 bits
	sawInexact    // a number that a DOUBLE would change
	sawTimed      // a date with a time
	sawNonASCII   // in any value
	sawPoint      // a number in a field that was known to have decimal points
	sawComma      // or decimal commas
	sawMonthFirst // a date in one that was known to have the month first
	sawSureDate   // a date that is more than three small numbers
	sawBeyondDay  // a duration that is no time of day
	sawZone       // a time with a zone

	sawKinds = sawSpelled - 1
)

// size is the most digits that numbers had before and after their decimal mark.
type size struct {
	Whole    int `json:"whole,omitempty"`
	Fraction int `json:"fraction,omitempty"`
}

func (s *size) widen(t size) {
	*s = size{max(s.Whole, t.Whole), max(s.Fraction, t.Fraction)}
}

// Add takes a row into account. A row with a header and no values only names the columns.
func (s *Survey) Add(r *record.Record) {
	if r.Reject != "" || r.Header == nil {
		return
	}
	if s.header != r.Header {
		s.header, s.positions = r.Header, nil
	}
	for _, f := range r.Header.Fields[len(s.positions):] {
		s.positions = append(s.positions, s.profile(f, r.Header.Fields))
	}
	for i, p := range s.positions {
		if p != nil {
			p.add(r.Value(i), &r.Header.Fields[i].Spelling)
		}
	}
}

// profile finds or starts a field's profile. It returns nil if no table has room for it. A name
// in another case is the same field, unless it is also among the field's neighbours.
func (s *Survey) profile(f record.Field, neighbours []record.Field) *profile {
	i := slices.IndexFunc(s.Fields, func(p *profile) bool { return p.Name == f.Name && p.Computed == f.Computed })
	if i < 0 {
		i = slices.IndexFunc(s.Fields, func(p *profile) bool {
			return p.Computed == f.Computed && strings.EqualFold(p.Name, f.Name) &&
				!slices.ContainsFunc(neighbours, func(n record.Field) bool { return n.Name == p.Name })
		})
	}
	switch {
	case i >= 0:
		return s.Fields[i]
	case len(s.Fields) == maxColumns:
		s.TooMany = true
		return nil
	}
	p := &profile{Name: f.Name, Computed: f.Computed}
	s.Fields = append(s.Fields, p)
	return p
}

// Join adds the survey of another source, whose header may spell the same fields another way.
func (s *Survey) Join(other Survey) {
	var ours, theirs names
	for _, p := range s.Fields {
		ours.add(p.Name)
	}
	for _, q := range other.Fields {
		theirs.add(q.Name)
	}
	for _, q := range other.Fields {
		if i := ours.one(q.Name); i >= 0 && len(theirs.folded[record.Fold(q.Name)]) == 1 {
			q.Name = ours.all[i]
		}
	}
	s.Merge(other)
}

// Merge adds what another survey of the same source saw.
func (s *Survey) Merge(other Survey) {
	s.TooMany = s.TooMany || other.TooMany
	theirs := slices.DeleteFunc(slices.Clone(other.Fields), func(q *profile) bool { return q == nil })
	fields := make([]record.Field, len(theirs))
	for i, q := range theirs {
		fields[i] = record.Field{Name: q.Name, Computed: q.Computed}
	}
	for i, q := range theirs {
		p := s.profile(fields[i], fields)
		if p == nil {
			continue
		}
		p.Evidence.merge(q.Evidence)
		p.Seen, p.Long = p.Seen|q.Seen, p.Long+q.Long
		p.Chars, p.Bytes, p.Decimals = max(p.Chars, q.Chars), max(p.Bytes, q.Bytes), max(p.Decimals, q.Decimals)
		p.Size.widen(q.Size)
		p.Point.widen(q.Point)
		p.Comma.widen(q.Comma)
	}
}

func (p *profile) add(v record.Value, s *record.Spelling) {
	if v.Kind == record.Absent || v.Kind == record.Null {
		return
	}
	chars := column.Chars(v.Data)
	binary := chars < 0 || v.Kind == record.Bytes
	if chars < 0 {
		chars = len(v.Data)
	}
	p.Chars, p.Bytes = max(p.Chars, chars), max(p.Bytes, len(v.Data))
	if chars < len(v.Data) {
		p.Seen |= sawNonASCII
	}
	switch {
	case binary:
		p.Seen |= sawBinary
	case v.Kind == record.Bool:
		p.Seen |= sawBool
	case v.Kind == record.JSON:
		p.addIf(sawJSON, column.Type{Kind: column.JSON}, v)
	case v.Kind == record.Number:
		p.addNumber(v, s,
			&column.Look{Marked: slices.ContainsFunc(v.Data, func(c byte) bool { return c == '.' || c > '9' })})
	case v.Kind == record.Time && column.Inspect(v.Data).Class != column.Calendar:
		p.addIf(sawDuration, column.Type{Kind: column.Time, Scale: maxDecimals}, v)
		ofDay := column.Type{Kind: column.Time, Scale: maxDecimals, OfDay: true}
		if _, _, err := ofDay.Cell(nil, v, record.Spelling{}); err != nil {
			p.Seen |= sawBeyondDay
		}
		_, fraction, _ := bytes.Cut(v.Data, []byte("."))
		p.Decimals = max(p.Decimals, len(fraction))
	default:
		p.addText(v, s)
	}
}

// addIf notes a trait if the type holds the value, and otherwise that only text will do.
func (p *profile) addIf(trait traits, t column.Type, v record.Value) {
	if _, _, err := t.Cell(nil, v, record.Spelling{}); err != nil {
		trait = sawWords
	}
	p.Seen |= trait
}

func (p *profile) addText(v record.Value, s *record.Spelling) {
	if e := &p.Evidence; e.Words > e.Numbers.All+e.Dates.All+plainlyWords {
		return
	}
	// Other words for nothing, such as NA, may be data, and only a text column keeps them.
	if text := bytes.TrimSpace(v.Data); len(text) == 0 || string(text) == "NULL" || string(text) == `\N` {
		return
	}
	look := column.Inspect(v.Data)
	noCentury := look.Shows.YearsFrom == record.UnknownCentury && s.YearsFrom <= 0
	onlyText := look.Class == column.Words || look.Code && v.Kind != record.Time || noCentury
	// A value whose spelling is known needs no vote, and sources may differ in theirs.
	contradicts := (look.Shows.Decimal != "" || look.Shows.Dates != "") && look.Shows.Contradicts(*s)
	if look.Class == column.Numeric && s.Decimal != "" || look.Class == column.Calendar && s.Dates != "" {
		look.Shows, look.Ambiguous = record.Spelling{}, false
		switch s.Decimal {
		case ".":
			p.Seen |= sawPoint
		case ",":
			p.Seen |= sawComma
		}
		if s.Dates == record.MonthFirst {
			p.Seen |= sawMonthFirst
		}
	}
	p.Evidence.add(v.Data, &look)
	switch {
	case p.Seen&sawWords != 0 || onlyText || contradicts || look.Decimals > maxDecimals:
		p.Seen |= sawWords
	case look.Class == column.Numeric:
		p.Seen |= sawSpelled
		p.addNumber(v, s, &look)
	default:
		p.Seen |= sawDate
		if !look.Terse {
			p.Seen |= sawSureDate
		}
		if p.Decimals = max(p.Decimals, look.Decimals); look.Timed {
			p.Seen |= sawTimed
		}
		if look.Zoned {
			p.Seen |= sawZone
		}
	}
}

// plainlyWords is by how many a field's words must outnumber its other values before the rest need
// no look: its column is text, and its numbers say nothing about those of other fields.
const plainlyWords = 1000

const (
	maxDecimals   = 6  // of a second, in any database
	barcodeDigits = 12 // a UPC; an EAN has 13
	sureInteger   = 18 // digits that always fit 64 bits
	sureDouble    = 15 // digits that a DOUBLE always keeps
)

func (p *profile) addNumber(v record.Value, s *record.Spelling, look *column.Look) {
	if p.Seen |= sawNumber; look.Marked {
		p.Seen |= sawMarked
	}
	if look.Ambiguous {
		p.Point.widen(p.measure(v, &record.Spelling{Decimal: "."}))
		p.Comma.widen(p.measure(v, &record.Spelling{Decimal: ","}))
		return
	}
	digits := p.measure(v, s)
	p.Size.widen(digits)
	if !look.Marked && v.Kind == record.Text && digits.Whole >= barcodeDigits {
		p.Long++
	}
	if digits.Whole > sureInteger && !holds(column.Integer, v, s) {
		p.Seen |= sawWide
	}
	if digits.Whole+digits.Fraction > sureDouble && p.Seen&sawInexact == 0 && !holds(column.Float, v, s) {
		p.Seen |= sawInexact
	}
}

func (p *profile) measure(v record.Value, s *record.Spelling) size {
	whole, fraction, err := column.Size(v, s)
	if err != nil {
		p.Seen |= sawWords
	}
	return size{Whole: whole, Fraction: fraction}
}

func holds(kind column.Kind, v record.Value, s *record.Spelling) bool {
	var room [32]byte
	_, _, err := column.Type{Kind: kind}.Cell(room[:0], v, *s)
	return err == nil
}
