package db

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
)

// Definition stands for a table's columns, unique indexes, constraints and triggers within one
// process. It changes when they do, and is zero for a missing table.
type Definition uint64

var definitionSeed = maphash.MakeSeed()

// definitionQuery asks a server's catalog for one kind of fact. Conditions on the names follow from.
type definitionQuery struct{ schema, table, fact, from string }

var serverDefinition = []definitionQuery{
	{"TABLE_SCHEMA", "TABLE_NAME", "CONCAT_WS(',', ORDINAL_POSITION, CAST(COLUMN_NAME AS BINARY), CAST(COLUMN_TYPE AS BINARY), CAST(IS_NULLABLE AS BINARY), " +
		"CAST(COLLATION_NAME AS BINARY), CAST(EXTRA AS BINARY), COLUMN_DEFAULT IS NULL, CAST(COLUMN_DEFAULT AS BINARY))", "COLUMNS WHERE"},
	{"TABLE_SCHEMA", "TABLE_NAME", "CONCAT_WS(',', CAST(INDEX_NAME AS BINARY), SEQ_IN_INDEX, CAST(COLUMN_NAME AS BINARY), SUB_PART)", "STATISTICS WHERE NON_UNIQUE = 0 AND"},
	{"TABLE_SCHEMA", "TABLE_NAME", "CONSTRAINT_TYPE", "TABLE_CONSTRAINTS WHERE"},
	{"EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", "TRIGGER_NAME", "TRIGGERS WHERE"},
}

// Definitions returns the definition of each table. It takes one statement, however many they are.
func (db *DB) Definitions(ctx context.Context, names []Name) ([]Definition, error) {
	server, err := db.Server(ctx)
	if err != nil {
		return nil, err
	}
	spelled := func(n Name) Name {
		if n.Schema = cmp.Or(n.Schema, server.Schema); server.Caseless {
			return Name{Schema: strings.ToLower(n.Schema), Table: strings.ToLower(n.Table)}
		}
		return n
	}
	query, args := "SELECT 'main', tbl_name, coalesce(sql, '') FROM sqlite_schema", []any(nil)
	if !db.IsSQLite() {
		query, args = askDefinitions(server, names)
	}
	found := map[Name]Definition{}
	var name Name
	var fact string
	err = EachRow(ctx, db, query, args, []any{&name.Schema, &name.Table, &fact}, func() error {
		found[spelled(name)] += Definition(maphash.String(definitionSeed, fact)) // a sum needs no order
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", Explain(err))
	}
	definitions := make([]Definition, len(names))
	for i, name := range names {
		definitions[i] = found[spelled(name)]
	}
	return definitions, nil
}

func askDefinitions(server Server, names []Name) (query string, args []any) {
	tables := map[string][]any{}
	for _, name := range names {
		schema := cmp.Or(name.Schema, server.Schema)
		tables[schema] = append(tables[schema], name.Table)
	}
	var queries []string
	for _, schema := range slices.Sorted(maps.Keys(tables)) {
		for _, q := range serverDefinition {
			// As bytes, since the catalog's collations do not mix.
			queries = append(queries, fmt.Sprintf(
				"SELECT CAST(%[1]s AS BINARY), CAST(%[2]s AS BINARY), CAST(%[3]s AS BINARY) FROM information_schema.%[4]s %[1]s = ? AND %[2]s IN (?%[5]s)",
				q.schema, q.table, q.fact, q.from, strings.Repeat(",?", len(tables[schema])-1)))
			args = append(append(args, schema), tables[schema]...)
		}
	}
	return strings.Join(queries, " UNION ALL "), args
}
