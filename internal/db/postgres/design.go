package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

func (d *dialect) Design(ctx context.Context, t db.NewTable) (string, []column.Column, error) {
	if err := d.checkSpelling(ctx, t.Name); err != nil {
		return "", nil, err
	}
	declared, table, comments := map[string]string{}, syntax.SQL(t.Name), ""
	for i := range t.Columns {
		c := &t.Columns[i]
		if err := checkNames(c.Name); err != nil {
			return "", nil, fmt.Errorf("cannot make a column: %w; give it another name with --map", err)
		}
		if c.Seen != nil { // a limit on text would save nothing
			c.Type.Chars = 0
		}
		var err error
		if c.Type, declared[c.Name], err = d.fit(ctx, c.Type); err != nil {
			return "", nil, fmt.Errorf("cannot make the column %q: %w", c.Name, err)
		}
		if c.ZeroFill = 0; !c.Nullable {
			declared[c.Name] += " NOT NULL"
		}
	}
	lines, err := t.Definitions(&syntax, func(c column.Column, inKey bool) (string, error) {
		if c.Type.Unpadded && inKey {
			comments += ";\nCOMMENT ON COLUMN " + table + "." + syntax.Quote(c.Name) + " IS " + quoted(db.UnpaddedMark)
		}
		return declared[c.Name], nil
	})
	if t.Guessed {
		comments += ";\nCOMMENT ON TABLE " + table + " IS " + quoted(db.GuessedMark)
	}
	definition := table + " (\n  " + strings.Join(lines, ",\n  ") + "\n)"
	return "CREATE TABLE IF NOT EXISTS " + definition + comments, t.Columns, err
}

// typeName matches what may stand in a statement as the name of a type. Types come over the network.
var typeName = regexp.MustCompile(`^[\pL\d_ .,"()\[\]]+$`)

// hasType reports whether the database has a type that a source has declared.
func (d *dialect) hasType(ctx context.Context, name string) (has bool, err error) {
	if typeName.MatchString(name) {
		err = d.db.QueryRowContext(ctx, "SELECT to_regtype(?) IS NOT NULL", name).Scan(&has)
	}
	return has, err
}

// fit returns the type that holds another's values here, and its name.
func (d *dialect) fit(ctx context.Context, t column.Type) (column.Type, string, error) {
	if t.Kind == column.Array && t.Element != nil {
		element, name, err := d.fit(ctx, *t.Element)
		return column.Type{Kind: column.Array, Element: &element}, name + "[]", err
	}
	name := t.Declared
	if t.Kind == column.Vector {
		name = "vector"
	}
	has, err := d.hasType(ctx, name)
	switch {
	case has && t.Fixed && t.Kind == column.Vector:
		return t, fmt.Sprintf("vector(%d)", t.Dimensions), nil
	case has, err != nil:
		return t, name, err
	}
	name, modifier := nearest(t)
	if name == "" {
		return t, "", fmt.Errorf("no such type: %q", t.Kind)
	}
	fitted := builtIn(name, modifier, name)
	fitted.Unpadded = t.Unpadded && fitted.Kind == column.Integer
	return fitted, declare(name, fitted), nil
}

// nearest returns the catalog's name and modifier of the built-in type for another database's.
func nearest(t column.Type) (name string, modifier int) {
	numeric := func(precision, scale int) (string, int) { return "numeric", precision<<16 + scale + header }
	switch t.Kind {
	case column.Integer, column.Bit:
		bits := t.Bits
		if t.Unsigned || t.Kind == column.Bit {
			bits++
		}
		switch {
		case t.Kind == column.Bit && t.Bits == 1:
			return "bool", -1
		case bits > 64, t.Bits == 0 && bits > 0:
			return numeric(20, 0)
		case bits > 32, t.Bits == 0:
			return "int8", -1
		case bits > 16:
			return "int4", -1
		}
		return "int2", -1
	case column.Decimal:
		if t.Precision > 0 {
			return numeric(t.Precision, t.Scale)
		}
	case column.Float:
		if t.Bits == 32 {
			return "float4", -1
		}
	case column.Text:
		if t.Chars > 0 && t.Fixed {
			return "bpchar", int(t.Chars) + header
		} else if t.Chars > 0 {
			return "varchar", int(t.Chars) + header
		}
	case column.Time:
		if t.OfDay {
			return "time", t.Scale
		}
	case column.DateTime, column.Timestamp:
		if t.Zoned {
			return widest[column.Timestamp], t.Scale
		}
		return widest[t.Kind], t.Scale
	default:
	}
	return widest[t.Kind], -1
}

// widest names the type that holds any value of a kind.
var widest = map[column.Kind]string{
	column.Decimal: "numeric", column.Float: "float8", column.Year: "int2", column.Boolean: "bool",
	column.Text: "text", column.Enum: "text", column.Set: "text", column.Any: "text", column.UUID: "uuid",
	column.Binary: "bytea", column.Geometry: "bytea", column.JSON: "jsonb", column.Vector: "jsonb",
	column.Date: "date", column.DateTime: "timestamp", column.Timestamp: "timestamptz", column.Time: "interval",
}

// usualNames are what people call the types that the catalog names otherwise.
var usualNames = map[string]string{
	"bool": "boolean", "int2": "smallint", "int4": "integer", "int8": "bigint",
	"float4": "real", "float8": "double precision", "bpchar": "char",
}

// declare spells a built-in type.
func declare(name string, t column.Type) string {
	if usual, has := usualNames[name]; has {
		name = usual
	}
	switch {
	case t.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.Chars > 0:
		return fmt.Sprintf("%s(%d)", name, t.Chars)
	case strings.HasPrefix(name, "time") && t.Scale < column.MaxFraction:
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	}
	return name
}

func (*dialect) DesignLike(_ context.Context, name, model db.Name) ([]string, error) {
	const create = "CREATE TABLE IF NOT EXISTS %s (LIKE %s INCLUDING ALL)"
	return []string{fmt.Sprintf(create, syntax.SQL(name), syntax.SQL(model))}, nil
}

var (
	ownText  = regexp.MustCompile(`\b((VAR)?CHAR\(\d+\)|TEXT\b)`)
	ownBytes = regexp.MustCompile(`\b\w*BLOB\b`)
)

func (*dialect) DesignOwn(definition string) string {
	definition = ownText.ReplaceAllString(definition, `text COLLATE "C"`)
	return "CREATE TABLE IF NOT EXISTS " + ownBytes.ReplaceAllString(definition, "bytea")
}
