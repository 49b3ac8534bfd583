package database

import (
	"context"
	"database/sql"
	"strings"
)

func (c *catalog) serverTable(ctx context.Context) error {
	err := c.each(ctx, `SELECT t.TABLE_TYPE LIKE '%VIEW', COALESCE(t.ENGINE, ''), COALESCE(e.TRANSACTIONS = 'YES', 0),
			COALESCE(t.CREATE_OPTIONS LIKE '%partitioned%', 0)
		FROM information_schema.TABLES t LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
		WHERE t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ?`,
		[]any{&c.View, &c.Engine, &c.Transactional, &c.Checks}, func() { c.Exists = true })
	if err != nil || !c.Exists {
		return err
	}
	return c.each(ctx, `SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?`,
		[]any{&c.Triggers}, func() {})
}

func (c *catalog) serverColumns(ctx context.Context) error {
	var (
		name, declared, extra, charset, collation string
		nullable                                  bool
		fallback                                  sql.NullString
	)
	err := c.each(ctx, `SELECT COLUMN_NAME, COLUMN_TYPE, LOWER(EXTRA), COALESCE(CHARACTER_SET_NAME, ''),
			COALESCE(COLLATION_NAME, ''), IS_NULLABLE = 'YES', COLUMN_DEFAULT
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`,
		[]any{&name, &declared, &extra, &charset, &collation, &nullable, &fallback}, func() {
			t := parseType(declared, c.server)
			if charset != "utf8mb4" {
				t.Charset = charset
			}
			t.Collation = collation
			auto := strings.Contains(extra, "auto_increment")
			// MariaDB spells the lack of a default as NULL, and quotes a default of that text.
			defaulted := fallback.Valid && (c.server.Flavor != MariaDB || fallback.String != "NULL")
			c.addColumn(name, t, nullable, defaulted || auto, strings.Contains(extra, " generated"),
				Storage{AutoIncrement: auto, Stamped: strings.Contains(extra, "on update"), Padded: strings.HasSuffix(declared, "zerofill")})
		})
	if err != nil {
		return err
	}
	return c.serverChecks(ctx)
}

func (c *catalog) serverChecks(ctx context.Context) error {
	query := `SELECT '' FROM information_schema.TABLE_CONSTRAINTS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND CONSTRAINT_TYPE = 'CHECK'`
	if c.server.Flavor == MariaDB {
		query = `SELECT CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ?`
	}
	var clause string
	return c.each(ctx, query, []any{&clause}, func() {
		c.Checks = true
		// MariaDB's JSON is text with this check.
		for i, col := range c.Columns {
			if clause == "json_valid("+quote(col.Name)+")" {
				c.Columns[i].Type = parseType("json", c.server)
			}
		}
	})
}

func (c *catalog) serverIndexes(ctx context.Context) error {
	var (
		index Index
		name  sql.NullString
	)
	return c.each(ctx, `SELECT INDEX_NAME, INDEX_NAME = 'PRIMARY', COLUMN_NAME, SUB_PART IS NOT NULL
		FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND NON_UNIQUE = 0
		ORDER BY 2 DESC, INDEX_NAME, SEQ_IN_INDEX`,
		[]any{&index.Name, &index.Primary, &name, &index.Partial}, func() { c.addToIndex(index, name) })
}

func (c *catalog) serverForeignKeys(ctx context.Context) error {
	var (
		first    bool
		parent   Name
		from, to string
	)
	return c.each(ctx, `SELECT ORDINAL_POSITION = 1, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
		FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND REFERENCED_TABLE_NAME IS NOT NULL
		ORDER BY CONSTRAINT_NAME, ORDINAL_POSITION`,
		[]any{&first, &parent.Schema, &parent.Table, &from, &to}, func() {
			self := strings.EqualFold(parent.Schema, c.schema) && strings.EqualFold(parent.Table, c.table)
			c.addToForeignKey(first, ForeignKey{Parent: parent, Self: self}, from, to)
		})
}
