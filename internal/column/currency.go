package column

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/towline/towline/internal/record"
)

// currency is one way to write a currency.
type currency struct {
	written string
	name    string   // what it counts as
	also    []string // other currencies that are written the same way
}

// currencies holds the signs that have a code, the most common first, and the codes. These are not
// all of ISO 4217, where "12 CUP" and "5 PEN" would be money.
var currencies = func() []currency {
	all := []currency{
		{"$", "USD", []string{"CAD", "AUD", "NZD", "MXN"}}, {"€", "EUR", nil}, {"£", "GBP", nil},
		{"¥", "JPY", []string{"CNY"}}, {"￥", "JPY", []string{"CNY"}}, {"₹", "INR", nil},
		{"kr", "kr", []string{"SEK", "NOK", "DKK"}}, {"zł", "PLN", nil}, {"Kč", "CZK", nil},
		{"R$", "BRL", nil}, {"US$", "USD", nil},
	}
	for _, code := range []string{
		"EUR", "USD", "GBP", "CHF", "CAD", "AUD", "NZD", "JPY", "CNY", "INR", "BRL", "MXN",
		"SEK", "NOK", "DKK", "PLN", "CZK", "HUF",
	} {
		all = append(all, currency{written: code, name: code})
	}
	return all
}()

// Currency returns the Spelling.Currency that a code or a sign stands for, or "" if it is neither.
func Currency(text string) string {
	if c, size := scanCurrency([]byte(text)); c != nil && size == len(text) {
		return c.name
	}
	return ""
}

// scanCurrency returns the currency that text starts with and the bytes that it takes, or nil.
func scanCurrency(text []byte) (*currency, int) {
	first, size := utf8.DecodeRune(text)
	isSign := first != '¢' && unicode.Is(unicode.Sc, first)
	if !isSign {
		size = len(text) - len(bytes.TrimLeftFunc(text, inCurrency))
	}
	for i := range currencies {
		if c := &currencies[i]; len(c.written) == size && bytes.EqualFold(text[:size], []byte(c.written)) {
			return c, size
		}
	}
	if isSign {
		return &currency{name: string(first)}, size
	}
	return nil, 0
}

func inCurrency(r rune) bool { return r == '$' || unicode.IsLetter(r) }

// check returns an error unless an amount written with c is in its field's currency.
func (c *currency) check(amount []byte, field string) error {
	switch {
	case field == "":
		return &UnsettledError{Value: Show(amount), Open: OpenCurrency}
	case field == c.name, field == record.AnyCurrency, slices.Contains(c.also, field):
		return nil
	}
	return refuse(amount, "is in another currency than this field's, %s: name the right one with --currency, "+
		"or take all with --currency any", field)
}
