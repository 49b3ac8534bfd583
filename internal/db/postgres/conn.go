package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/db"
)

// conn is a connection for database/sql. That of pgx names its statements, which a pooler forbids, and
// turns values into Go's types, which respells them.
type conn struct {
	// The connector's settings are a query that goes first in each transaction, also in that of a lone statement.
	// Its timeout, unless that is 0, is how long the server may take over a statement.
	connector
	pg   *pgconn.PgConn
	used time.Time
}

// pingAfter is how long a connection lies in its pool before it is checked.
const pingAfter = time.Second

var (
	errRolledBack = errors.New("the transaction had failed, and was rolled back")
	errNoResult   = errors.New("the server gave no result")
	errNUL        = &db.Error{Kind: db.Refused, Message: "PostgreSQL's text cannot hold a NUL character"}
)

func (c *conn) Close() error {
	_ = c.pg.Conn().SetDeadline(time.Now().Add(time.Second))
	_ = c.pg.Close(context.Background()) // the server may be gone
	return nil
}

func (c *conn) IsValid() bool { return !c.pg.IsClosed() && !c.pg.IsBusy() && c.outside() }

func (c *conn) outside() bool { return c.pg.TxStatus() == 'I' }

func (c *conn) ResetSession(ctx context.Context) error {
	if time.Since(c.used) > pingAfter && c.Ping(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) Ping(ctx context.Context) error {
	c.start()
	return c.failure(ctx, c.pg.Ping(ctx))
}

// start comes before each exchange with the server.
func (c *conn) start() {
	c.used = time.Now()
	var deadline time.Time
	if c.timeout > 0 {
		deadline = c.used.Add(c.timeout)
	}
	_ = c.pg.Conn().SetDeadline(deadline) // the exchange fails too
}

// failure marks an error that is the link's, whatever the driver calls it.
func (c *conn) failure(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case code(err) == lockNotAvailable:
		c.dialect.blocked.Store(true)
	case code(err) == "" && c.pg.IsClosed():
		return &db.Error{Kind: db.Transient, Message: "lost the connection: " + err.Error()}
	}
	return err
}

// run runs statements that have no arguments, and returns the tag of each. They go in one message, so a
// process that freezes while it sends them is still idle to the server.
func (c *conn) run(ctx context.Context, statements string) (tags []pgconn.CommandTag, err error) {
	if strings.IndexByte(statements, 0) >= 0 {
		return nil, errNUL
	}
	c.start()
	results := c.pg.Exec(ctx, statements)
	for results.NextResult() {
		tag, _ := results.ResultReader().Close() // the results have its error too
		tags = append(tags, tag)
	}
	return tags, c.failure(ctx, results.Close())
}

func (c *conn) begin(ctx context.Context, how string) error {
	_, err := c.run(ctx, "BEGIN "+how+";"+c.settings)
	return err
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		r, err := c.query(ctx, query, args)
		if err != nil {
			return nil, err
		}
		err = r.Close()
		return driver.RowsAffected(r.tag.RowsAffected()), err
	}
	text := query
	if c.outside() {
		text = c.settings + ";" + query
	}
	tags, err := c.run(ctx, text)
	if err != nil || len(tags) == 0 {
		return driver.ResultNoRows, err
	}
	last := tags[len(tags)-1]
	if query == "COMMIT" && last.String() != "COMMIT" {
		return nil, errRolledBack
	}
	return driver.RowsAffected(last.RowsAffected()), nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query, args)
}

func (c *conn) query(ctx context.Context, query string, args []driver.NamedValue) (*rows, error) {
	if strings.IndexByte(query, 0) >= 0 {
		return nil, errNUL
	}
	var batch pgconn.Batch
	outside := c.outside()
	if outside {
		batch.ExecParams(c.settings, nil, nil, nil, nil)
	}
	values, types, formats := parameters(args)
	batch.ExecParams(query, values, types, formats, nil)
	c.start()
	results := c.pg.ExecBatch(ctx, &batch)
	if outside && results.NextResult() {
		_, _ = results.ResultReader().Close() // the results have its error too
	}
	if !results.NextResult() {
		return nil, c.failure(ctx, cmp.Or(results.Close(), errNoResult))
	}
	return newRows(ctx, c, results), nil
}

// CheckNamedValue keeps an instant apart from other bytes.
func (*conn) CheckNamedValue(v *driver.NamedValue) error {
	if _, is := v.Value.(db.Instant); is {
		return nil
	}
	return driver.ErrSkip
}

func (c *conn) Prepare(query string) (driver.Stmt, error) { return statement{c, query}, nil }

func (c *conn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return c.Prepare(query)
}

func (*conn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

// BeginTx serves DB.ReadOnly alone.
func (c *conn) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	return readingTx{c}, c.begin(ctx, "READ ONLY")
}

type readingTx struct{ *conn }

func (t readingTx) Commit() error { return t.Rollback() }

func (t readingTx) Rollback() error {
	_, err := t.run(context.Background(), "ROLLBACK")
	return err
}

// statement is sent anew each time.
type statement struct {
	conn *conn
	text string
}

func (statement) Close() error                               { return nil }
func (statement) NumInput() int                              { return -1 }
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}
