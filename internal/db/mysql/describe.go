package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

// section is one question to a server's catalog. All go in one query, which takes one round trip.
type section struct {
	fields []string // none of them NULL; a truth is "1" or "0"
	from   string   // its two arguments are the schema and the table
	order  string   // the name and the number that order its rows
	read   func(fields []string)
}

// catalog fills in a Description step by step.
type catalog struct {
	db.Description
	q             db.Querier
	server        *server
	schema, table string
	engine        string // unless it can roll back
	rowEnd        string // the column that tells a versioned table's past rows from its present ones
}

func (d *dialect) ReadTable(ctx context.Context, q db.Querier, name db.Name) (db.Description, error) {
	c := catalog{q: q, server: d.server.Load(), schema: d.db.Qualified(name).Schema, table: name.Table}
	err := c.read(ctx)
	if c.engine != "" {
		c.NoRollback = fmt.Sprintf("uses the engine %s, which cannot roll back, "+
			"so a stopped job could land rows twice: run ALTER TABLE %s ENGINE=InnoDB", c.engine, syntax.SQL(name))
	}
	return c.Description, err
}

func (c *catalog) read(ctx context.Context) error {
	sections := []section{c.kind(), c.triggers(), c.columns(), c.checks(), c.indexes(), c.foreignKeys()}
	var queries []string
	var args []any
	for i, s := range sections {
		// As bytes, since the catalog's collations do not mix. Only a section's last field may hold a NUL.
		queries = append(queries, fmt.Sprintf("SELECT %d, %s, CONCAT_WS(X'00', CAST(%s AS BINARY)) FROM %s",
			i, s.order, strings.Join(s.fields, " AS BINARY), CAST("), s.from))
		args = append(args, c.schema, c.table)
	}
	var (
		i            int
		name, number sql.RawBytes
		fields       string
	)
	query := strings.Join(queries, " UNION ALL ") + " ORDER BY 1, 2, 3"
	err := db.EachRow(ctx, c.q, query, args, []any{&i, &name, &number, &fields}, func() error {
		sections[i].read(strings.SplitN(fields, "\x00", len(sections[i].fields)))
		return nil
	})
	if err != nil || !c.Exists || c.Triggers || c.server.mariaDB { // which shows triggers to whoever may write
		return err
	}
	sees, err := c.seesTriggers(ctx)
	c.Blind = !sees
	return err
}

const (
	anyOrder = "X'', 0"
	ofTable  = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
)

func (c *catalog) kind() section {
	return section{
		fields: []string{
			"TABLE_TYPE LIKE '%VIEW'", "COALESCE(t.ENGINE, '')", "COALESCE(e.TRANSACTIONS = 'YES', 0)",
			"COALESCE(CREATE_OPTIONS LIKE '%partitioned%', 0)", "COALESCE(TABLE_COMMENT = '" + db.GuessedMark + "', 0)",
			"TABLE_TYPE = 'SYSTEM VERSIONED'",
		},
		from:  "information_schema.TABLES t LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE" + ofTable,
		order: anyOrder,
		read: func(f []string) {
			c.Exists, c.View, c.Checks = true, f[0] == "1", f[3] == "1"
			c.Guessed, c.Versioned = f[4] == "1", f[5] == "1"
			if f[2] != "1" && !c.View {
				c.engine = cmp.Or(f[1], "that it has")
			}
		},
	}
}

func (c *catalog) triggers() section {
	return section{
		fields: []string{"1"}, order: anyOrder,
		from: "information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?",
		read: func([]string) { c.Triggers = true },
	}
}

