package query

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

var (
	errColumns = errors.New("its columns changed while it was read; run the command again")
	errHugeRow = fmt.Errorf("a row is larger than the limit of %d MiB; leave its largest column out",
		source.MaxRecord>>20)

	numberForm = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	momentForm = regexp.MustCompile(`^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?$`)
)

// encoder turns the driver's cells into records of the Rows format.
type encoder struct {
	fields []field
	offset db.Offset // of the session
	values []record.Value
	room   [][]byte // for each column's value, where the driver gave no bytes
	row    []byte
}

func newEncoder(rows driver.Rows, fields []field, offset db.Offset) (*encoder, error) {
	names := rows.Columns()
	if !slices.EqualFunc(names, fields, func(name string, f field) bool { return name == f.Name || f.Renamed }) {
		return nil, errColumns
	}
	e := &encoder{fields: fields, offset: offset}
	e.values, e.room = make([]record.Value, len(fields)), make([][]byte, len(fields))
	return e, nil
}

func (e *encoder) encode(cells []driver.Value) ([]byte, error) {
	for i, cell := range cells {
		f, room, kind := &e.fields[i], e.room[i][:0], record.Number
		switch cell := cell.(type) {
		case nil:
			kind = record.Null
		case int64:
			room = strconv.AppendInt(room, cell, 10)
		case float64:
			room = appendFloat(room, cell)
		case float32:
			room = appendFloat(room, source.Widen(cell))
		case bool:
			room, kind = strconv.AppendBool(room, cell), record.Bool
		case string:
			room = append(room, cell...)
			kind = kindOfText(f, room)
		case []byte:
			kind = record.Bytes
			if !f.Dynamic {
				kind = kindOfBytes(f)
			}
			switch {
			case f.Decode != nil:
				e.values[i] = f.Decode(cell)
				continue
			case kind == record.Number:
				room = appendNumber(f, room, cell)
			case f.Type.Kind == column.Vector:
				v := column.VectorValue(room, cell)
				kind, room = v.Kind, v.Data
			case f.Instant && e.offset != 0:
				room = e.offset.AppendUTC(room, cell)
			default:
				e.values[i] = record.Value{Kind: kind, Data: cell}
				continue
			}
		default:
			return nil, fmt.Errorf("the driver gave the column %s as a %T", f.Name, cell)
		}
		e.values[i], e.room[i] = record.Value{Kind: kind, Data: room}, room
	}
	if e.row = source.AppendRow(e.row[:0], e.values); len(e.row) > source.MaxRecord {
		return nil, errHugeRow
	}
	return e.row, nil
}

// appendFloat spells an infinity as a number too large to hold.
func appendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "9e999"...)
	case math.IsInf(f, -1):
		return append(dst, "-9e999"...)
	}
	return column.AppendFloat(dst, f)
}

// kindOfBytes says what a server means by bytes in this column.
func kindOfBytes(f *field) record.Kind {
	switch f.Type.Kind {
	case column.Integer, column.Decimal, column.Bit:
		return record.Number
	case column.Date, column.DateTime, column.Timestamp, column.Time:
		return record.Time
	case column.Binary, column.Geometry:
		return record.Bytes
	case column.JSON:
		return record.JSON
	default:
		return record.Text
	}
}

// kindOfText says what text means in this column, which may hold any text.
func kindOfText(f *field, text []byte) record.Kind {
	switch kind := kindOfBytes(f); {
	case kind == record.Number && f.Textual && numberForm.Match(text),
		kind == record.Time && momentForm.Match(text),
		kind == record.JSON && json.Valid(text):
		return kind
	}
	return record.Text
}

// appendNumber appends the value of a BIT, or digits without the zeros of ZEROFILL.
func appendNumber(f *field, dst, data []byte) []byte {
	if f.Type.Kind == column.Bit {
		var n uint64
		for _, b := range data {
			n = n<<8 | uint64(b)
		}
		return strconv.AppendUint(dst, n, 10)
	}
	for len(data) > 1 && data[0] == '0' && data[1] != '.' {
		data = data[1:]
	}
	return append(dst, data...)
}

// parameter returns what the database takes for equal to a value that it gave in this column.
func parameter(f *field, v record.Value) driver.Value {
	text := string(v.Data)
	switch {
	case v.Kind == record.Null:
		return nil
	case v.Kind == record.Bytes:
		return append([]byte{}, v.Data...)
	case f.Instant:
		return db.Instant(text)
	case v.Kind != record.Number, f.Textual:
		return text
	}
	if f.Type.Kind == column.Float && f.Type.Bits == 32 {
		wide, _ := strconv.ParseFloat(text, 64)
		return float64(float32(wide))
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	wide, _ := strconv.ParseFloat(text, 64) // out of range, it is the infinity that was meant
	return wide
}

// describeRow spells a record for people, as in day=2026-01-02, shop=NULL.
func describeRow(fields []field, values []record.Value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		switch parts[i] = fields[i].Name + "="; v.Kind {
		case record.Null:
			parts[i] += "NULL"
		case record.Number, record.Time:
			parts[i] += string(v.Data)
		default:
			parts[i] += fmt.Sprintf("%.60q", v.Data)
		}
	}
	return strings.Join(parts, ", ")
}
