package target

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// selected returns the SQL that reads a column with every digit, and with dates as text.
func (t *table) selected(at int) string {
	switch name, kind := t.quoted[at], t.columns[at].Type.Kind; {
	case t.sqlite():
		return "+" + name // hides the declared type, by which the driver would parse dates
	case kind == column.Float:
		return name + "+0e0"
	case kind == column.Timestamp:
		return "UNIX_TIMESTAMP(" + name + ")" // exact in any time zone, but only on a table's own column
	case kind == column.Bit:
		return "CAST(" + name + " AS UNSIGNED)"
	case t.columns[at].ZeroFill > 0:
		return name + "+0"
	default:
		return name
	}
}

// storedCell returns the cell of a value that selected read. It may use scratch.
func (t *table) storedCell(at int, value driver.Value, scratch []byte) row.Cell {
	c := &t.columns[at].Type
	if c.Kind == column.Timestamp && value != nil && !t.sqlite() {
		return row.Cell{State: row.Present, Data: appendTimestamp(scratch[:0], value)}
	}
	var data []byte
	switch v := value.(type) {
	case []byte:
		return row.Cell{State: row.Present, Data: v}
	case string:
		return row.Cell{State: row.Present, Data: append(scratch[:0], v...)}
	case int64:
		if data = strconv.AppendInt(scratch[:0], v, 10); c.Kind == column.Year && v == 0 {
			data = append(data, "000"...)
		}
	case float64:
		data = column.AppendFloat(scratch[:0], v)
	default:
		return row.Cell{State: row.Null}
	}
	if c.Kind == column.Decimal && c.Scale > 0 && !bytes.ContainsRune(data, 'e') { // SQLite drops trailing zeros
		if !bytes.ContainsRune(data, '.') {
			data = append(data, '.')
		}
		for len(data)-bytes.IndexByte(data, '.') <= c.Scale {
			data = append(data, '0')
		}
	}
	return row.Cell{State: row.Present, Data: data}
}

// appendTimestamp appends a result of UNIX_TIMESTAMP as a cell, in UTC.
func appendTimestamp(dst []byte, value driver.Value) []byte {
	seconds, _ := value.(int64)
	var fraction []byte
	if digits, ok := value.([]byte); ok {
		whole, _, _ := bytes.Cut(digits, []byte("."))
		seconds, _ = strconv.ParseInt(string(whole), 10, 64)
		fraction = digits[len(whole):]
	}
	if seconds == 0 {
		return append(append(dst, "0000-00-00 00:00:00"...), fraction...)
	}
	return append(time.Unix(seconds, 0).UTC().AppendFormat(dst, time.DateTime), fraction...)
}

// changes reports whether writing a cell would change the stored one. An absent stored cell is
// one that is not known.
func (t *table) changes(at int, stored, cell row.Cell) bool {
	switch {
	case cell.State == row.Absent:
		return false
	case cell.State != stored.State:
		return true
	case bytes.Equal(cell.Data, stored.Data):
		return false
	case t.columns[at].Type.Kind == column.JSON && t.server.Flavor == db.MySQL:
		// MySQL keeps neither spaces, the order of names nor how a fraction was spelled.
		a, b := jsontext.Value(stored.Data).Clone(), jsontext.Value(cell.Data).Clone()
		order, floats := jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true)
		return a.Format(order, floats) != nil || b.Format(order, floats) != nil || !bytes.Equal(a, b)
	}
	return true
}

// newer reports whether a version is higher than the stored one. NULL is the lowest.
func (t *table) newer(cell, stored row.Cell) bool {
	if cell.State != row.Present || stored.State != row.Present {
		return cell.State == row.Present
	}
	a, errA := decimal.NewFromString(string(cell.Data))
	b, errB := decimal.NewFromString(string(stored.Data))
	if errA == nil && errB == nil {
		return a.GreaterThan(b)
	}
	return bytes.Compare(cell.Data, stored.Data) > 0 // dates sort as text
}

// lacking returns a column that a new row needs and cells do not name, or -1.
func (t *table) lacking(cells []row.Cell) int {
	for at, cell := range cells {
		if cell.State == row.Absent && t.columns[at].Required() {
			return at
		}
	}
	return -1
}

// showKey returns an index's cells for people: client "7", sku "A1".
func (t *table) showKey(x *index, cells []row.Cell) string {
	parts := make([]string, len(x.columns))
	for i, at := range x.columns {
		parts[i] = fmt.Sprintf("%s %.100q", t.columns[at].Name, cells[at].Data)
	}
	return strings.Join(parts, ", ")
}

// isExact reports whether a kind's cells are numbers without an exponent.
func isExact(kind column.Kind) bool {
	return kind == column.Integer || kind == column.Decimal || kind == column.Bit || kind == column.Year
}
