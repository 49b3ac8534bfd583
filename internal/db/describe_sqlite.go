package db

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
)

func (c *catalog) readSQLite(ctx context.Context) error {
	for _, step := range []func(context.Context) error{c.sqliteTable, c.sqliteColumns, c.sqliteIndexes, c.sqliteForeignKeys} {
		if err := step(ctx); err != nil || !c.Exists {
			return err
		}
	}
	return nil
}

// each runs a query whose two arguments are the schema and the table.
func (c *catalog) each(ctx context.Context, query string, dest []any, f func()) error {
	return EachRow(ctx, c.q, query, []any{c.schema, c.table}, dest, func() error { f(); return nil })
}

func (c *catalog) sqliteTable(ctx context.Context) error {
	if !strings.EqualFold(c.schema, c.server.Schema) {
		return job.Usagef("an SQLite file holds no database %q: name the table alone", c.schema)
	}
	return c.each(ctx, `SELECT type = 'view', sql LIKE '%CHECK%', instr(sql, '`+GuessedMark+`') > 0,
			instr(sql, '`+UnpaddedMark+`') > 0,
			EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?2 COLLATE NOCASE)
		FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ?2 COLLATE NOCASE AND ?1 NOT NULL`,
		[]any{&c.View, &c.Checks, &c.Guessed, &c.unpadded, &c.Triggers},
		func() { c.Exists, c.Transactional = true, !c.View })
}

func (c *catalog) sqliteColumns(ctx context.Context) error {
	var (
		name, declared                        string
		nullable, defaulted, generated, rowid bool
		inKey                                 bool
	)
	// A primary key without an index is the rowid. SQLite lets others hold NULL; MySQL does not.
	return c.each(ctx, `SELECT name, type, NOT "notnull" AND NOT pk, coalesce(upper(dflt_value) <> 'NULL', 0), hidden > 0,
			pk > 0, pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2, ?1) WHERE origin = 'pk')
		FROM pragma_table_xinfo(?2, ?1) ORDER BY cid`,
		[]any{&name, &declared, &nullable, &defaulted, &generated, &inKey, &rowid}, func() {
			storage := affinity(declared)
			if storage.AutoIncrement = rowid; rowid {
				c.Unique = []Index{{Name: "PRIMARY", Primary: true, Columns: []int{len(c.Columns)}, Collations: []string{"BINARY"}}}
			}
			t := c.server.ParseType(declared)
			t.Unpadded = c.unpadded && inKey && t.Kind == column.Integer
			c.addColumn(column.Column{
				Name: name, Type: t, Nullable: nullable, Default: defaulted || rowid, Generated: generated,
			}, storage)
		})
}

// affinity follows section 3.1 of https://sqlite.org/datatype3.html.
func affinity(declared string) Storage {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToUpper(declared), w) })
	}
	switch {
	case has("INT"):
		return Storage{Numeric: true}
	case has("CHAR", "CLOB", "TEXT", "BLOB"), declared == "":
		return Storage{}
	}
	return Storage{Numeric: true, Real: has("REAL", "FLOA", "DOUB")} //nolint:misspell // as SQLite has it
}

func (c *catalog) sqliteIndexes(ctx context.Context) error {
	var (
		index     Index
		name      sql.NullString
		collation string
	)
	return c.each(ctx, `SELECT l.name, l.origin = 'pk', l.partial, i.name, i.coll
		FROM pragma_index_list(?2, ?1) l, pragma_index_xinfo(l.name, ?1) i WHERE l."unique" AND i.key
		ORDER BY 2 DESC, l.name, i.seqno`,
		[]any{&index.Name, &index.Primary, &index.Partial, &name, &collation}, func() {
			last := c.addToIndex(index, name)
			last.Collations = append(last.Collations, collation)
		})
}

func (c *catalog) sqliteForeignKeys(ctx context.Context) error {
	return c.each(ctx, `SELECT max("table" = ?2 COLLATE NOCASE) FROM pragma_foreign_key_list(?2, ?1) HAVING count(*)`,
		[]any{&c.SelfReferring}, func() { c.ForeignKeys = true })
}
