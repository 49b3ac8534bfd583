// Package column describes a target's columns without SQL, and checks values against them.
// It may import only record and phrase.
package column

import (
	"slices"

	"github.com/towline/towline/internal/record"
)

// MySQL's limits.
const (
	MaxName      = 64   // characters in the name of a table or a column
	MaxKeyBytes  = 3072 // in an index of InnoDB
	MaxPrecision = 65   // digits in a DECIMAL
	MaxScale     = 30   // of those, after its point
	MaxFraction  = 6    // digits of a second
)

// Kind is a family of column types.
type Kind string

// The kinds of column. Beside each stands the form of its cells.
const (
	Integer   Kind = "integer"   // decimal digits, with a sign if negative
	Decimal   Kind = "decimal"   // exactly Scale digits after the point or, with no Precision, as many as it had
	Float     Kind = "float"     // the shortest text that gives the same float64: see AppendFloat
	Bit       Kind = "bit"       // an unsigned decimal integer
	Text      Kind = "text"      // UTF-8
	Binary    Kind = "binary"    // the bytes
	Enum      Kind = "enum"      // the member, spelled as the column spells it
	Set       Kind = "set"       // members in the column's order, joined by commas
	JSON      Kind = "json"      // a valid document
	Date      Kind = "date"      // 2006-01-02
	DateTime  Kind = "datetime"  // 2006-01-02 15:04:05, and exactly Scale digits of fraction
	Timestamp Kind = "timestamp" // as DateTime, in UTC
	Time      Kind = "time"      // -838:59:59, and exactly Scale digits of fraction
	Year      Kind = "year"      // four digits
	Geometry  Kind = "geometry"  // MySQL's own bytes: the SRID, then WKB
	Vector    Kind = "vector"    // MySQL's own bytes: 32-bit floats, little-endian
	Boolean   Kind = "boolean"   // 1 or 0
	UUID      Kind = "uuid"      // 36 characters, in lower case
	Array     Kind = "array"     // JSON without spaces, whose elements are the cells of Element; but see array
	Any       Kind = "any"       // an SQLite column that declares no type: the value as it is
	Unknown   Kind = "unknown"   // a server's type that Towline does not know: nothing may fill it
)

// IsBytes reports whether the kind's cells are binary data, and not text.
func (k Kind) IsBytes() bool { return k == Binary || k == Geometry || k == Vector }

// IsExact reports whether the kind's cells are numbers without an exponent.
func (k Kind) IsExact() bool { return k == Integer || k == Decimal || k == Bit || k == Year }

// Type is what a column can hold. It crosses the network in place of SQL, so whoever makes DDL
// from it checks or quotes every string in it.
type Type struct {
	Kind      Kind     `json:"kind"`
	Bits      int      `json:"bits,omitempty"` // Integer: 8 to 64; Float: 32 or 64; Bit: 1 to 64
	Unsigned  bool     `json:"unsigned,omitempty"`
	Precision int      `json:"precision,omitempty"` // digits in all; 0 is unlimited
	Scale     int      `json:"scale,omitempty"`     // digits after the point, or of a second
	Chars     int64    `json:"chars,omitempty"`     // the limit of a CHAR or VARCHAR
	Bytes     int64    `json:"bytes,omitempty"`     // the limit of a TEXT or Binary; 0 is unlimited
	Fixed     bool     `json:"fixed,omitempty"`     // CHAR or BINARY: padded to its length; Vector: never shorter
	Charset   string   `json:"charset,omitempty"`   // MySQL's name; empty is utf8mb4
	Collation string   `json:"collation,omitempty"`
	Members   []string `json:"members,omitempty"`   // of an Enum or Set
	ZeroDates bool     `json:"zeroDates,omitempty"` // the server takes 0000-00-00
	// Dimensions is the most floats in a Vector; 0 is unlimited.
	Dimensions int `json:"dimensions,omitempty"`
	// Unpadded marks an Integer key that was made from numbers with no leading zeros. 0123 is then
	// another key than 123, and does not fit.
	Unpadded bool `json:"unpadded,omitempty"`
	// Declared is the server's name for a type that the rest does not describe in full: an Unknown one,
	// an Enum that has a name, or Text that the server parses, such as an address or a range.
	Declared string `json:"declared,omitempty"`
	Element  *Type  `json:"element,omitempty"` // of an Array or a Range
	// Literal is how the server reads Text or Binary that it does not store as it comes.
	Literal Literal `json:"literal,omitempty"`
	// Infinite says that a number may be NaN or Infinity, and a date infinity. A Timestamp may then have any year.
	Infinite bool `json:"infinite,omitempty"`
	OfDay    bool `json:"ofDay,omitempty"` // a Time is from 00:00:00 to 24:00:00
	NoNUL    bool `json:"noNUL,omitempty"` // Text cannot hold that character
	// Zoned says that a new table's DateTime is to hold instants, for a database that has a type for any of them.
	Zoned bool `json:"zoned,omitempty"`
	// ExactNumbers says that JSON keeps every digit of a number.
	ExactNumbers bool `json:"exactNumbers,omitempty"`
}

// Column is one column of a target or of a query's result.
type Column struct {
	Name      string `json:"name"`
	Type      Type   `json:"type"`
	Nullable  bool   `json:"nullable,omitempty"`
	Default   bool   `json:"default,omitempty"`   // it has a default, or is auto-increment
	Generated bool   `json:"generated,omitempty"` // computed by the database, and never written
	// AutoIncrement means that the database numbers a row that leaves the column empty.
	AutoIncrement bool `json:"autoIncrement,omitempty"`
	// ZeroFill is the width to which a server pads the column's numbers with zeros when it shows them.
	ZeroFill uint8 `json:"zeroFill,omitempty"`
	// Exact says that a source's numbers are decimals, and so have no float noise.
	Exact bool `json:"-"`
	// Seen is what the text or bytes of a column to be created were like, if they were surveyed.
	// A database that has no room for the Type may give the column less, but enough for these.
	Seen *Extent `json:"seen,omitempty"`
}

// Extent is what some values need.
type Extent struct {
	Longest int64 `json:"longest"` // in characters, or bytes of binary data
	ASCII   bool  `json:"ascii,omitempty"`
}

// Required reports whether a new row must name the column.
func (c Column) Required() bool { return !c.Nullable && !c.Default && !c.Generated }

// Position finds a column by its name, or failing that by the name's letters and digits. It is -1
// if there is none.
func Position(columns []Column, name string) int {
	if at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(columns, func(c Column) bool { return record.Fold(c.Name) == record.Fold(name) })
}
