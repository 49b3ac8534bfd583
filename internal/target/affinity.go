package target

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/towline/towline/internal/column"
)

// bound returns a cell's value as SQLite should get it.
func (t *table) bound(at int, data []byte) driver.Value {
	kind, numeric := t.columns[at].Type.Kind, t.storage[at].Numeric
	switch {
	case kind.IsBytes():
		return data
	case kind == column.Any:
		if n, err := strconv.ParseInt(string(data), 10, 64); err == nil && isPrinted(n, data) {
			return n
		}
		if f, err := strconv.ParseFloat(string(data), 64); err == nil && bytes.ContainsRune(data, '.') && bytes.Equal(column.AppendFloat(nil, f), data) {
			return f
		}
		if !utf8.Valid(data) {
			return data
		}
	case numeric && (isExact(kind) || kind == column.Float):
		if n, ok := wholeNumber(data); ok {
			return n
		}
		if f, err := strconv.ParseFloat(string(data), 64); err == nil {
			return f
		}
	}
	return string(data)
}

func isPrinted(n int64, data []byte) bool {
	var room [20]byte
	return bytes.Equal(strconv.AppendInt(room[:0], n, 10), data)
}

// wholeNumber reads 12 or 12.00.
func wholeNumber(data []byte) (int64, bool) {
	whole, fraction, _ := bytes.Cut(data, []byte{'.'})
	if len(bytes.TrimLeft(fraction, "0")) > 0 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	return n, err == nil
}

// numberLike matches the text that SQLite turns into a number.
var numberLike = regexp.MustCompile(`^[\s\v]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\s\v]*$`)

// altered says why a column of numeric affinity would not keep a value, or returns "".
func (t *table) altered(at int, data []byte) string {
	c := &t.columns[at]
	read, _, cut := bytes.Cut(data, []byte{0}) // SQLite reads a number only as far as a NUL
	switch kind := c.Type.Kind; {
	case cut && !kind.IsBytes() && numberLike.Match(read):
	case kind == column.Integer, kind == column.Decimal, kind == column.Bit, kind == column.Any:
		if len(data) <= floatDigits && (kind != column.Any || !bytes.ContainsAny(data, "eE")) {
			return ""
		}
		if _, whole := wholeNumber(data); whole && kind != column.Any || !numberLike.Match(data) || keptAsNumber(data) {
			return ""
		}
	case kind == column.Text, kind == column.JSON, kind == column.Enum, kind == column.Set:
		if n, whole := wholeNumber(data); whole && isPrinted(n, data) && !t.storage[at].Real || !numberLike.Match(data) {
			return ""
		}
	default:
		return ""
	}
	return fmt.Sprintf("%s %.100q would be altered by SQLite, which makes a number of it: declare the column TEXT", c.Name, data)
}

// keptAsNumber reports whether the number that SQLite makes of a text has the text's value.
func keptAsNumber(data []byte) bool {
	text := string(bytes.TrimSpace(data))
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return true
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || f == 0 || f == math.Trunc(f) && math.Abs(f) > 1<<53 && math.Abs(f) <= 1<<64 {
		return err == nil && f == 0 && !bytes.ContainsAny(data, "123456789")
	}
	exact, err := decimal.NewFromString(text)
	return err == nil && exact.Equal(decimal.NewFromFloat(f))
}
