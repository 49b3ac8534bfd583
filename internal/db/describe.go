package db

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
)

// Description is a table as its database's catalog has it.
type Description struct {
	Exists        bool
	View          bool
	Engine        string
	Transactional bool
	Versioned     bool // MariaDB keeps the history of its rows
	Columns       []column.Column
	Storage       []Storage // for each of Columns
	Unique        []Index   // the primary key first
	ForeignKeys   bool
	SelfReferring bool // one of them points at the table itself
	Checks        bool // it may have CHECK constraints, or partitions that refuse a row
	Triggers      bool
	// Blind says that the table may have triggers all the same. MySQL shows them only to a user with
	// the TRIGGER privilege, which this one lacks.
	Blind   bool
	Guessed bool // it carries GuessedMark
}

// GuessedMark is the comment on a table whose columns come from a program's first answers. Tables
// keep it, so it is the same in every release.
const GuessedMark = "Towline made this table from the first answers of a program"

// UnpaddedMark is the comment on a column whose type is column.Type.Unpadded. It too is the same in
// every release.
const UnpaddedMark = "Towline made this key from numbers with no leading zeros"

// Storage is how a column keeps its values, beyond what its type says.
type Storage struct {
	AutoIncrement bool
	Stamped       bool // ON UPDATE CURRENT_TIMESTAMP
	Numeric       bool // SQLite turns text that looks like a number into one
	Real          bool // and that number is always a float
}

// Index is a unique index.
type Index struct {
	Name    string
	Primary bool
	Columns []int // positions in Description.Columns, without expressions
	Partial bool  // it covers a prefix of a column, an expression or only some rows
	Hidden  bool  // the server checks it, but lets no statement search by it
	// Collations holds what each column is compared by in SQLite, where an index may choose.
	Collations []string
}

func (d *Description) position(name string) int {
	return slices.IndexFunc(d.Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
}

// addToIndex adds a column to the last index, or to a new one if that has another name.
func (d *Description) addToIndex(index Index, name sql.NullString) *Index {
	if len(d.Unique) == 0 || d.Unique[len(d.Unique)-1].Name != index.Name {
		d.Unique = append(d.Unique, index)
	}
	last := &d.Unique[len(d.Unique)-1]
	last.Partial = last.Partial || index.Partial || !name.Valid
	if at := d.position(name.String); at >= 0 {
		last.Columns = append(last.Columns, at)
	}
	return last
}

// Describe reads a table's description. A table that the user may not see does not exist.
func (db *DB) Describe(ctx context.Context, name Name) (Description, error) {
	return db.DescribeIn(ctx, db.DB, name)
}

// DescribeIn is Describe through q, which may be a transaction.
func (db *DB) DescribeIn(ctx context.Context, q Querier, name Name) (Description, error) {
	server, err := db.Server(ctx)
	if err != nil {
		return Description{}, err
	}
	c := catalog{q: q, server: server, schema: cmp.Or(name.Schema, server.Schema), table: name.Table}
	read := c.readServer
	if db.IsSQLite() {
		read = c.readSQLite
	}
	if err := read(ctx); err != nil {
		return Description{}, fmt.Errorf("describe %s: %w", name, Explain(err))
	}
	return c.Description, nil
}

// catalog fills in a Description step by step.
type catalog struct {
	Description
	q             Querier
	server        Server
	schema, table string
	rowEnd        string // the column that tells a versioned table's past rows from its present ones
	unpadded      bool   // an SQLite table's statement has UnpaddedMark
}
