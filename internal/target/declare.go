package target

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

var integerNames = map[int]string{8: "TINYINT", 16: "SMALLINT", 24: "MEDIUMINT", 32: "INT", 64: "BIGINT"}

// define returns a column's line of a CREATE TABLE.
func (d *design) define(c column.Column, inKey bool) (string, error) {
	t, sqlite := c.Type, d.server.Flavor == db.SQLite
	declared, err := d.declare(t, inKey)
	if err != nil {
		return "", err
	}
	if c.ZeroFill > 0 && !sqlite {
		if t.Kind == column.Integer {
			declared = fmt.Sprintf("%s(%d)", strings.TrimSuffix(declared, " UNSIGNED"), c.ZeroFill)
		}
		declared += " ZEROFILL"
	}
	switch {
	case t.Kind == column.Timestamp && c.Nullable:
		declared += " NULL"
	case t.Kind == column.Timestamp && !sqlite:
		// With explicit_defaults_for_timestamp off, a server gives ON UPDATE to one that has no default.
		declared += fmt.Sprintf(" NOT NULL DEFAULT CURRENT_TIMESTAMP(%d)", t.Scale)
	case !c.Nullable:
		declared += " NOT NULL"
	}
	switch {
	case t.Unpadded && inKey && sqlite:
		declared += " /* " + db.UnpaddedMark + " */"
	case t.Unpadded && inKey:
		declared += " COMMENT '" + db.UnpaddedMark + "'"
	}
	return strings.TrimSpace(db.Quote(c.Name) + " " + declared), nil
}

// declare returns a type as SQL. Types come over the network, so each part is checked or quoted.
func (d *design) declare(t column.Type, inKey bool) (string, error) {
	sqlite := d.server.Flavor == db.SQLite
	sign := ""
	if t.Unsigned {
		sign = " UNSIGNED"
	}
	switch t.Kind {
	case column.Integer, column.Bit:
		bits := cmp.Or(t.Bits, 64)
		switch {
		case sqlite && d.spec.Guessed && !inKey && bits == 64:
			return "NUMERIC", nil // later answers may have fractions, and SQLite cannot alter a column
		case sqlite && bits == 64 && (t.Unsigned || t.Kind == column.Bit):
			return "DECIMAL" + db.TextSuffix + "(20,0)", nil
		case t.Kind == column.Bit:
			return fmt.Sprintf("BIT(%d)", bits), nil
		case integerNames[bits] != "":
			return integerNames[bits] + sign, nil
		}
	case column.Decimal:
		precision := cmp.Or(t.Precision, maxPrecision)
		if sqlite && precision > floatDigits {
			return fmt.Sprintf("DECIMAL%s(%d,%d)", db.TextSuffix, precision, t.Scale), nil
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, t.Scale), nil
	case column.Float:
		if t.Bits == 32 {
			return "FLOAT", nil
		}
		return "DOUBLE", nil
	case column.Binary:
		return d.sized(t, width(t), "BINARY", "BLOB"), nil
	case column.Text, column.Enum, column.Set, column.Any:
		return d.declareText(t, inKey), nil
	case column.DateTime, column.Timestamp, column.Time:
		if t.Scale != 0 {
			return fmt.Sprintf("%s(%d)", strings.ToUpper(string(t.Kind)), t.Scale), nil
		}
		return strings.ToUpper(string(t.Kind)), nil
	case column.JSON, column.Geometry:
		if sqlite && t.Kind == column.JSON {
			return "JSON" + db.TextSuffix, nil
		}
		return strings.ToUpper(string(t.Kind)), nil
	case column.Vector:
		return fmt.Sprintf("VECTOR(%d)", cmp.Or(t.Dimensions, db.MaxDimensions)), nil
	case column.Date, column.Year:
		return strings.ToUpper(string(t.Kind)), nil
	case column.Unknown:
	}
	return "", fmt.Errorf("no such type: %q of %d bits", t.Kind, t.Bits)
}

// sized returns CHAR, VARCHAR or a size of TEXT, or their binary likes.
func (d *design) sized(t column.Type, length int64, short, long string) string {
	switch {
	case length > 0 && t.Fixed:
		return fmt.Sprintf("%s(%d)", short, length)
	case length > 0:
		return fmt.Sprintf("VAR%s(%d)", short, length)
	case d.server.Flavor == db.SQLite, t.Bytes > 0 && t.Bytes < 1<<16:
		return long
	case t.Bytes > 0 && t.Bytes < 1<<24:
		return "MEDIUM" + long
	}
	return "LONG" + long
}

func (d *design) declareText(t column.Type, inKey bool) string {
	declared := d.sized(t, t.Chars, "CHAR", "TEXT")
	if d.server.Flavor == db.SQLite {
		if t.Kind == column.Any {
			return ""
		}
		return declared
	}
	if t.Kind == column.Enum || t.Kind == column.Set {
		var members []byte
		for _, member := range t.Members {
			members = append(appendQuoted(members, []byte(member)), ',')
		}
		declared = strings.ToUpper(string(t.Kind)) + "(" + strings.TrimSuffix(string(members), ",") + ")"
	}
	switch {
	case t.Collation != "": // supported has checked it
		return declared + " COLLATE " + t.Collation
	case !inKey && t.Members == nil:
		return declared
	case d.server.Flavor == db.MariaDB:
		return declared + " COLLATE utf8mb4_nopad_bin" // keys that differ in any byte stay apart
	}
	return declared + " COLLATE utf8mb4_0900_bin"
}
