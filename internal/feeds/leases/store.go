// Package leases keeps what the instances that serve feeds share in the ledger: when each feed is due, who runs it,
// its state and its history. It may import db, job and ledger.
package leases

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/ledger"
)

// Store is the feeds' tables in one database. It is safe for concurrent use.
type Store struct {
	db     *db.DB
	ledger *ledger.Ledger
}

// New returns the store of a database. Its tables are created when they are first needed.
func New(database *db.DB) *Store { return &Store{db: database, ledger: ledger.New(database)} }

// CheckWritable returns why leases could not be written now, if so. It changes nothing.
func (s *Store) CheckWritable(ctx context.Context) error {
	err := s.reader().exec(ctx, "UPDATE towline_feeds SET failures = 0 WHERE 1 = 0")
	if db.IsMissingTable(err) {
		return nil // making the table will tell
	}
	return err
}

// conn runs statements, in a transaction or outside one.
type conn struct {
	*Store
	q            db.Querier
	firstRelease bool // the ledger is read as that left it
}

func (s *Store) reader() conn { return conn{Store: s, q: s.db} }

func (s *Store) exclusively(ctx context.Context, f func(conn) error) error {
	return s.ledger.Exclusively(ctx, func(q db.Querier) error { return f(conn{Store: s, q: q}) })
}

func (c conn) exec(ctx context.Context, statement string, args ...any) error {
	_, err := c.q.ExecContext(ctx, statement, args...)
	return err
}

// optional returns a subquery on a table that the first release did not have.
func (c conn) optional(query string) string {
	if c.firstRelease {
		return "NULL"
	}
	return "(" + query + ")"
}

// fromJSON scans a column of JSON into a value, which NULL leaves as it is.
type fromJSON struct{ into any }

func (j fromJSON) Scan(column any) error {
	var text sql.NullString
	if err := text.Scan(column); err != nil || !text.Valid {
		return err
	}
	return json.Unmarshal([]byte(text.String), j.into)
}
