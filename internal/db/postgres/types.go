package postgres

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// withTypes goes on from a WITH RECURSIVE whose query "used" has a column "type". It adds those
// types, and the ones that they are made of.
const withTypes = `reached(oid) AS (
		SELECT type FROM used
		UNION SELECT part FROM reached JOIN pg_type t USING (oid), unnest(ARRAY[t.typbasetype, t.typelem,
			` + boundOf + `]) part
		WHERE part <> 0),
	types(list) AS (SELECT json_object_agg(oid, json_build_object(
		'name', typname, 'cast', format_type(oid, -1), 'base', typbasetype::bigint, 'modifier', typtypmod,
		'notNull', typnotnull, 'default', typdefaultbin IS NOT NULL,
		'element', CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem::bigint END,
		'members', CASE WHEN typtype = 'e' THEN
			(SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid) END,
		'bound', ` + boundOf + `::bigint, 'string', typcategory = 'S',
		'own', typtype = 'b')) FROM reached JOIN pg_type t USING (oid))`

// boundOf is the type of the bounds of the range or multirange t, or NULL.
const boundOf = `(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))`

// typeList is what the catalog says of some types, by their numbers.
type typeList map[uint32]catalogType

type catalogType struct {
	Name string
	Cast string // its name in SQL, with no length that a cast would cut a value to
	Own  bool   // it has its own code, and is not a user's type that merely has such a name

	Base             uint32 // of a domain
	Modifier         int32  // of its base
	NotNull, Default bool

	Element uint32   // of an array
	Members []string // of an enum
	Bound   uint32   // of a range
	String  bool     // it holds any text, as citext does
}

// resolve follows domains to the type that holds their values. That gets their length, NOT NULL and default.
func (l typeList) resolve(oid uint32, modifier int32) catalogType {
	t := l[oid]
	if t.Base == 0 {
		t.Modifier = modifier
		return t
	}
	base := l.resolve(t.Base, max(t.Modifier, modifier))
	base.NotNull, base.Default = base.NotNull || t.NotNull, base.Default || t.Default
	return base
}

// describe returns what a resolved type holds. declared is its name in full.
func (l typeList) describe(t catalogType, declared string) column.Type {
	switch {
	case t.Members != nil:
		return column.Type{Kind: column.Enum, Members: t.Members, Declared: t.Cast}
	case t.Element != 0:
		resolved := l.resolve(t.Element, t.Modifier)
		element := l.describe(resolved, resolved.Cast)
		switch element.Kind {
		case column.Unknown:
			return column.Type{Kind: column.Unknown, Declared: declared}
		case column.Vector, column.Array:
			element = parsedText(resolved.Cast)
		default:
		}
		return column.Type{Kind: column.Array, Element: &element}
	case t.Bound != 0:
		ranged, bound := parsedText(declared), l.describe(l.resolve(t.Bound, -1), "")
		if bound.Kind.ValueKind() == record.Time { // the server would guess at a zone, or at the order of a date
			ranged.Literal, ranged.Element = column.Range, &bound
		}
		return ranged
	case !t.Own:
		return parsedText(declared)
	}
	described := builtIn(t.Name, int(t.Modifier), declared)
	if t.String {
		described.Literal = ""
	}
	return described
}

// parsedText is a type whose values go to the server as text, for it to read or refuse.
func parsedText(declared string) column.Type {
	return column.Type{Kind: column.Text, NoNUL: true, Declared: declared, Literal: column.Opaque}
}

// header is what the modifiers of text and numbers count beside their size.
const header = 4

var plainTypes = map[string]column.Type{
	"bool":   {Kind: column.Boolean},
	"int2":   {Kind: column.Integer, Bits: 16},
	"int4":   {Kind: column.Integer, Bits: 32},
	"int8":   {Kind: column.Integer, Bits: 64},
	"float4": {Kind: column.Float, Bits: 32, Infinite: true},
	"float8": {Kind: column.Float, Bits: 64, Infinite: true},
	"text":   {Kind: column.Text, NoNUL: true},
	"name":   {Kind: column.Text, NoNUL: true, Bytes: 63},
	"char":   {Kind: column.Text, NoNUL: true, Bytes: 1},
	"bytea":  {Kind: column.Binary, Literal: column.Bytea},
	"uuid":   {Kind: column.UUID},
	"json":   {Kind: column.JSON, ExactNumbers: true, Declared: "json"},
	"jsonb":  {Kind: column.JSON, ExactNumbers: true},
	"date":   {Kind: column.Date, Infinite: true},
}

// builtIn reads a type of the server's or of an extension's. Its modifier is -1 if it has none.
func builtIn(name string, modifier int, declared string) column.Type {
	unknown := column.Type{Kind: column.Unknown, Declared: declared}
	fraction := modifier
	if modifier < 0 {
		fraction = column.MaxFraction
	}
	switch name {
	case "varchar", "bpchar":
		return column.Type{Kind: column.Text, NoNUL: true, Chars: int64(max(modifier-header, 0)),
			Fixed: name == "bpchar"}
	case "numeric":
		t := column.Type{Kind: column.Decimal, Infinite: true}
		if modifier >= 0 {
			t.Precision, t.Scale = (modifier-header)>>16, (modifier-header)&0x7FF
		}
		if t.Scale > t.Precision { // which a negative one also seems to be
			return unknown
		}
		return t
	case "timestamp":
		return column.Type{Kind: column.DateTime, Scale: fraction, Infinite: true}
	case "timestamptz":
		return column.Type{Kind: column.Timestamp, Scale: fraction, Infinite: true}
	case "time":
		return column.Type{Kind: column.Time, Scale: fraction, OfDay: true}
	case "interval", "timetz":
		const everyField = 0x7FFF
		if name == "interval" && modifier >= 0 && modifier>>16 != everyField { // it drops the other fields
			return unknown
		}
		t := parsedText(declared)
		t.Scale = min(fraction&0xFFFF, column.MaxFraction)
		if t.Literal = column.Interval; name == "timetz" {
			t.Literal = column.ZonedTime
		}
		return t
	case "vector":
		return column.Type{Kind: column.Vector, Dimensions: max(modifier, 0), Fixed: modifier > 0}
	case "money": // it rounds, and its text depends on the server's locale
		return unknown
	}
	if t, known := plainTypes[name]; known {
		return t
	}
	return parsedText(declared)
}
