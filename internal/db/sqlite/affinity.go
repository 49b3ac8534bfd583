package sqlite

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
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// floatDigits is how many digits of a decimal survive in one of SQLite's floats.
const floatDigits = 15

// Adapt hides each column's declared type from the driver, which would parse dates by it.
func (*dialect) Adapt(t *db.Table) {
	for _, name := range t.Quoted {
		t.Readers = append(t.Readers, db.ColumnReader{SQL: "+" + name, Decode: db.Decode})
	}
	t.Screen = func(cells []row.Cell) string {
		for at, storage := range t.Storage {
			if storage.Numeric && cells[at].State == row.Present &&
				altered(t.Columns[at].Type.Kind, storage, cells[at].Data) {
				return fmt.Sprintf("%s %.100q would be altered by SQLite, which makes a number of it: "+
					"declare the column TEXT",
					t.Columns[at].Name, cells[at].Data)
			}
		}
		return ""
	}
}

func (*dialect) AddValue(s *db.Statement, at int, cell row.Cell) {
	var value driver.Value
	if cell.State == row.Present {
		value = bound(s.Table.Columns[at].Type.Kind, s.Table.Storage[at].Numeric, cell.Data)
	}
	s.Bind(value)
}

func (*dialect) AddPlace(s *db.Statement, _ int, value driver.Value) { s.Bind(value) }

// Argument leaves the rest to the affinity of the column that it is compared with.
func (*dialect) Argument(_ db.Querier, t column.Type, data []byte) (any, error) {
	return bound(t.Kind, false, data), nil
}

// bound returns a cell's value as SQLite should get it.
func bound(kind column.Kind, numeric bool, data []byte) driver.Value {
	switch {
	case kind.IsBytes():
		return data
	case kind == column.Any:
		if n, err := strconv.ParseInt(string(data), 10, 64); err == nil && isPrinted(n, data) {
			return n
		}
		f, err := strconv.ParseFloat(string(data), 64)
		if err == nil && bytes.ContainsRune(data, '.') && bytes.Equal(column.AppendFloat(nil, f), data) {
			return f
		}
		if !utf8.Valid(data) {
			return data
		}
	case numeric && (kind.IsExact() || kind == column.Float):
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

// altered reports whether a column of numeric affinity would not keep a value.
func altered(kind column.Kind, storage db.Storage, data []byte) bool {
	read, _, cut := bytes.Cut(data, []byte{0}) // SQLite reads a number only as far as a NUL
	switch {
	case cut && !kind.IsBytes() && numberLike.Match(read):
		return true
	case kind == column.Integer, kind == column.Decimal, kind == column.Bit, kind == column.Any:
		if len(data) <= floatDigits && (kind != column.Any || !bytes.ContainsAny(data, "eE")) {
			return false
		}
		_, whole := wholeNumber(data)
		return (!whole || kind == column.Any) && numberLike.Match(data) && !keptAsNumber(data)
	case kind == column.Text, kind == column.JSON, kind == column.Enum, kind == column.Set:
		n, whole := wholeNumber(data)
		return (!whole || !isPrinted(n, data) || storage.Real) && numberLike.Match(data)
	}
	return false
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
