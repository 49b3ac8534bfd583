package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// pingAfter is how long a transaction is silent before it shows the server that it is alive.
	pingAfter = EvictAfter / 5
	// cleanupTimeout bounds a rollback, after which the connection is dropped instead.
	cleanupTimeout = 5 * time.Second
)

// Tx is a writing transaction, for one goroutine. A server frees its locks within seconds if this
// process freezes. It must end in Commit or Rollback, also after its context has ended.
type Tx struct {
	db       *DB
	ctx      context.Context //nolint:containedctx // as in sql.Tx, Commit runs under Begin's context
	conn     *sql.Conn
	driver   driver.Conn
	abort    func(context.Context)
	prepared prepared
	saved    bool // there is a savepoint
	dirty    bool // something may have changed since then

	mu    sync.Mutex // held during each call, to keep pings out
	used  time.Time
	cut   bool // a context ended during a call, which the server may still be running
	stale bool // the server is no longer the primary, and the address may lead to another by now
	ended bool
	ping  *time.Timer
}

// Begin starts a writing transaction.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	if _, err := db.Server(ctx); err != nil {
		return nil, err
	}
	conn, err := db.writing.Conn(ctx)
	if err != nil {
		return nil, db.Translate(err)
	}
	tx := &Tx{db: db, ctx: ctx, conn: conn, prepared: prepared{}}
	if db.file == "" {
		tx.mu.Lock()
		tx.ping = time.AfterFunc(pingAfter, tx.keepAlive)
		tx.mu.Unlock()
	}
	err = tx.Raw(ctx, func(conn driver.Conn) error {
		tx.driver = conn
		return nil
	})
	if err == nil {
		tx.abort, err = db.StartTx(ctx, tx)
	}
	if err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// DB returns the transaction's database.
func (tx *Tx) DB() *DB { return tx.db }

// Context returns the context of Begin.
func (tx *Tx) Context() context.Context { return tx.ctx }

// Conn returns the connection as the dialect's Setup made it, for what that keeps there. Statements go through Raw.
func (tx *Tx) Conn() driver.Conn { return tx.driver }

func (tx *Tx) keepAlive() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return
	}
	if time.Since(tx.used) >= pingAfter {
		_ = tx.conn.PingContext(tx.ctx) // the next statement reports a lost connection
	}
	tx.ping.Reset(pingAfter)
}

// call runs f, and keeps pings out meanwhile.
func (tx *Tx) call(ctx context.Context, writes bool, f func() error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	err := tx.db.Translate(f())
	tx.used = time.Now()
	tx.cut = tx.cut || ctx.Err() != nil
	tx.stale = tx.stale || KindOf(err) == NotPrimary || IsReadOnly(err)
	tx.dirty = tx.dirty || err == nil && writes || err != nil && !tx.db.UndoesStatements
	return err
}

// ExecContext runs a statement.
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = tx.call(ctx, true, func() error {
		result, err = runner{tx.db, tx.conn}.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// QueryRowContext returns the first row of a query.
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) Row {
	return rowOf(ctx, tx, query, args)
}

// Each calls scan at each row of a query.
func (tx *Tx) Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	return tx.call(ctx, false, func() error { return runner{tx.db, tx.conn}.Each(ctx, query, args, scan) })
}

// Raw lets f write through the driver's connection.
func (tx *Tx) Raw(ctx context.Context, f func(driver.Conn) error) error { return tx.raw(ctx, true, f) }

func (tx *Tx) raw(ctx context.Context, writes bool, f func(driver.Conn) error) error {
	return tx.call(ctx, writes, func() error {
		return tx.conn.Raw(func(conn any) error { return f(conn.(driver.Conn)) })
	})
}

// Run is ExecContext for hot paths, and returns the number of rows affected. A statement with
// arguments is prepared once for the transaction.
func (tx *Tx) Run(ctx context.Context, query string, args []driver.NamedValue) (affected int64, err error) {
	err = tx.Raw(ctx, func(conn driver.Conn) error {
		result, err := tx.exec(ctx, conn, query, args)
		if err == nil {
			affected, err = result.RowsAffected()
		}
		return err
	})
	return affected, err
}

func (tx *Tx) exec(ctx context.Context, c driver.Conn, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		return c.(driver.ExecerContext).ExecContext(ctx, query, nil)
	}
	stmt, err := tx.prepared.get(ctx, tx.db, c, query)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtExecContext).ExecContext(tx.short(ctx), args)
}

// Read is Each for hot paths. It hands each row to f as the driver has it, valid only during the call.
func (tx *Tx) Read(ctx context.Context, query string, args []driver.NamedValue, f func([]driver.Value)) error {
	return tx.raw(ctx, false, func(conn driver.Conn) error {
		rows, err := tx.query(ctx, conn, query, args)
		if err != nil {
			return err
		}
		values := make([]driver.Value, len(rows.Columns()))
		for err = rows.Next(values); err == nil; err = rows.Next(values) {
			f(values)
		}
		if closed := rows.Close(); errors.Is(err, io.EOF) {
			return closed
		}
		return err
	})
}

func (tx *Tx) query(ctx context.Context, c driver.Conn, query string, args []driver.NamedValue) (driver.Rows, error) {
	if len(args) == 0 {
		return c.(driver.QueryerContext).QueryContext(ctx, query, nil)
	}
	stmt, err := tx.prepared.get(ctx, tx.db, c, query)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtQueryContext).QueryContext(tx.short(ctx), args)
}

// short returns the context for a prepared statement. In a file those never wait, and watching
// a context would cost more than they do.
func (tx *Tx) short(ctx context.Context) context.Context {
	if tx.db.file != "" {
		return context.Background()
	}
	return ctx
}

// Commit commits. After an error with the outcome Redo, it may have happened or not.
func (tx *Tx) Commit() error { return tx.end(tx.ctx, "COMMIT") }

// Rollback undoes the transaction and frees its locks. After Commit it changes nothing.
// If it fails, it drops the connection, which ends the transaction too.
func (tx *Tx) Rollback() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(tx.ctx), cleanupTimeout)
	defer cancel()
	return tx.end(ctx, "ROLLBACK")
}

func (tx *Tx) end(ctx context.Context, statement string) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return sql.ErrTxDone
	}
	tx.ended = true
	if tx.ping != nil {
		tx.ping.Stop()
	}
	_ = tx.conn.Raw(func(any) error { tx.prepared.close(); return nil })
	_, err := tx.conn.ExecContext(ctx, statement)
	if err == nil && !tx.stale {
		return tx.conn.Close()
	}
	// After an error the transaction may still be open, so the connection must not return to the pool.
	_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn })
	if tx.cut && tx.abort != nil {
		tx.abort(ctx)
	}
	return tx.db.Translate(err)
}
