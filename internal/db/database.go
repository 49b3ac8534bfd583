// Package db connects to MySQL, MariaDB and SQLite, describes their tables and says what
// their errors mean. It knows nothing of rows or of the ledger, and may import job, column and trust.
package db

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/towline/towline/internal/job"
)

// Options says which database to use.
type Options struct {
	URL          string // mysql://user:password@host:3306/db?tls=…&socket=…, or an SQLite path
	PasswordFile string // holds the password, in place of the URL
	// ReadOnly refuses writes, never creates an SQLite file, and leaves sql_mode as the server
	// has it, so that a user's query means what it means in their own client.
	ReadOnly bool
}

// DB is a database. On a server, its sessions speak utf8mb4, and dates move as text. Unless it is read-only, they
// have a strict sql_mode, whatever the server's. The sessions that run users' queries and write users' rows, those
// of a read-only DB and of Begin, are in the server's time zone (see Offset). The others are in UTC.
type DB struct {
	*sql.DB
	writing *sql.DB // the sessions of Begin
	label   string
	path    string // of an SQLite file; empty for a server
	server  atomic.Pointer[Server]

	writersMade atomic.Uint64 // how many connections writing has opened
	wasWritable atomic.Bool   // some server that answered was not read-only
}

// Open checks the options and returns their database. It does not connect, since the server may
// start later.
func Open(o Options) (*DB, error) {
	scheme, rest, found := strings.Cut(o.URL, "://")
	switch scheme = strings.ToLower(scheme); {
	case found && (scheme == "mysql" || scheme == "mariadb"):
		return openServer(rest, o)
	case found && scheme == "sqlite":
		return openSQLite(rest, o)
	case found, o.URL == "", connectionString.MatchString(o.URL):
		return nil, job.Usagef("a database is %s, or the path of an SQLite file", urlForm)
	case dataFile.MatchString(o.URL):
		return nil, job.Usagef("a name that ends in %s is no database: write %s, "+
			"or the path of an SQLite file such as out.db",
			dataFile.FindString(o.URL), urlForm)
	}
	return openSQLite(o.URL, o)
}

// Close closes every connection.
func (db *DB) Close() error { return errors.Join(db.DB.Close(), db.writing.Close()) }

// Label names the database for people: host/db, or the path. It holds no secret.
func (db *DB) Label() string { return db.label }

// IsSQLite reports whether the database is an SQLite file, without connecting.
func (db *DB) IsSQLite() bool { return db.path != "" }

// Querier is what DB and Tx have in common.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Each runs a query, and calls scan at each of its rows.
func Each(ctx context.Context, q Querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// EachRow runs a query, and for each of its rows scans into dest and calls f.
func EachRow(ctx context.Context, q Querier, query string, args, dest []any, f func() error) error {
	return Each(ctx, q, query, args, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		return f()
	})
}

// EachNamed runs a query whose columns are not known beforehand, and calls f with each row.
func EachNamed(ctx context.Context, q Querier, query string, f func(names []string, values []sql.NullString) error) error {
	return Each(ctx, q, query, nil, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values, dest := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			dest[i] = &values[i]
		}
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		return f(names, values)
	})
}
