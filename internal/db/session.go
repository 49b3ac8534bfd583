package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"iter"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// Session is one connection for users' queries, made when it is needed. Any error ends the connection, which may be
// in mid-result. It talks to the driver itself, since database/sql would lock and convert for each cell.
type Session struct {
	DB   *DB
	Zone Zone

	conn     *sql.Conn
	prepared prepared
}

// Use runs f on the connection.
func (s *Session) Use(ctx context.Context, f func(Querier) error) (err error) {
	if s.conn == nil {
		if s.conn, err = s.DB.pool.Conn(ctx); err != nil {
			return s.DB.Translate(err)
		}
		s.prepared = prepared{}
		err = s.DB.StartSession(ctx, runner{s.DB, s.conn}, s.Zone)
	}
	if err == nil {
		err = f(runner{s.DB, s.conn})
	}
	if err != nil {
		s.Close()
	}
	return s.DB.Translate(err)
}

// Raw runs f on the driver's connection.
func (s *Session) Raw(ctx context.Context, f func(driver.Conn) error) error {
	return s.Use(ctx, func(Querier) error {
		return s.conn.Raw(func(conn any) error { return f(conn.(driver.Conn)) })
	})
}

// Prepare has the database check a query.
func (s *Session) Prepare(ctx context.Context, query string) error {
	return s.Raw(ctx, func(conn driver.Conn) error {
		_, err := s.prepared.get(ctx, s.DB, conn, query)
		return err
	})
}

// Query hands a query's result to read. It is always prepared: only then does MySQL send every bit of a FLOAT.
func (s *Session) Query(ctx context.Context, query string, args []driver.Value, read func(driver.Rows) error) error {
	return s.Raw(ctx, func(conn driver.Conn) error {
		stmt, err := s.prepared.get(ctx, s.DB, conn, query)
		if err != nil {
			return err
		}
		_, zoned := s.DB.Dialect.(Zoned)
		named := make([]driver.NamedValue, len(args))
		for i, arg := range args {
			if utc, ok := arg.(Instant); ok && zoned {
				arg = string(s.Zone.Offset.AppendLocal(nil, utc))
			}
			named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		}
		rows, err := stmt.(driver.StmtQueryContext).QueryContext(ctx, named)
		if err != nil {
			return err
		}
		if err = read(rows); err != nil && s.DB.file == "" {
			return err // closing the rows would first read all that the server has left
		}
		return errors.Join(err, rows.Close())
	})
}

// Close ends the connection. The session makes another if it is used again.
func (s *Session) Close() {
	if s.conn != nil {
		_ = s.conn.Raw(func(any) error { s.prepared.close(); return driver.ErrBadConn })
		s.conn = nil
	}
}

// Field is one column of a query's result.
type Field struct {
	column.Column
	Origin string       // the table's column that it is; empty for an expression
	Table  *Description // that table
	// Select is a format for the SQL that reads it exactly. It is empty if its name does.
	Select string
	// Decode, unless it is nil, returns the value of what the driver gave as bytes.
	Decode func(data []byte) record.Value

	Textual   bool // its numbers go back to the database as text, so that no digit is lost
	Dynamic   bool // each of its values has a type of its own, so bytes are never text
	Untyped   bool // it declares no type
	Instant   bool // the server gives it in the session's time zone, and records have it in UTC
	Renamed   bool // it has no name of its own, and a server may make up another each time
	Unordered bool // the database sorts it otherwise than it compares it
	Long      bool // it may hold over column.MaxKeyBytes, and is sorted by its start alone
}

// Origin is the column that a field seems to be, by the text of its query.
type Origin struct {
	Column *column.Column // nil for an expression
	Table  *Description
	Plain  bool // each row of the result is one of that table's
}

// RepeatedError says that a query gives two columns one name.
type RepeatedError struct{ Name string }

func (e *RepeatedError) Error() string { return "two columns are named " + e.Name }

// Expanding is a dialect in which a function in a select list can turn one row into several.
type Expanding interface {
	// Expands reports whether any of some names may be that of such a function.
	Expands(ctx context.Context, names []string) (bool, error)
}

// Untyped is a dialect in which a Field may be Untyped.
type Untyped interface {
	// ObservedTypes runs a query with each list of arguments, and returns for each of its fields the type that
	// holds its values. Where they have none in common, that is the field's own.
	ObservedTypes(ctx context.Context, s *Session, query string, fields []Field, args iter.Seq[[]driver.Value]) (
		[]column.Type, error)
}

// After writes the condition that a row sorts after a key of n parts: a > 1 OR a = 1 AND b > 2.
func After(n int, add func(text string), compare func(part int, operator string)) {
	for i := range n {
		if i > 0 {
			add(" OR ")
		}
		for j := range i {
			compare(j, "=")
			add(" AND ")
		}
		compare(i, ">")
	}
}
