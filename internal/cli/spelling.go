package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// year is a flag's first year of a hundred.
type year int16

func (*year) Type() string     { return "YEAR" }
func (y *year) String() string { return strconv.Itoa(int(*y)) }

func (y *year) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 16)
	if err != nil || n < 1000 || n > 9900 {
		return errors.New("want a year of four digits, such as 1930")
	}
	*y = year(n)
	return nil
}

// currency is a flag's currency, given by its code or its sign.
type currency string

func (*currency) Type() string     { return "CURRENCY" }
func (c *currency) String() string { return string(*c) }

func (c *currency) Set(text string) error {
	name := column.Currency(text)
	if strings.EqualFold(text, record.AnyCurrency) {
		name = record.AnyCurrency
	}
	if name == "" {
		return errors.New("want a code such as EUR, the sign that the amounts have, or any")
	}
	*c = currency(name)
	return nil
}
