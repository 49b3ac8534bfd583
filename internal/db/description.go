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
	Schema        string // where a search path led to it, if the database has one
	View          bool
	NoRollback    string // why a write to it cannot be rolled back, and how to mend that; empty for most
	Versioned     bool   // the database keeps the history of its rows
	Columns       []column.Column
	Storage       []Storage    // for each of Columns
	Unique        []Index      // the primary key first
	References    []ForeignKey // its foreign keys
	SelfReferring bool         // one of them points at the table itself
	Checks        bool         // it may have CHECK constraints, or partitions that refuse a row
	Triggers      bool
	Policies      bool // row-level security limits this user's rows
	// Blind says that the table may have triggers all the same, which this user may not see.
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
	Stamped       bool // an update sets it to the current time
	ParsedJSON    bool // it keeps neither spaces, the order of names nor how a fraction was spelled
	Numeric       bool // text that looks like a number turns into one
	Real          bool // and that number is always a float
	// Default is the text of the column's default, if that is a FixedDefault: one value, and not NULL.
	Default      string
	FixedDefault bool

	// These are for a dialect that needs them. The texts are SQL.
	Type     *column.Type // the column's own, where Table.Columns has that of a shard's model
	Cast     string       // the column's type, with no length
	Sequence string       // the sequence that numbers it
	Weight   string       // turns a text v into one that is equal where the column's values are
}

// Index is a unique index.
type Index struct {
	Name    string
	Primary bool
	Columns []int // positions in Description.Columns, without expressions
	Partial bool  // it covers a prefix of a column, an expression or only some rows
	Hidden  bool  // the server checks it, but lets no statement search by it
	// Lax says that a query may still find two rows equal in its columns.
	Lax bool
	// Collations holds what each column is compared by, where an index may choose. Empty is the column's own.
	Collations []string
}

// Found gives the table's name the schema in which it was found.
func (d *Description) Found(name Name) Name {
	return Name{Schema: cmp.Or(d.Schema, name.Schema), Table: name.Table}
}

func (d *Description) position(name string) int {
	if at := slices.IndexFunc(d.Columns, func(c column.Column) bool { return c.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(d.Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
}

// AddToIndex adds a column to the last index, or to a new one if that has another name.
func (d *Description) AddToIndex(index Index, name sql.NullString) *Index {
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
	return db.DescribeIn(ctx, db, name)
}

// DescribeIn is Describe through q, which may be a transaction.
func (db *DB) DescribeIn(ctx context.Context, q Querier, name Name) (Description, error) {
	if _, err := db.Server(ctx); err != nil {
		return Description{}, err
	}
	d, err := db.ReadTable(ctx, q, name)
	if err != nil {
		return Description{}, fmt.Errorf("describe %s: %w", name, err)
	}
	return d, nil
}

// AddColumn adds the table's next column.
func (d *Description) AddColumn(c column.Column, s Storage) {
	c.AutoIncrement = s.AutoIncrement
	d.Columns = append(d.Columns, c)
	d.Storage = append(d.Storage, s)
}
