// Package db is a database of any kind: its connections and transactions, its tables' descriptions, and what its
// errors call for. All that differs between kinds is behind Dialect, which each folder below implements.
// It knows nothing of the ledger, and may import column, job, record and row.
package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
)

// Options says which database to use.
type Options struct {
	URL          string // or the path of a file
	PasswordFile string // holds the password, in place of the URL
	// ReadOnly refuses writes and never creates a file. It leaves a server's settings as they are, so that a
	// user's query means what it means in their own client.
	ReadOnly bool
	// WholeServer ignores the database that the URL names, if it names one.
	WholeServer bool
}

// Config is what a dialect builds a DB from.
type Config struct {
	Dialect
	Syntax
	Label string // host/db, or the path; it holds no secret
	File  string // the absolute path of a database that lives in this process; empty for a server
	// Pool serves all but Begin, which takes its connections from Writing.
	Pool, Writing *sql.DB
}

// DB is a database. Its statements take ? for each argument, and its errors are Errors where it knows their meaning.
//
// On a server, the sessions that run users' queries and write users' rows, those of a read-only DB and of Begin,
// are in the server's time zone (see Offset). The others are in UTC.
type DB struct {
	Dialect
	Syntax
	runner
	label, file   string
	pool, writing *sql.DB
	server        atomic.Pointer[Server]
}

// New returns a database. It does not connect, since the server may start later.
func New(c Config) *DB {
	db := &DB{Dialect: c.Dialect, Syntax: c.Syntax, label: c.Label, file: c.File, pool: c.Pool, writing: c.Writing}
	db.runner = runner{db: db, conn: c.Pool}
	return db
}

// Close closes every connection.
func (db *DB) Close() error { return errors.Join(db.pool.Close(), db.writing.Close()) }

// InUse counts the connections that are at work, or held by a session.
func (db *DB) InUse() int { return db.pool.Stats().InUse + db.writing.Stats().InUse }

// Label names the database for people: host/db, or the path.
func (db *DB) Label() string { return db.label }

// File returns the absolute path of a database that is a file, and "" for a server.
func (db *DB) File() string { return db.file }

// PingContext reports whether the database can be reached.
func (db *DB) PingContext(ctx context.Context) error { return db.Translate(db.pool.PingContext(ctx)) }

// Server is what a database says of itself.
type Server struct {
	Schema        string // of the tables whose names have none
	Identity      string // the same for any route to this database: that of its server, a slash and Schema, or a path
	MaxStatement  int    // the most bytes in one statement
	ReadCommitted bool   // each statement of a transaction sees what others have committed before it
	OneWriter     bool   // a transaction keeps all others from writing
	Caseless      bool   // the names of tables ignore case
}

// Server connects if it has not yet, and describes the server.
func (db *DB) Server(ctx context.Context) (Server, error) {
	if s := db.server.Load(); s != nil {
		return *s, nil
	}
	s, err := db.Ask(ctx)
	if err != nil {
		return Server{}, fmt.Errorf("cannot use the database %s: %w", db.label, err)
	}
	return s, nil
}

// Ask describes the server that answers now, which after a failover is another, and has Server
// return that from then on.
func (db *DB) Ask(ctx context.Context) (Server, error) {
	s, err := db.AskServer(ctx)
	if err != nil {
		return Server{}, err
	}
	db.server.Store(&s)
	return s, nil
}

// Qualified gives a name its schema, if it has none. Server must have succeeded.
func (db *DB) Qualified(name Name) Name {
	return Name{Schema: cmp.Or(name.Schema, db.server.Load().Schema), Table: name.Table}
}

// TableLabel names a table for people. Server must have succeeded.
func (db *DB) TableLabel(name Name) string {
	if db.file != "" {
		return name.Table
	}
	return db.Qualified(name).Schema + "." + name.Table
}

// ReadOnly runs f in a transaction in which any change is refused or rolled back.
func (db *DB) ReadOnly(ctx context.Context, f func(Querier) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return db.Translate(err)
	}
	defer tx.Rollback()
	return f(runner{db: db, conn: tx})
}
