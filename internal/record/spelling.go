package record

// DateOrder says which of day and month comes first in a date such as 03/04/2026.
type DateOrder string

// The date orders, as --date-order spells them.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

const (
	// AnyCurrency is the Currency of a field whose amounts may be in several.
	AnyCurrency = "any"
	// UnknownCentury is the YearsFrom of a field that the usual century does not suit, so that
	// none of its two-digit years can be read.
	UnknownCentury = -1
)

// Spelling is how a source writes one field's values. A zero part is not settled.
type Spelling struct {
	Decimal string    `json:"decimal,omitempty"` // "." or ","
	Dates   DateOrder `json:"dates,omitempty"`
	// Currency is a code such as EUR, however the values write it, or a sign that has no known code.
	Currency string `json:"currency,omitempty"`
	// YearsFrom is the first of the hundred years that two digits can name.
	YearsFrom int16 `json:"yearsFrom,omitempty"`
	// PointAssumed says that Decimal is a point only because nothing in the source speaks against it.
	PointAssumed bool `json:"pointAssumed,omitempty"`
	// HasNull says that the source has a NULL of its own, as a query does, so its empty text is a value.
	HasNull bool `json:"hasNull,omitempty"`
	// Exact says that the field's numbers are decimals, which no float has passed through.
	Exact bool `json:"exact,omitempty"`
	// ZeroFill is the width to which the source pads the field's numbers when it shows them as text.
	ZeroFill uint8 `json:"zeroFill,omitempty"`
}

// Contradicts reports whether both spellings settle the decimal mark, the date order or the
// currency, and differently.
func (s Spelling) Contradicts(t Spelling) bool {
	oneCurrency := s.Currency != AnyCurrency && t.Currency != AnyCurrency
	return differ(s.Decimal, t.Decimal) || differ(s.Dates, t.Dates) || oneCurrency && differ(s.Currency, t.Currency)
}

func differ[T ~string](a, b T) bool { return a != "" && b != "" && a != b }