func (c *catalog) columns() section {
	defaulted := "COLUMN_DEFAULT IS NOT NULL"
	if c.server.mariaDB { // it spells the lack of a default as NULL, and quotes a default of that text
		defaulted = "COALESCE(COLUMN_DEFAULT <> 'NULL', 0)"
	}
	return section{
		fields: []string{
			"COLUMN_NAME", "LOWER(EXTRA)", "COALESCE(CHARACTER_SET_NAME, '')", "COALESCE(COLLATION_NAME, '')",
			"IS_NULLABLE = 'YES'", defaulted, "GENERATION_EXPRESSION <=> 'ROW END'",
			"COLUMN_COMMENT <=> '" + db.UnpaddedMark + "'", "COALESCE(HEX(COLUMN_DEFAULT), '')", "COLUMN_TYPE",
		},
		from: "information_schema.COLUMNS" + ofTable, order: "X'', ORDINAL_POSITION",
		read: func(f []string) {
			name, extra, charset, declared := f[0], f[1], f[2], f[9]
			if f[6] == "1" {
				c.rowEnd = name
			}
			t := c.server.parseType(declared)
			if t.Collation = f[3]; charset != "utf8mb4" {
				t.Charset = charset
			}
			t.Unpadded = f[7] == "1" && t.Kind == column.Integer
			auto := strings.Contains(extra, "auto_increment")
			storage := db.Storage{
				AutoIncrement: auto, Stamped: strings.Contains(extra, "on update"), ParsedJSON: t.Kind == column.JSON,
			}
			if f[5] == "1" && !strings.Contains(extra, "default_generated") {
				storage.Default, storage.FixedDefault = c.fixedDefault(t.Kind, f[8])
			}
			c.AddColumn(column.Column{
				Name: name, Type: t, Nullable: f[4] == "1", Default: f[5] == "1" || auto,
				Generated: strings.Contains(extra, " generated"), ZeroFill: db.ZeroFill(declared, t),
			}, storage)
		},
	}
}

// escaped undoes MariaDB's backslashes.
var escaped = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")

// fixedDefault reads a column's default. MariaDB spells it as SQL, and MySQL only its bits. Neither keeps all bytes.
func (c *catalog) fixedDefault(kind column.Kind, inHex string) (text string, ok bool) {
	spelled, err := hex.DecodeString(inHex)
	if text, ok = string(spelled), true; c.server.mariaDB || kind == column.Bit {
		text, ok = db.Literal(text)
		text = escaped.Replace(text)
	}
	return text, ok && err == nil && !kind.IsBytes()
}

func (c *catalog) checks() section {
	clause, from := "''", "information_schema.TABLE_CONSTRAINTS"+ofTable+" AND CONSTRAINT_TYPE = 'CHECK'"
	if c.server.mariaDB {
		clause = "CHECK_CLAUSE"
		from = "information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ?"
	}
	return section{fields: []string{clause}, from: from, order: anyOrder, read: func(f []string) {
		c.Checks = true
		// MariaDB's JSON is text with this check.
		for i, col := range c.Columns {
			if f[0] == "json_valid("+syntax.Quote(col.Name)+")" {
				c.Columns[i].Type = c.server.parseType("json")
			}
		}
	}}
}

func (c *catalog) indexes() section {
	hidden := "IS_VISIBLE = 'NO'"
	if c.server.mariaDB {
		hidden = "IGNORED = 'YES'"
	}
	return section{
		fields: []string{"INDEX_NAME", "COALESCE(COLUMN_NAME, '')", "SUB_PART IS NOT NULL", hidden},
		from:   "information_schema.STATISTICS" + ofTable + " AND NON_UNIQUE = 0",
		order:  "IF(INDEX_NAME = 'PRIMARY', X'', CAST(INDEX_NAME AS BINARY)), SEQ_IN_INDEX",
		read: func(f []string) {
			if c.rowEnd != "" && f[1] == c.rowEnd { // every present row has the same
				return
			}
			index := db.Index{Name: f[0], Primary: f[0] == "PRIMARY", Partial: f[2] == "1", Hidden: f[3] == "1"}
			c.AddToIndex(index, sql.NullString{String: f[1], Valid: f[1] != ""})
		},
	}
}

func (c *catalog) foreignKeys() section {
	return section{
		fields: []string{
			"REFERENCED_TABLE_SCHEMA", "REFERENCED_TABLE_NAME", "CONSTRAINT_NAME", "COLUMN_NAME",
			"REFERENCED_COLUMN_NAME",
		},
		order: "CAST(CONSTRAINT_NAME AS BINARY), ORDINAL_POSITION",
		from:  "information_schema.KEY_COLUMN_USAGE" + ofTable + " AND REFERENCED_TABLE_NAME IS NOT NULL",
		read: func(f []string) {
			c.AddToForeignKey(f[2], f[3], db.Name{Schema: f[0], Table: f[1]}, f[4])
			c.SelfReferring = c.SelfReferring || strings.EqualFold(f[0], c.schema) && strings.EqualFold(f[1], c.table)
		},
	}
}
