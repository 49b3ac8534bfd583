package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// checkNames refuses a name that the server would silently cut short.
func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > syntax.MaxNameBytes {
			return job.Usagef("the name %q is longer than PostgreSQL's %d bytes", name, syntax.MaxNameBytes)
		}
	}
	return nil
}

// checkSpelling refuses to make a table whose name was most likely meant as SQL reads it, which drops
// quotes and otherwise ignores case. The rows would land beside the table that they were meant for.
func (d *dialect) checkSpelling(ctx context.Context, name db.Name) error {
	if strings.Contains(name.Schema+name.Table, `"`) {
		return job.Usagef("a table's name is taken as it is spelled, so write %s without its quotes", name)
	}
	others, err := db.Texts(ctx, d.db, `SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND lower(relname::text) = lower(?) AND relname <> ?
		AND (nspname = ? OR ? AND pg_table_is_visible(c.oid))`, name.Table, name.Table, name.Schema, name.Schema == "")
	if len(others) > 0 {
		return job.Usagef("there is no table %s, but there is %s: spell the name so, or make the other table yourself",
			name, name.Beside(others[0]))
	}
	return err
}

// readDefinitions also finds a table that lies further along the search_path than the first schema.
const readDefinitions = `SELECT s, t, fact FROM unnest(?::text[], ?::text[]) named(s, t),
	COALESCE(to_regclass(format('%I.%I', s, t)), CASE WHEN s = current_schema() THEN to_regclass(quote_ident(t)) END) r,
	LATERAL (
		SELECT concat_ws(',', attnum, attname, atttypid, atttypmod, attnotnull, attcollation, attidentity, attgenerated,
			atthasdef, (SELECT array_agg(enumlabel ORDER BY enumlabel) FROM pg_enum WHERE enumtypid = atttypid))
			FROM pg_attribute WHERE attrelid = r AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT concat(indexrelid, indisvalid) FROM pg_index WHERE indrelid = r AND indisunique
		UNION ALL SELECT oid::text FROM pg_constraint WHERE conrelid = r
		UNION ALL SELECT concat(oid, tgenabled) FROM pg_trigger WHERE tgrelid = r AND NOT tgisinternal
	) facts(fact)`

func (*dialect) AskDefinitions(names []db.Name) (query string, args []any) {
	var schemas, tables []string
	for _, name := range names {
		schemas, tables = append(schemas, name.Schema), append(tables, name.Table)
	}
	return readDefinitions, []any{textArray(schemas), textArray(tables)}
}

// namedTable is the table that a query's two arguments name.
const namedTable = "to_regclass(concat_ws('.', quote_ident(NULLIF($1, '')), quote_ident($2)))"

// CheckPrivileges passes a user who has a privilege on some columns, who may have it on all that the job needs.
func (d *dialect) CheckPrivileges(ctx context.Context, name db.Name, _ string, needs db.Privileges) error {
	var lacks, user string
	err := d.db.QueryRowContext(ctx, `SELECT quote_ident(current_user), concat_ws(', ',
		CASE WHEN NOT has_any_column_privilege(t, 'SELECT') THEN 'SELECT' END,
		CASE WHEN ? AND NOT has_any_column_privilege(t, 'INSERT') THEN 'INSERT' END,
		CASE WHEN ? AND NOT has_any_column_privilege(t, 'UPDATE') THEN 'UPDATE' END,
		CASE WHEN ? AND NOT has_table_privilege(t, 'DELETE') THEN 'DELETE' END) FROM to_regclass(?) t`,
		needs.Insert, needs.Update, needs.Delete || needs.Swap, syntax.SQL(name)).Scan(&user, &lacks)
	if err != nil || lacks == "" {
		return err
	}
	return &db.Error{
		Kind: db.Denied, Message: "permission denied",
		Step: fmt.Sprintf("ask for it with GRANT %s ON %s TO %s", lacks, syntax.SQL(name), user),
	}
}
