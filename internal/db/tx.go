package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync"
	"time"

	"modernc.org/sqlite"
)

const (
	// pingAfter is how long a transaction is silent before it shows the server that it is alive.
	pingAfter = evictAfter / 5
	// cleanupTimeout bounds a rollback, after which the connection is dropped instead.
	cleanupTimeout = 5 * time.Second
)

// Tx is a writing transaction, for one goroutine. A server frees its locks within seconds if this
// process freezes. It must end in Commit or Rollback, also after its context has ended.
type Tx struct {
	db         *DB
	ctx        context.Context //nolint:containedctx // as in sql.Tx, Commit runs under Begin's context
	conn       *sql.Conn
	numbered   *numberedConn // nil in SQLite
	statements map[string]driver.Stmt
	failed     error // of Offset

	mu    sync.Mutex // held during each call, to keep pings out
	used  time.Time
	rows  *sql.Rows // the last result, which may still be open
	cut   bool      // a context ended during a call, which the server may still be running
	stale bool      // the server is no longer the primary, and the address may lead to another by now
	ended bool
	ping  *time.Timer
}

// Begin starts a writing transaction. In SQLite it takes the write lock at once.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	if _, err := db.Server(ctx); err != nil {
		return nil, err
	}
	conn, err := db.writing.Conn(ctx)
	if err != nil {
		return nil, err
	}
	tx := &Tx{db: db, ctx: ctx, conn: conn, statements: map[string]driver.Stmt{}}
	if db.IsSQLite() {
		_, err = tx.ExecContext(ctx, "BEGIN IMMEDIATE")
	} else {
		err = conn.Raw(func(conn any) error { tx.numbered = conn.(*numberedConn); return nil })
		tx.mu.Lock()
		tx.ping = time.AfterFunc(pingAfter, tx.keepAlive)
		tx.mu.Unlock()
		if err == nil {
			err = tx.restoreZone()
		}
	}
	if err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// DB returns the transaction's database.
func (tx *Tx) DB() *DB { return tx.db }

// RoundTrip returns about how long the server takes to answer the least statement.
func (tx *Tx) RoundTrip() time.Duration { return tx.numbered.roundTrip }

func (tx *Tx) keepAlive() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return
	}
	if tx.rows != nil {
		if _, closed := tx.rows.Columns(); closed != nil {
			tx.rows = nil
		}
	}
	if tx.rows == nil && time.Since(tx.used) >= pingAfter {
		_ = tx.conn.PingContext(tx.ctx) // the next statement reports a lost connection
	}
	tx.ping.Reset(pingAfter)
}

// call runs f, and keeps pings out meanwhile.
func (tx *Tx) call(ctx context.Context, f func() error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	live := ctx.Err() == nil
	err := cmp.Or(tx.failed, f())
	tx.used, tx.cut, tx.stale = time.Now(), tx.cut || live && ctx.Err() != nil, tx.stale || leavesPrimary(err)
	return err
}

// ExecContext runs a statement.
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = tx.call(ctx, func() error {
		result, err = tx.conn.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// QueryContext runs a query. Read and close its rows without delay.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	err = tx.call(ctx, func() error {
		rows, err = tx.conn.QueryContext(ctx, query, args...) //nolint:rowserrcheck,sqlclosecheck // the caller's
		tx.rows = rows
		return err
	})
	return rows, err
}

// QueryRowContext runs a query for one row. Scan it at once.
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) (row *sql.Row) {
	_ = tx.call(ctx, func() error {
		row = tx.conn.QueryRowContext(ctx, query, args...)
		return row.Err()
	})
	return row
}

// raw is call with the driver's connection.
func (tx *Tx) raw(ctx context.Context, f func(conn any) error) error {
	return tx.call(ctx, func() error { return tx.conn.Raw(f) })
}

// Run is ExecContext for hot paths, and returns the number of rows affected. A statement with
// arguments is prepared once for the transaction. In SQLite, one that fails may have changed rows.
func (tx *Tx) Run(ctx context.Context, query string, args []driver.NamedValue) (affected int64, err error) {
	err = tx.raw(ctx, func(conn any) error {
		var result driver.Result
		stmt, err := tx.prepared(ctx, conn, query, args)
		if stmt != nil {
			result, err = stmt.(driver.StmtExecContext).ExecContext(tx.short(ctx), args)
		} else if err == nil {
			result, err = conn.(driver.ExecerContext).ExecContext(ctx, query, nil)
		}
		if err == nil {
			affected, err = result.RowsAffected()
		}
		if file, ok := conn.(sqlite.DBStatus); ok && err == nil {
			err = checkDeferred(file)
		}
		return err
	})
	return affected, err
}

// checkDeferred finds at once what a deferred foreign key would refuse only at COMMIT.
func checkDeferred(file sqlite.DBStatus) error {
	broken, _, err := file.Status(sqlite.DBStatusDeferredFKs, false)
	if err == nil && broken > 0 {
		err = &RowError{Reason: "FOREIGN KEY constraint failed"}
	}
	return err
}

// Read is QueryContext for hot paths. It hands each row to f as the driver has it, valid only
// during the call; f must not use the transaction. Arguments are as in Run.
func (tx *Tx) Read(ctx context.Context, query string, args []driver.NamedValue, f func([]driver.Value)) error {
	return tx.raw(ctx, func(conn any) error {
		var rows driver.Rows
		stmt, err := tx.prepared(ctx, conn, query, args)
		if stmt != nil {
			rows, err = stmt.(driver.StmtQueryContext).QueryContext(tx.short(ctx), args)
		} else if err == nil {
			rows, err = conn.(driver.QueryerContext).QueryContext(ctx, query, nil)
		}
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

// maxPrepared bounds the statements that a transaction keeps. Rows of many shapes make many.
const maxPrepared = 64

// prepared returns the statement for a query with arguments, and nil for one without.
func (tx *Tx) prepared(ctx context.Context, conn any, query string, args []driver.NamedValue) (driver.Stmt, error) {
	if err := ctx.Err(); err != nil || len(args) == 0 {
		return nil, err
	}
	if stmt, ok := tx.statements[query]; ok {
		return stmt, nil
	}
	if len(tx.statements) == maxPrepared {
		tx.closeStatements()
	}
	stmt, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	tx.statements[query] = stmt
	return stmt, nil
}

func (tx *Tx) closeStatements() {
	for _, stmt := range tx.statements {
		_ = stmt.Close() // it repeats the statement's last error
	}
	clear(tx.statements)
}

// short returns the context for a prepared statement. In SQLite those never wait, and watching
// a context would cost more than they do.
func (tx *Tx) short(ctx context.Context) context.Context {
	if tx.db.IsSQLite() {
		return context.Background()
	}
	return ctx
}

// Commit commits. After an error with the outcome Redo, it may have happened or not.
func (tx *Tx) Commit() error { return tx.end(tx.ctx, "COMMIT") }

// Rollback undoes the transaction and frees its locks. After Commit it changes nothing.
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
	if tx.rows != nil {
		_ = tx.rows.Close()
	}
	_ = tx.conn.Raw(func(any) error { tx.closeStatements(); return nil })
	if _, err := tx.conn.ExecContext(ctx, statement); err != nil || tx.stale {
		// After an error the transaction may still be open, so the connection must not return to the pool.
		_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn })
		if tx.cut && tx.numbered != nil {
			// A server does not notice a closed connection until its statement is over.
			_, _ = tx.db.ExecContext(ctx, "KILL "+tx.numbered.id)
		}
		return err
	}
	return tx.conn.Close()
}
