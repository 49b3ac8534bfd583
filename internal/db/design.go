package db

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
)

// NewTable is a table that is to be created.
type NewTable struct {
	Name    Name
	Columns []column.Column // with the room that their values would like; Seen says what they need
	Key     []int           // its primary key, if it has one
	Unique  [][]int         // its other indexes
	// Sequential says that rows will come in the order of the key.
	Sequential bool
	Guessed    bool // it gets GuessedMark
}

// Definitions returns the lines of the table's CREATE TABLE. declare gives what follows a column's name.
func (t NewTable) Definitions(s *Syntax, declare func(c column.Column, inKey bool) (string, error)) ([]string, error) {
	var lines []string
	for at, c := range t.Columns {
		declared, err := declare(c, slices.Contains(t.Key, at))
		if err != nil {
			return nil, fmt.Errorf("cannot make the column %q: %w", c.Name, err)
		}
		if c.AutoIncrement {
			declared = s.Serial
		}
		lines = append(lines, strings.TrimSpace(s.Quote(c.Name)+" "+declared))
	}
	if t.Key != nil {
		lines = append(lines, "PRIMARY KEY ("+s.List(t.Columns, t.Key)+")")
	}
	for _, index := range t.Unique {
		lines = append(lines, "UNIQUE ("+s.List(t.Columns, index)+")")
	}
	return lines, nil
}

var integerNames = map[int]string{8: "TINYINT", 16: "SMALLINT", 24: "MEDIUMINT", 32: "INT", 64: "BIGINT"}

// DeclareType is the reverse of ParseType, but for members and collations: an ENUM or a SET is text.
// Types come over the network, so each part is checked.
func DeclareType(t column.Type) (string, error) {
	name := strings.ToUpper(string(t.Kind))
	switch t.Kind {
	case column.Integer:
		name = integerNames[cmp.Or(t.Bits, 64)]
		if name != "" && t.Unsigned {
			return name + " UNSIGNED", nil
		}
	case column.Bit:
		name = fmt.Sprintf("BIT(%d)", cmp.Or(t.Bits, 64))
	case column.Decimal:
		name = fmt.Sprintf("DECIMAL(%d,%d)", cmp.Or(t.Precision, column.MaxPrecision), t.Scale)
	case column.Float:
		if t.Bits != 32 {
			name = "DOUBLE"
		}
	case column.Binary:
		name = sized(t, t.Bytes, "BINARY", "BLOB")
	case column.Text, column.Enum, column.Set, column.Any:
		name = sized(t, t.Chars, "CHAR", "TEXT")
	case column.DateTime, column.Timestamp, column.Time:
		if t.Scale != 0 {
			name = fmt.Sprintf("%s(%d)", name, t.Scale)
		}
	case column.Vector:
		name = fmt.Sprintf("VECTOR(%d)", cmp.Or(t.Dimensions, maxDimensions))
	case column.JSON, column.Geometry, column.Date, column.Year:
	default:
		name = ""
	}
	if name == "" {
		return "", fmt.Errorf("no such type: %q of %d bits", t.Kind, t.Bits)
	}
	return name, nil
}

// sized returns CHAR, VARCHAR or a size of TEXT, or their binary likes.
func sized(t column.Type, length int64, short, long string) string {
	isShort := length > 0 && (t.Kind != column.Binary || length < lobBytes[""])
	switch {
	case isShort && t.Fixed:
		return fmt.Sprintf("%s(%d)", short, length)
	case isShort:
		return fmt.Sprintf("VAR%s(%d)", short, length)
	case t.Bytes > 0 && t.Bytes <= lobBytes[""]:
		return long
	case t.Bytes > 0 && t.Bytes <= lobBytes["medium"]:
		return "MEDIUM" + long
	}
	return "LONG" + long
}

// Portable returns the type, of those that DeclareType can spell, that best holds the values of another.
func Portable(t column.Type) column.Type {
	switch {
	case t.Kind == column.Boolean:
		return column.Type{Kind: column.Integer, Bits: 8}
	case t.Kind == column.UUID:
		return column.Type{Kind: column.Text, Chars: 36, Fixed: true}
	case t.Kind == column.Array, t.Kind == column.JSON:
		return column.Type{Kind: column.JSON}
	case t.Kind == column.Timestamp && t.Infinite: // a TIMESTAMP ends in 2038
		t.Kind = column.DateTime
	case t.Kind == column.Decimal && t.Precision == 0:
		t.Precision, t.Scale = column.MaxPrecision, column.MaxScale
	case t.Kind == column.Decimal && t.Infinite:
		t.Precision, t.Scale = min(t.Precision, column.MaxPrecision), min(t.Scale, column.MaxScale)
	}
	t.Infinite, t.OfDay, t.NoNUL, t.Zoned = false, false, false, false
	return t
}
