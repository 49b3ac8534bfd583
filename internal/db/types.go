package db

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
)

// A VECTOR declared with one of these sizes states a limit, and not the length of its vectors.
const (
	defaultDimensions = 2048 // of a bare VECTOR
	maxDimensions     = 16383
)

var (
	integerBits = map[string]int{
		"tinyint": 8, "bool": 8, "boolean": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 64, "bigint": 64,
	}
	lobBytes = map[string]int64{"tiny": 1<<8 - 1, "": 1<<16 - 1, "medium": 1<<24 - 1, "long": 1<<32 - 1}

	typeForm   = regexp.MustCompile(`^\s*(\w*)[^(]*(?:\(\s*(\d+)\s*(?:,\s*(\d+))?)?`)
	memberForm = regexp.MustCompile(`'((?:[^']|'')*)'`)
	memberText = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// ParseType reads a type in MySQL's words, such as "decimal(8,2) unsigned". Other dialects borrow them.
func ParseType(declared string) column.Type {
	lower := strings.ToLower(declared)
	parts := typeForm.FindStringSubmatch(lower)
	name := parts[1]
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	unsigned := strings.Contains(lower, "unsigned")

	if bits, ok := integerBits[name]; ok {
		return column.Type{Kind: column.Integer, Bits: bits, Unsigned: unsigned}
	}
	switch name {
	case "decimal", "numeric":
		if size == 0 {
			return column.Type{Kind: column.Any}
		}
		return column.Type{Kind: column.Decimal, Precision: size, Scale: scale, Unsigned: unsigned}
	case "float", "double", "real":
		t := column.Type{Kind: column.Float, Bits: 64, Unsigned: unsigned}
		if name == "float" {
			t.Bits = 32
		}
		if parts[3] != "" {
			t.Precision, t.Scale = size, scale
		}
		return t
	case "bit":
		return column.Type{Kind: column.Bit, Bits: cmp.Or(size, 1)}
	case "char", "varchar", "nchar", "nvarchar", "character":
		return column.Type{Kind: column.Text, Chars: int64(size), Fixed: name == "char" && size > 0}
	case "binary", "varbinary":
		return column.Type{Kind: column.Binary, Bytes: int64(size), Fixed: name == "binary" && size > 0}
	case "tinytext", "text", "mediumtext", "longtext", "tinyblob", "blob", "mediumblob", "longblob":
		t := column.Type{Kind: column.Text, Bytes: lobBytes[name[:len(name)-4]]}
		if strings.HasSuffix(name, "blob") {
			t.Kind = column.Binary
		}
		return t
	case "vector":
		fixed := size > 0 && size != defaultDimensions && size != maxDimensions
		return column.Type{Kind: column.Vector, Dimensions: size, Fixed: fixed}
	case "uuid", "inet4", "inet6": // MariaDB's, which it checks
		return column.Type{Kind: column.Text}
	case "enum", "set":
		t := column.Type{Kind: column.Kind(name)}
		for _, member := range memberForm.FindAllStringSubmatch(declared, -1) {
			t.Members = append(t.Members, memberText.Replace(member[1]))
		}
		if t.Members != nil {
			return t
		}
	case "json", "year":
		return column.Type{Kind: column.Kind(name)}
	case "time":
		return column.Type{Kind: column.Time, Scale: size}
	case "date", "datetime", "timestamp":
		return column.Type{Kind: column.Kind(name), Scale: size}
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection":
		return column.Type{Kind: column.Geometry}
	case "", "any":
		return column.Type{Kind: column.Any}
	}
	return column.Type{Kind: column.Unknown, Declared: declared}
}

// ZeroFill returns the width of a ZEROFILL column, and 0 for any other. Floats have no fixed one.
func ZeroFill(declared string, t column.Type) uint8 {
	if !strings.HasSuffix(declared, "zerofill") || t.Kind != column.Integer && t.Kind != column.Decimal {
		return 0
	}
	width, _ := strconv.ParseUint(typeForm.FindStringSubmatch(declared)[2], 10, 8)
	if t.Scale > 0 {
		width++ // the point
	}
	return uint8(width)
}
