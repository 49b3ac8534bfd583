package options

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// List is the values of an option that repeats.
type List []string

func (l List) String() string { return strings.Join(l, "\n") }

// Set adds a value.
func (l *List) Set(text string) error {
	*l = append(*l, text)
	return nil
}

// Decode takes a variable, which holds a value on each line.
func (l *List) Decode(text string) error {
	*l = strings.Split(strings.TrimSpace(text), "\n")
	return nil
}

// Names splits lists of columns at their commas.
func (l List) Names() (names []string) {
	for name := range strings.SplitSeq(strings.Join(l, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// pairs parses each COLUMN=VALUE, and adds any error to failure.
func (l List) pairs(flag string, failure *error) (parsed []job.Pair) {
	for _, text := range l {
		column, value, found := strings.Cut(text, "=")
		if column = strings.TrimSpace(column); !found || column == "" {
			*failure = errors.Join(*failure, job.Usagef("--%s %q: want a column, =, and what it gets", flag, text))
		}
		parsed = append(parsed, job.Pair{Column: column, Value: value})
	}
	return parsed
}

// Size is a number of bytes, typed as in 64MiB.
type Size int64

// Type names the value in help texts.
func (Size) Type() string { return "SIZE" }

func (s Size) String() string {
	if s%(1<<30) == 0 {
		return strconv.FormatInt(int64(s>>30), 10) + "GiB"
	}
	return strconv.FormatInt(int64(s), 10)
}

// Set parses a size.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("a size such as 512MB")
	}
	*s = Size(bytes)
	return nil
}

// Format is the name of a file format, such as csv.
type Format string

// Year is the first year of a hundred.
type Year int16

func (y Year) String() string { return strconv.Itoa(int(y)) }

// Set parses a year.
func (y *Year) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 16)
	if err != nil || n < 1000 || n > 9900 {
		return errors.New("a year of four digits, such as 1930")
	}
	*y = Year(n)
	return nil
}

// Currency is a currency's code or its sign, or "any".
type Currency string

func (c Currency) String() string { return string(c) }

// Set parses a currency.
func (c *Currency) Set(text string) error {
	name := column.Currency(text)
	if strings.EqualFold(text, record.AnyCurrency) {
		name = record.AnyCurrency
	}
	if name == "" {
		return errors.New("a code such as EUR, the sign that the amounts have, or any")
	}
	*c = Currency(name)
	return nil
}
