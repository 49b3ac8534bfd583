package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
)

// definitionQueries ask for one kind of fact each. Conditions on the names follow from.
var definitionQueries = []struct{ schema, table, fact, from string }{
	{"TABLE_SCHEMA", "TABLE_NAME", `CONCAT_WS(',', ORDINAL_POSITION, CAST(COLUMN_NAME AS BINARY),
		CAST(COLUMN_TYPE AS BINARY), CAST(IS_NULLABLE AS BINARY), CAST(COLLATION_NAME AS BINARY), CAST(EXTRA AS BINARY),
		COLUMN_DEFAULT IS NULL, CAST(COLUMN_DEFAULT AS BINARY))`, "COLUMNS WHERE"},
	{"TABLE_SCHEMA", "TABLE_NAME", `CONCAT_WS(',', CAST(INDEX_NAME AS BINARY), SEQ_IN_INDEX,
		CAST(COLUMN_NAME AS BINARY), SUB_PART)`, "STATISTICS WHERE NON_UNIQUE = 0 AND"},
	{"TABLE_SCHEMA", "TABLE_NAME", "CONSTRAINT_TYPE", "TABLE_CONSTRAINTS WHERE"},
	{"EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", "TRIGGER_NAME", "TRIGGERS WHERE"},
}

func (*dialect) AskDefinitions(names []db.Name) (query string, args []any) {
	tables := map[string][]any{}
	for _, name := range names {
		tables[name.Schema] = append(tables[name.Schema], name.Table)
	}
	// As bytes, since the catalog's collations do not mix.
	const form = "SELECT CAST(%[1]s AS BINARY), CAST(%[2]s AS BINARY), CAST(%[3]s AS BINARY) " +
		"FROM information_schema.%[4]s %[1]s = ? AND %[2]s IN (?%[5]s)"
	var queries []string
	for schema, names := range tables {
		for _, q := range definitionQueries {
			more := strings.Repeat(",?", len(names)-1)
			queries = append(queries, fmt.Sprintf(form, q.schema, q.table, q.fact, q.from, more))
			args = append(append(args, schema), names...)
		}
	}
	return strings.Join(queries, " UNION ALL "), args
}

// InForeignKey asks for a change that can never be made, and sees which refusal comes first: a server lets no table
// with a foreign key leave InnoDB. That holds up no other session. Without the ALTER privilege, or with every other
// engine disabled, it finds none.
func (d *dialect) InForeignKey(ctx context.Context, name db.Name) (bool, error) {
	const impossible = ", DROP COLUMN towline_probe, DROP COLUMN towline_probe, ALGORITHM = COPY, LOCK = NONE"
	const noSuchColumn = 1091
	inForeignKey := []uint16{3776, 1217, 1451}
	for _, engine := range []string{"CSV", "MEMORY", "MyISAM"} {
		_, err := d.db.ExecContext(ctx, "ALTER TABLE "+syntax.SQL(name)+" ENGINE = "+engine+impossible)
		switch n := number(err); {
		case slices.Contains(inForeignKey, n):
			return true, nil
		case n == noSuchColumn:
			return false, nil
		case n == 0, db.Classify(err) == db.Redo && !db.IsReadOnly(err):
			return false, err
		}
	}
	return false, nil
}
