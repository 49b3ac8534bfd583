package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
)

// wholeText makes ORDER BY see all of a key of column.MaxKeyBytes, as comparisons do, and keeps
// GROUP_CONCAT from cutting what a record can hold. MySQL lets few accounts list more warnings.
// A sort buffer must hold 15 keys, so it grows with them: this one takes 32 TEXT columns.
const wholeText = "SET max_sort_length = 16384, " +
	"sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 8 * 1024 * 1024) AS UNSIGNED), " +
	"group_concat_max_len = 1024 * 1024 * 128 /*M! , max_error_count = 65535 */"

func (*dialect) StartSession(ctx context.Context, q db.Querier, zone db.Zone) error {
	settings := wholeText
	if !zone.Server {
		settings += ", " + assignment(zone.Offset)
	}
	_, err := q.ExecContext(ctx, settings)
	return err
}

// typedRows is what the driver tells of a result.
type typedRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeNullable
}

func (d *dialect) Fields(ctx context.Context, s *db.Session, query string, args []driver.Value) ([]db.Field, error) {
	// Prepared bare first, so that an error quotes only the user's own text.
	if err := s.Prepare(ctx, query); err != nil {
		return nil, err
	}
	var fields []db.Field
	err := s.Query(ctx, "SELECT * FROM ("+query+") AS q LIMIT 0", args, func(result driver.Rows) error {
		rows := result.(typedRows)
		for i, name := range rows.Columns() {
			f := db.Field{Column: column.Column{Name: name, Type: d.server.Load().widest(rows, i)}}
			f.Nullable, _ = rows.ColumnTypeNullable(i)
			f.Textual, f.Instant = f.Type.Kind == column.Decimal, f.Type.Kind == column.Timestamp
			f.Renamed = !db.BareName.MatchString(name) || strings.HasPrefix(name, "Name_exp_")
			// Until the catalog gives their members.
			f.Unordered = slices.Contains([]string{"ENUM", "SET"}, rows.ColumnTypeDatabaseTypeName(i))
			fields = append(fields, f)
		}
		return nil
	})
	if number(err) == 1060 { // Duplicate column name 'id'
		_, name, _ := strings.Cut(db.Message(err), "'")
		return nil, &db.RepeatedError{Name: strings.TrimSuffix(name, "'")}
	}
	return fields, err
}

// widest returns a type that holds every value of a column. The driver tells no lengths.
func (s *server) widest(rows typedRows, i int) column.Type {
	name, unsigned := strings.CutPrefix(rows.ColumnTypeDatabaseTypeName(i), "UNSIGNED ")
	precision, scale, _ := rows.ColumnTypePrecisionScale(i)
	if name == "DECIMAL" {
		precision = min(max(precision, scale, 1), column.MaxPrecision)
		return column.Type{Kind: column.Decimal, Precision: int(precision), Scale: int(min(scale, column.MaxScale))}
	}
	t := s.parseType(name)
	switch t.Kind {
	case column.Integer, column.Bit:
		t.Bits, t.Unsigned = 64, unsigned
	case column.DateTime, column.Timestamp, column.Time:
		t.Scale = int(min(scale, column.MaxFraction))
	case column.Text, column.Binary:
		t.Bytes = 0
	case column.Unknown: // such as ENUM, whose members the driver does not tell, or NULL
		t = column.Type{Kind: column.Text}
	default:
	}
	return t
}

func (*dialect) Refine(f *db.Field, from db.Origin) {
	if c := from.Column; c != nil && sentAs(c.Type.Kind, f.Type.Kind) {
		f.Table, f.Origin = from.Table, c.Name
		f.Type, f.ZeroFill, f.Nullable = c.Type, c.ZeroFill, f.Nullable || c.Nullable
	} else {
		f.Nullable = true // a server may call an expression NOT NULL and still give NULL
	}
	f.Unordered = unordered(f)
	// A server sends a computed BIT as bits or as digits, unless it is asked for a number.
	if f.Type.Kind == column.Bit && (f.Origin == "" || f.Table.View) {
		f.Select, f.Type = "CAST(%s AS UNSIGNED)", column.Type{Kind: column.Integer, Bits: 64, Unsigned: true}
	}
	if t := f.Type; t.Kind == column.Text || t.Kind == column.Binary {
		size := max(t.Chars, t.Bytes)
		f.Long = size > column.MaxKeyBytes || size == 0 && f.Origin == ""
	}
}

// sentAs reports whether a server sends a column of one kind as the other.
func sentAs(declared, sent column.Kind) bool {
	switch declared {
	case column.Enum, column.Set:
		return sent == column.Text
	case column.JSON: // MariaDB's is text, with a binary collation
		return sent == column.JSON || sent == column.Text || sent == column.Binary
	case column.Vector: // MariaDB sends its own as VARBINARY
		return sent == column.Vector || sent == column.Binary
	default:
		return sent == declared
	}
}

// roundTrip matches the character sets whose text is the same after a trip through Unicode. Others
// have bytes that arrive as ?, or two codes for one character.
var roundTrip = regexp.MustCompile(`^(|utf.*|ucs2|latin1|ascii|binary)$`)

func unordered(f *db.Field) bool {
	switch t := f.Type; {
	case t.Kind == column.Enum:
		// The catalog shows an emoji as ?, and '' is also what an invalid value reads as.
		return slices.ContainsFunc(t.Members, func(m string) bool { return m == "" || strings.Contains(m, "?") })
	case f.Unordered, !roundTrip.MatchString(t.Charset):
		return true
	case t.Kind == column.Float:
		return t.Precision > 0 || f.Origin == ""
	default:
		kinds := []column.Kind{column.Set, column.Bit, column.JSON, column.Geometry, column.Vector}
		return slices.Contains(kinds, t.Kind)
	}
}

func (*dialect) Compare(f *db.Field, ref, operator string, v record.Value) (string, bool) {
	value := "?"
	switch kind := f.Type.Kind; {
	case kind == column.Enum:
		return ref + " IN (" + positions(f.Type.Members, operator, string(v.Data)) + ")", false
	case kind == column.Decimal:
		value = fmt.Sprintf("CAST(? AS DECIMAL(%d, %d))", column.MaxPrecision, f.Type.Scale)
	case kind == column.Time: // MySQL reads a bare parameter here as a time of day, and 99:00:00 as 0
		value = "CAST(CONCAT(?) AS TIME(6))"
	case v.Kind == record.Time && strings.Contains(string(v.Data), "-00"):
		ref = "CAST(" + ref + " AS CHAR)" // a strict server takes no zero date as a parameter
	}
	return ref + " " + operator + " " + value, true
}

// positions lists the members of an ENUM that equal or follow one. An ENUM sorts by position,
// from 1, and only a list of positions lets the server use its index.
func positions(members []string, operator, member string) string {
	at := slices.Index(members, member) + 1
	if operator == "=" {
		return strconv.Itoa(at)
	}
	var list []string
	for at++; at <= len(members); at++ {
		list = append(list, strconv.Itoa(at))
	}
	if list == nil {
		return "NULL"
	}
	return strings.Join(list, ", ")
}
