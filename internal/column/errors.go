package column

import (
	"fmt"
	"strconv"

	"github.com/towline/towline/internal/phrase"
)

// maxShown is how many bytes of a value a message shows, so that a reason stays one line.
const maxShown = 60

// Show quotes a value for a message, and shortens a long one.
func Show(value []byte) string { return strconv.Quote(phrase.Clip(value, maxShown)) }

// refuse returns an error that reads well after a field's name: `"12,5O" is not a number`.
func refuse(value []byte, format string, args ...any) error {
	return fmt.Errorf("%s %s", Show(value), fmt.Sprintf(format, args...))
}

// Doubt is a part of a spelling that is not settled.
type Doubt uint8

// The parts that can be open.
const (
	OpenDecimal Doubt = iota
	OpenDateOrder
	OpenCentury
	OpenCurrency
)

var doubtAdvice = [...]string{
	OpenDecimal: "does not show whether its mark starts decimals or groups thousands: " +
		"name the decimal mark with --decimal . or --decimal ,",
	OpenDateOrder: "does not show whether the day or the month comes first: add --date-order dmy or --date-order mdy",
	OpenCentury: "has a two-digit year, in a field whose century is in doubt: " +
		"name the earliest year that two digits can mean, as with --years-from 1930",
	OpenCurrency: "has a currency, and nothing shows that the other amounts have the same: " +
		"name it, as with --currency EUR, or take all with --currency any",
}

// UnsettledError is a value that reads two ways, where its Spelling does not say which. It is
// never a reject: the rest of the source, or the user, has to settle it.
type UnsettledError struct {
	Value string // quoted, and shortened
	Open  Doubt
}

func (e *UnsettledError) Error() string { return e.Value + " " + doubtAdvice[e.Open] }

// ScaleError is a number that its column would have to round.
type ScaleError struct {
	Value string // quoted, and shortened
	Scale int    // the decimals that the column keeps
}

func (e *ScaleError) Error() string {
	switch e.Scale {
	case 0:
		return e.Value + " is not a whole number"
	case 1:
		return e.Value + " has more than 1 decimal"
	}
	return fmt.Sprintf("%s has more than %d decimals", e.Value, e.Scale)
}
