package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
)

// format is the version of the tables below and of all that is stored in them. docs/ledger.md
// describes it.
const format = 2

// jobTables is one text for every database. An index is written as UNIQUE and ends in the
// primary key, because SQLite has no other way to declare one with its table.
var jobTables = []string{
	`towline_runs (
		run CHAR(16) NOT NULL PRIMARY KEY,
		job CHAR(16) NOT NULL,
		target CHAR(32) NOT NULL,
		area CHAR(32) NOT NULL,
		mode VARCHAR(16) NOT NULL,
		state VARCHAR(16) NOT NULL,
		phase INT NOT NULL,
		superseded INT NOT NULL DEFAULT 0,
		batch BIGINT NOT NULL DEFAULT 0,
		counts VARCHAR(400) NOT NULL DEFAULT '',
		resumed BIGINT NOT NULL DEFAULT 0,
		prior_records BIGINT NOT NULL DEFAULT 0,
		prior_rejects BIGINT NOT NULL DEFAULT 0,
		recipe VARCHAR(255) NOT NULL DEFAULT '',
		pass CHAR(32) NOT NULL DEFAULT '',
		last_source CHAR(32) NOT NULL DEFAULT '',
		started BIGINT NOT NULL,
		updated BIGINT NOT NULL,
		expires BIGINT NOT NULL,
		name TEXT NOT NULL,
		source_label TEXT NOT NULL,
		target_label TEXT NOT NULL,
		remark TEXT NOT NULL,
		UNIQUE (job, superseded, run), UNIQUE (target, state, run), UNIQUE (expires, run))`,
	`towline_sources (
		id CHAR(32) NOT NULL PRIMARY KEY,
		target CHAR(32) NOT NULL DEFAULT '',
		area CHAR(32) NOT NULL DEFAULT '',
		path CHAR(32) NOT NULL DEFAULT '',
		opened_path CHAR(32) NOT NULL DEFAULT '',
		holder CHAR(16) NOT NULL DEFAULT '',
		job CHAR(16) NOT NULL DEFAULT '',
		pass CHAR(32) NOT NULL DEFAULT '',
		recipe VARCHAR(255) NOT NULL DEFAULT '',
		finished INT NOT NULL DEFAULT 0,
		rows_in INT NOT NULL DEFAULT 0,
		kept INT NOT NULL DEFAULT 0,
		rejected BIGINT NOT NULL DEFAULT 0,
		name MEDIUMBLOB,
		watermark MEDIUMBLOB,
		exceeded CHAR(32) NOT NULL DEFAULT '',
		UNIQUE (path, id), UNIQUE (holder, id), UNIQUE (target, id))`,
	`towline_rejects (
		source CHAR(32) NOT NULL,
		line BIGINT NOT NULL,
		run CHAR(16) NOT NULL,
		number BIGINT NOT NULL,
		job CHAR(16) NOT NULL,
		reason TEXT NOT NULL,
		record MEDIUMBLOB,
		PRIMARY KEY (source, line, run, number))`,
	`towline_blobs (
		owner CHAR(32) NOT NULL,
		run CHAR(16) NOT NULL,
		number BIGINT NOT NULL,
		data MEDIUMBLOB,
		PRIMARY KEY (owner, run, number))`,
	callsTable,
}

const formatTable = `towline_ledger (id INT NOT NULL PRIMARY KEY, format INT NOT NULL)`

// errNoLedger means that the database has no ledger, or one whose creation is not complete.
var errNoLedger = errors.New("the database has no ledger")

// absent reports whether err comes from a ledger that lacks tables.
func absent(err error) bool { return errors.Is(err, errNoLedger) || db.IsMissingTable(err) }

// checkFormat refuses a ledger of a later release.
func (c conn) checkFormat(ctx context.Context, lock bool) error {
	stored, err := c.storedFormat(ctx, lock)
	if err == nil && stored > format {
		return fmt.Errorf("the ledger in %s has format %d, and this release of Towline knows only format %d; "+
			"upgrade Towline", c.db.Label(), stored, format)
	}
	return err
}

func (c conn) storedFormat(ctx context.Context, lock bool) (stored int, err error) {
	query := "SELECT format FROM towline_ledger WHERE id = 1"
	if lock {
		query += c.db.ForUpdate
	}
	if err = c.row(ctx, query).Scan(&stored); errors.Is(err, sql.ErrNoRows) {
		err = errNoLedger
	}
	return stored, err
}

// exclusively runs f in a transaction during which no other run opens, begins or stops, and no
// other instance enrolls or claims a feed.
func (s store) exclusively(ctx context.Context, f func(conn) error) error {
	return s.transact(ctx, func(c conn) error {
		if err := c.checkFormat(ctx, true); err != nil {
			return err
		}
		return f(c)
	})
}

// creating upgrades an older ledger and calls f. If that meets a missing table, it creates tables and calls it again.
// f must use the first of them. That one is made last, so f never takes for whole a set that
// another process is still making, or was killed in making.
func (s store) creating(ctx context.Context, tables []string, f func() error) error {
	if err := s.upgrade(ctx); err != nil {
		return err
	}
	if err := f(); !absent(err) {
		return err
	}
	var statements []string
	for _, table := range slices.Backward(slices.Concat(tables, []string{formatTable})) {
		statements = append(statements, s.db.DesignOwn(table))
	}
	insert := fmt.Sprintf("INSERT INTO towline_ledger (id, format) VALUES (1, %d)", format)
	statements = append(statements, insert+s.onDuplicate("id", "id = 1"))
	if err := s.db.Alter(ctx, statements...); err != nil {
		return fmt.Errorf("creating the ledger's tables (towline_*) in %s: %w", s.db.Label(), err)
	}
	return f()
}
