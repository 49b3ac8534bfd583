package sqlite

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// catalog fills in a Description step by step.
type catalog struct {
	db.Description
	q        db.Querier
	table    string
	unpadded bool // the table's statement has UnpaddedMark
}

func (*dialect) ReadTable(ctx context.Context, q db.Querier, name db.Name) (db.Description, error) {
	if name.Schema != "" && !strings.EqualFold(name.Schema, "main") {
		return db.Description{}, job.Usagef("an SQLite file holds no database %q: name the table alone", name.Schema)
	}
	c := &catalog{q: q, table: name.Table}
	for _, step := range []func(context.Context) error{c.kind, c.columns, c.indexes, c.foreignKeys} {
		if err := step(ctx); err != nil || !c.Exists {
			return db.Description{}, err
		}
	}
	return c.Description, nil
}

// each runs a query whose argument is the table.
func (c *catalog) each(ctx context.Context, query string, dest []any, f func()) error {
	return db.EachRow(ctx, c.q, query, []any{c.table}, dest, func() error { f(); return nil })
}

func (c *catalog) kind(ctx context.Context) error {
	return c.each(ctx, `SELECT type = 'view', sql LIKE '%CHECK%', instr(sql, '`+db.GuessedMark+`') > 0,
			instr(sql, '`+db.UnpaddedMark+`') > 0,
			EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)
		FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ?1 COLLATE NOCASE`,
		[]any{&c.View, &c.Checks, &c.Guessed, &c.unpadded, &c.Triggers},
		func() { c.Exists = true })
}

func (c *catalog) columns(ctx context.Context) error {
	var (
		name, declared, fallback              string
		nullable, defaulted, generated, rowid bool
		inKey                                 bool
	)
	// A primary key without an index is the rowid. SQLite lets others hold NULL, but no key of a job may.
	return c.each(ctx, `SELECT name, type, NOT "notnull" AND NOT pk, coalesce(upper(dflt_value) <> 'NULL', 0),
			hidden > 0, pk > 0, pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'),
			coalesce(dflt_value, '')
		FROM pragma_table_xinfo(?1) ORDER BY cid`,
		[]any{&name, &declared, &nullable, &defaulted, &generated, &inKey, &rowid, &fallback}, func() {
			storage := affinity(declared)
			storage.AutoIncrement = rowid
			storage.Default, storage.FixedDefault = db.Literal(fallback)
			if rowid {
				c.Unique = []db.Index{{
					Name: "PRIMARY", Primary: true, Columns: []int{len(c.Columns)}, Collations: []string{"BINARY"},
				}}
			}
			t := parseType(declared)
			t.Unpadded = c.unpadded && inKey && t.Kind == column.Integer
			c.AddColumn(column.Column{
				Name: name, Type: t, Nullable: nullable, Default: defaulted || rowid, Generated: generated,
			}, storage)
		})
}

// affinity follows section 3.1 of https://sqlite.org/datatype3.html.
func affinity(declared string) db.Storage {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToUpper(declared), w) })
	}
	switch {
	case has("INT"):
		return db.Storage{Numeric: true}
	case has("CHAR", "CLOB", "TEXT", "BLOB"), declared == "":
		return db.Storage{}
	}
	return db.Storage{Numeric: true, Real: has("REAL", "FLOA", "DOUB")} //nolint:misspell // as SQLite has it
}

func (c *catalog) indexes(ctx context.Context) error {
	var (
		index     = db.Index{Lax: true} // a primary key may hold NULLs, and an index may compare unlike its column
		name      sql.NullString
		collation string
	)
	return c.each(ctx, `SELECT l.name, l.origin = 'pk', l.partial, i.name, i.coll
		FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) i WHERE l."unique" AND i.key
		ORDER BY 2 DESC, l.name, i.seqno`,
		[]any{&index.Name, &index.Primary, &index.Partial, &name, &collation}, func() {
			last := c.AddToIndex(index, name)
			last.Collations = append(last.Collations, collation)
		})
}

func (c *catalog) foreignKeys(ctx context.Context) error {
	const query = `SELECT id, "from", "table", coalesce("to", '') FROM pragma_foreign_key_list(?1) ORDER BY id, seq`
	var id, from, table, to string
	return c.each(ctx, query, []any{&id, &from, &table, &to}, func() {
		c.AddToForeignKey(id, from, db.Name{Table: table}, to)
		c.SelfReferring = c.SelfReferring || strings.EqualFold(table, c.table)
	})
}

func (*dialect) AskDefinitions([]db.Name) (query string, args []any) {
	return "SELECT 'main', tbl_name, coalesce(sql, '') FROM sqlite_schema", nil
}

func (*dialect) CheckPrivileges(context.Context, db.Name, string, db.Privileges) error { return nil }
