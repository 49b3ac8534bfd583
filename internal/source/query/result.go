package query

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// The most that MySQL's types hold.
const (
	maxPrecision = 65
	maxScale     = 30
	maxFraction  = 6
)

// field is one column of a result.
type field struct {
	column.Column
	origin  string          // the table's column that it is; empty for an expression
	table   *db.Description // that table
	textual bool            // its numbers go back to the database as text, so that no digit is lost
	untyped bool            // SQLite declares no type for it
	listed  bool            // it is an ENUM or a SET, whose members may be unknown
	cast    bool            // it is a computed BIT, which a server sends as bits or as digits unless asked for a number
	instant bool            // the server gives it in the session's time zone, and records have it in UTC
	renamed bool            // it has no name of its own, and a server may make up another each time
}

// result is what a statement gives.
type result struct {
	*statement
	db        *db.DB
	zone      timeZone
	fields    []field
	table     db.Description   // of a plain statement
	described []db.Description // for each of tables
}

// describe finds a statement's columns without running it.
func describe(ctx context.Context, s *session, st *statement, args []driver.Value) (*result, error) {
	server, err := s.db.Server(ctx)
	if err != nil {
		return nil, err
	}
	r := &result{statement: st, db: s.db}
	if st.sqlite {
		return r, r.askSQLite(ctx, s, server)
	}
	if err := r.askServer(ctx, s, server, args); err != nil {
		return nil, err
	}
	if err := r.markInstants(ctx); err != nil {
		return nil, err
	}
	err = s.holdOffset(ctx, r.fields)
	r.zone = s.zone
	return r, err
}

func (r *result) repeated(name string) error {
	return job.Usagef("%s gives two columns named %s; list the columns, and rename one with AS", r.flag, name)
}

// serverRows is what the MySQL driver tells of a result.
type serverRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeNullable
}

func (r *result) askServer(ctx context.Context, s *session, server db.Server, args []driver.Value) error {
	// Prepared bare first, so that an error quotes only the user's own text.
	err := s.use(ctx, func(conn driver.Conn) error {
		_, err := s.prepare(ctx, conn, r.text)
		return err
	})
	if err != nil {
		return err
	}
	err = s.query(ctx, command{"SELECT * FROM " + r.wrapped() + " LIMIT 0", args}, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			f := field{Column: column.Column{Name: name, Type: widest(rows.(serverRows), i, server)}}
			f.Nullable, _ = rows.(serverRows).ColumnTypeNullable(i)
			f.textual, f.renamed = f.Type.Kind == column.Decimal, !bareName.MatchString(name) || strings.HasPrefix(name, "Name_exp_")
			f.listed = containsFold([]string{"ENUM", "SET"}, rows.(serverRows).ColumnTypeDatabaseTypeName(i))
			r.fields = append(r.fields, f)
		}
		return nil
	})
	if db.Number(err) == 1060 { // Duplicate column name 'id'
		_, name, _ := strings.Cut(db.Message(err), "'")
		return r.repeated(strings.TrimSuffix(name, "'"))
	}
	return err
}

// widest returns a type that holds every value of a column. The driver tells no lengths.
func widest(rows serverRows, i int, server db.Server) column.Type {
	name, unsigned := strings.CutPrefix(rows.ColumnTypeDatabaseTypeName(i), "UNSIGNED ")
	precision, scale, _ := rows.ColumnTypePrecisionScale(i)
	if name == "DECIMAL" {
		return column.Type{Kind: column.Decimal, Precision: int(min(max(precision, scale, 1), maxPrecision)), Scale: int(min(scale, maxScale))}
	}
	t := server.ParseType(name)
	switch t.Kind {
	case column.Integer, column.Bit:
		t.Bits, t.Unsigned = 64, unsigned
	case column.DateTime, column.Timestamp, column.Time:
		t.Scale = int(min(scale, maxFraction))
	case column.Text, column.Binary:
		t.Bytes = 0
	case column.Unknown: // such as ENUM, whose members the driver does not tell, or NULL
		t = column.Type{Kind: column.Text}
	default:
	}
	return t
}

