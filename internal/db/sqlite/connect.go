package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

const (
	// busyTimeout is how long SQLite waits for another writer before the attempt is redone.
	busyTimeout = 5 * time.Second
	// maxLength is the most bytes that SQLite holds in one row.
	maxLength = 1_000_000_000
)

// Open returns the database in a file.
func Open(path string, o db.Options) (*db.DB, error) {
	if path == "" || path == ":memory:" {
		return nil, job.Usagef("an SQLite database needs the path of a file")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{
		"_busy_timeout": {fmt.Sprint(busyTimeout.Milliseconds())}, "_foreign_keys": {"1"}, "_error_rc": {"1"},
	}
	settings := []string{"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL"}
	if o.ReadOnly {
		options.Set("mode", "ro")
		settings = nil
	}
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")
	file, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: rooted, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	d := &dialect{}
	// SQLite has one writer at a time. With one connection they queue here instead of polling,
	// and share a page cache of 8 MiB, which takes twice that. Four times as much saves a tenth of
	// the time on shuffled keys.
	writing := db.NewPool(file, d.setUp(append([]string{"PRAGMA cache_size = -8192"}, settings...)))
	writing.SetMaxOpenConns(1)
	pool := db.NewPool(file, d.setUp(settings))
	d.db = db.New(db.Config{Dialect: d, Syntax: syntax, Label: path, File: absolute, Pool: pool, Writing: writing})
	return d.db, nil
}

func (d *dialect) setUp(settings []string) db.Setup {
	return func(ctx context.Context, conn driver.Conn) (driver.Conn, error) {
		for left := settings; len(left) > 0; {
			_, err := conn.(driver.ExecerContext).ExecContext(ctx, left[0], nil)
			if err == nil {
				left = left[1:]
				continue
			}
			// SQLite does not wait when two connections turn a new file to WAL at once.
			if db.Classify(d.db.Translate(err)) != db.Redo || job.Sleep(ctx, 10*time.Millisecond) != nil {
				return nil, err
			}
		}
		return conn, nil
	}
}

func (d *dialect) AskServer(ctx context.Context) (db.Server, error) {
	s := db.Server{Schema: "main", MaxStatement: maxLength, OneWriter: true, Caseless: true}
	// Reading the schema proves that the file is a database.
	err := d.db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(new(int))
	if err == nil {
		s.Identity, err = filepath.EvalSymlinks(d.db.File())
	}
	return s, err
}

// StartTx takes the write lock at once.
func (*dialect) StartTx(ctx context.Context, tx *db.Tx) (func(context.Context), error) {
	_, err := tx.ExecContext(ctx, "BEGIN IMMEDIATE")
	return nil, err
}

// Violation finds at once what a deferred foreign key would refuse only at COMMIT.
func (*dialect) Violation(conn driver.Conn) error {
	broken, _, err := conn.(sqlite.DBStatus).Status(sqlite.DBStatusDeferredFKs, false)
	if err == nil && broken > 0 {
		return &db.Error{Kind: db.Refused, Message: "FOREIGN KEY constraint failed"}
	}
	return err
}
