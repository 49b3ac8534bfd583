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

// UnsettledError is a value that reads two ways, where its Spelling does not say which. It is
// never a reject: the rest of the source, or the user, has to settle it.
type UnsettledError struct {
	Value string // quoted, and shortened
	Date  bool   // the order of day and month is open, not the decimal mark
}

func (e *UnsettledError) Error() string {
	if e.Date {
		return e.Value + " does not show whether the day or the month comes first: " +
			"add --date-order dmy or --date-order mdy"
	}
	return e.Value + " does not show whether its mark starts decimals or groups thousands: " +
		"name the decimal mark with --decimal . or --decimal ,"
}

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