func (r *result) askSQLite(ctx context.Context, s *session, server db.Server) error {
	return s.use(ctx, func(conn driver.Conn) error {
		columns, err := conn.(interface {
			ColumnInfo(string) ([]sqlite.ColumnInfo, error)
		}).ColumnInfo(r.text)
		var names []string
		for _, c := range columns {
			if containsFold(names, c.Name) {
				return r.repeated(c.Name)
			}
			names = append(names, c.Name)
			// SQLite holds any integer and any fraction of a second, whatever was declared.
			t := server.ParseType(c.DeclType)
			switch t.Kind {
			case column.Integer:
				t.Bits, t.Unsigned = 64, t.Unsigned && t.Bits == 64
			case column.DateTime, column.Timestamp, column.Time:
				if !strings.Contains(c.DeclType, "(") {
					t.Scale = maxFraction
				}
			default:
			}
			r.fields = append(r.fields, field{
				Column:  column.Column{Name: c.Name, Type: t, Nullable: true},
				textual: strings.Contains(strings.ToUpper(c.DeclType), db.TextSuffix),
				untyped: c.DeclType == "",
			})
		}
		return err
	})
}

// askCatalog gives each field that is a table's column that column's exact type.
func (r *result) askCatalog(ctx context.Context) error {
	tables := make([]db.Description, len(r.tables))
	for i, ref := range r.tables {
		var err error
		if tables[i], err = r.db.Describe(ctx, ref.name); err != nil {
			return err
		}
	}
	if r.described = tables; r.plain {
		r.table = tables[0]
	}
	for i := range r.fields {
		f := &r.fields[i]
		from := r.origin(f.Name)
		var found []column.Column
		var table *db.Description
		for j, ref := range r.tables {
			at := slices.IndexFunc(tables[j].Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, from.column) })
			if at >= 0 && (from.table == "" || strings.EqualFold(from.table, ref.alias)) {
				found, table = append(found, tables[j].Columns[at]), &tables[j]
			}
		}
		switch {
		case len(found) == 1 && found[0].Type.Kind == column.Unknown:
			return job.Usagef("%s gives the column %s, whose type %s Towline does not know; "+
				"cast it to CHAR, or leave it out", r.flag, f.Name, found[0].Type.Declared)
		case len(found) != 1, !r.sqlite && !sentAs(found[0].Type.Kind, f.Type.Kind):
			f.Nullable = true // a server may call an expression NOT NULL and still give NULL
		case r.sqlite:
			f.table, f.origin, f.Nullable = table, found[0].Name, found[0].Nullable || !r.plain
		default:
			f.table, f.origin, f.Type, f.Nullable = table, found[0].Name, found[0].Type, f.Nullable || found[0].Nullable
			f.ZeroFill = found[0].ZeroFill
		}
		if f.Type.Kind == column.Bit && !r.sqlite && (f.origin == "" || table.View) {
			if len(r.order) > 0 { // the cast needs the statement wrapped, where MariaDB drops its order
				return job.Usagef("%s computes the BIT column %s, which servers send in two ways; select it + 0", r.flag, f.Name)
			}
			f.cast, f.Type = true, column.Type{Kind: column.Integer, Bits: 64, Unsigned: true}
		}
	}
	return nil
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

func (r *result) position(name string) int {
	return slices.IndexFunc(r.fields, func(f field) bool { return strings.EqualFold(f.Name, name) })
}

// ref returns a field as SQL that stands outside the wrapped statement.
func (r *result) ref(f field) string { return "q." + db.Quote(f.Name) }

// selecting returns the start of a query for some fields of the wrapped statement.
func (r *result) selecting(fields []field, args []driver.Value) command {
	list := make([]string, len(fields))
	for i, f := range fields {
		switch list[i] = r.ref(f); {
		case r.sqlite: // the plus keeps the driver from reading text as a time, and so respelling it
			list[i] = "+" + list[i] + " AS " + db.Quote(f.Name)
		case f.cast:
			list[i] = "CAST(" + list[i] + " AS UNSIGNED) AS " + db.Quote(f.Name)
		}
	}
	return command{fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), r.wrapped()), args}
}

// whole returns the query for all rows, in the statement's own order.
func (r *result) whole(args []driver.Value) command {
	// SQLite, unlike MariaDB, keeps the order of a wrapped statement.
	if r.sqlite || slices.ContainsFunc(r.fields, func(f field) bool { return f.cast }) {
		return r.selecting(r.fields, args)
	}
	return command{r.text, args}
}

func namesOf(fields []field) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}
