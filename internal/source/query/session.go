package query

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

const (
	// maxPrepared bounds a connection's statements. Paging needs a few, and more for an ENUM key.
	maxPrepared = 16
	// wholeText makes ORDER BY see all of a key of maxKeyBytes, as comparisons do, and keeps
	// GROUP_CONCAT from cutting what a record can hold. MySQL lets few accounts list more warnings.
	// A sort buffer must hold 15 keys, so it grows with them: this one takes 32 TEXT columns.
	wholeText = "SET max_sort_length = 16384, " +
		"sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 8 * 1024 * 1024) AS UNSIGNED), " +
		"group_concat_max_len = 1024 * 1024 * 128 /*M! , max_error_count = 65535 */"
	// remindEvery spaces the warnings of one wait for the database.
	remindEvery = 30 * time.Second
)

// retry is db.Retry that tells the context's logger when it has to wait, and when that ends.
func retry(ctx context.Context, f func() error) error {
	var warned time.Time
	err := db.Retry(ctx, nil, func() error {
		err := f()
		if db.IsReadOnly(err) { // a writer would wait for that to end; here it never does
			return job.Usagef("the query would write, and its connection only reads: %s", db.Message(err))
		}
		err = db.Explain(err)
		if err != nil && ctx.Err() == nil && db.Classify(err) == db.Redo && time.Since(warned) > remindEvery {
			warned = time.Now()
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the query's database failed, and is being tried again")
		}
		return err
	})
	if err == nil && !warned.IsZero() {
		zerolog.Ctx(ctx).Info().Msg("the query's database answers again")
	}
	return err
}

// session is one connection, made when it is needed. It talks to the driver itself, since
// database/sql would lock and convert for each cell. Statements are always prepared: only then
// does a server send every bit of a FLOAT.
type session struct {
	db       *db.DB
	zone     timeZone
	conn     *sql.Conn
	prepared map[string]driver.Stmt
	warned   bool
}

// use runs f on the connection. Any error ends the connection, which may be in mid-result.
func (s *session) use(ctx context.Context, f func(driver.Conn) error) (err error) {
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.conn == nil {
		if s.conn, err = s.db.Conn(ctx); err != nil {
			return err
		}
		s.prepared = map[string]driver.Stmt{}
		if !s.db.IsSQLite() {
			if _, err := s.conn.ExecContext(ctx, s.settings()); err != nil {
				return err
			}
		}
	}
	return s.conn.Raw(func(conn any) error { return f(conn.(driver.Conn)) })
}

func (s *session) settings() string {
	if s.zone.Server {
		return wholeText
	}
	return wholeText + ", " + s.zone.Offset.Assignment()
}

func (s *session) prepare(ctx context.Context, conn driver.Conn, text string) (driver.Stmt, error) {
	if stmt := s.prepared[text]; stmt != nil {
		return stmt, nil
	}
	if len(s.prepared) == maxPrepared {
		s.forget()
	}
	stmt, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, text)
	if err == nil {
		s.prepared[text] = stmt
	}
	return stmt, err
}

// query runs a statement and hands its result to read.
func (s *session) query(ctx context.Context, q command, read func(driver.Rows) error) error {
	return s.use(ctx, func(conn driver.Conn) error {
		stmt, err := s.prepare(ctx, conn, q.text)
		if err != nil {
			return err
		}
		args := make([]driver.NamedValue, len(q.args))
		for i, arg := range q.args {
			if utc, ok := arg.(instant); ok {
				arg = string(s.zone.Offset.AppendLocal(nil, utc))
			}
			args[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		}
		rows, err := stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
		if err != nil {
			return err
		}
		if err = read(rows); err != nil && !s.db.IsSQLite() {
			return err // closing the rows would first read all that are left
		}
		return errors.Join(err, rows.Close())
	})
}

// each runs a statement whose columns are these fields, and calls f with each record, in the Rows
// format. It holds only during the call, and the result is right only if each succeeds.
func (s *session) each(ctx context.Context, q command, fields []field, f func(row []byte) error) error {
	err := s.query(ctx, q, func(rows driver.Rows) error {
		e, err := newEncoder(rows, fields, s.db.IsSQLite(), s.zone.Offset)
		if err != nil {
			return err
		}
		cells := make([]driver.Value, len(fields))
		for {
			if err := rows.Next(cells); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			row, err := e.encode(cells)
			if err != nil {
				return err
			}
			if err := f(row); err != nil {
				return err
			}
		}
	})
	if err != nil || s.db.IsSQLite() {
		return err
	}
	return s.checkWarnings(ctx, q.text)
}

func (s *session) forget() {
	for _, stmt := range s.prepared {
		_ = stmt.Close() // it fails only with the connection, which frees it too
	}
	clear(s.prepared)
}

// close ends the connection. The session makes another if it is used again.
func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Raw(func(any) error { s.forget(); return driver.ErrBadConn })
		s.conn = nil
	}
}

// command is SQL with its parameters.
type command struct {
	text string
	args []driver.Value
}

// add appends SQL, and leaves any copy of the command as it is.
func (c *command) add(text string, args ...driver.Value) {
	c.text += text
	c.args = append(c.args[:len(c.args):len(c.args)], args...)
}
