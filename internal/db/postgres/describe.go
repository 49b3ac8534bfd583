package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

// sequenceOf is the sequence that numbers the column a of pg_attribute, whose default is d, or NULL.
const sequenceOf = `CASE WHEN a.attidentity <> '' THEN pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)
	WHEN a.atthasdef AND pg_get_expr(d.adbin, d.adrelid) ~ '^nextval\(.*::regclass\)$' THEN
		(SELECT refobjid::regclass::text FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
		AND refclassid = 'pg_class'::regclass AND refobjid <> d.adrelid LIMIT 1) END`

// describeTable gives all in one document, and so in one round trip. The family is the table and its partitions.
const describeTable = `WITH RECURSIVE target AS (
		SELECT * FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p', 'v', 'm', 'f')),
	family(oid) AS (SELECT oid FROM target UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = family.oid),
	used AS (SELECT a.*, atttypid AS type FROM pg_attribute a, target
		WHERE attrelid = target.oid AND attnum > 0 AND NOT attisdropped),
	` + withTypes + `
SELECT json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace),
	'kind', relkind, 'inherited', relhassubclass AND relkind = 'r',
	'policies', row_security_active(c.oid), 'comment', obj_description(c.oid, 'pg_class'),
	'triggers', EXISTS (SELECT FROM pg_trigger, family WHERE tgrelid = family.oid AND NOT tgisinternal
		AND tgenabled IN ('O', 'A') AND tgtype & 28 <> 0)
		OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'),
	'checks', relchecks > 0 OR relkind = 'p' OR relispartition,
	'refers', (SELECT json_agg(json_build_object('name', conname, 'self', r.oid = c.oid, 'column', a.attname,
		'table', json_build_object('table', r.relname, 'schema',
			CASE WHEN NOT pg_table_is_visible(r.oid) THEN nspname END),
		'referenced', b.attname) ORDER BY conname, n)
		FROM pg_constraint k JOIN pg_class r ON r.oid = confrelid JOIN pg_namespace s ON s.oid = r.relnamespace,
		unnest(conkey, confkey) WITH ORDINALITY pair(own, theirs, n), used a, pg_attribute b
		WHERE conrelid = c.oid AND contype = 'f' AND (conparentid = 0 OR c.relispartition AND NOT r.relispartition)
		AND a.attnum = own AND b.attrelid = r.oid AND b.attnum = theirs),
	'types', (SELECT list FROM types),
	'columns', (SELECT json_agg(json_build_object('name', attname, 'number', attnum, 'type', type::bigint,
		'modifier', atttypmod, 'declared', format_type(type, atttypmod), 'notNull', attnotnull,
		'default', atthasdef, 'generated', attgenerated <> '', 'sequence', ` + sequenceOf + `,
		'fallback', COALESCE(pg_get_expr(adbin, adrelid), (SELECT typdefault FROM pg_type WHERE oid = type)),
		'comment', col_description(attrelid, attnum),
		'loose', (SELECT oid::regcollation FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)
		) ORDER BY attnum) FROM used a LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum),
	'indexes', (SELECT json_agg(json_build_object('name', x.relname, 'primary', indisprimary,
		'partial', indpred IS NOT NULL OR indexprs IS NOT NULL OR indisexclusion, 'hidden', NOT indisvalid,
		'columns', (indkey::int2[])[0:indnkeyatts - 1],
		'collations', (SELECT json_agg(COALESCE(collname, '') ORDER BY n) FROM generate_series(0, indnkeyatts - 1) n
			JOIN used ON attnum = indkey[n] LEFT JOIN pg_collation o ON o.oid = indcollation[n]
				AND o.oid <> attcollation)
		) ORDER BY NOT indisprimary, x.relname) FROM pg_index JOIN pg_class x ON x.oid = indexrelid
		WHERE indrelid = c.oid AND (indisunique OR indisexclusion)))
FROM target c`

// catalogTable is the answer to describeTable.
type catalogTable struct {
	Schema, Kind, Comment                 string
	Inherited, Policies, Triggers, Checks bool
	Refers                                []catalogReference
	Types                                 typeList
	Columns                               []catalogColumn
	Indexes                               []db.Index // with the numbers of their columns
}

// catalogReference is one column of a foreign key.
type catalogReference struct {
	Name, Column, Referenced string
	Table                    db.Name
	Self                     bool
}

type catalogColumn struct {
	Name, Declared, Sequence, Comment string
	Number                            int
	Type                              uint32
	Modifier                          int32
	NotNull, Default, Generated       bool
	Fallback                          string // its default, as SQL
	Loose                             string // its collation, if that holds some different texts equal
}

// askJSON decodes the one value of a query.
func askJSON[T any](ctx context.Context, q db.Querier, query string, args ...any) (answer T, err error) {
	var document []byte
	if err = q.QueryRowContext(ctx, query, args...).Scan(&document); err == nil {
		err = json.Unmarshal(document, &answer)
	}
	return answer, err
}

func (*dialect) ReadTable(ctx context.Context, q db.Querier, name db.Name) (db.Description, error) {
	if err := checkNames(name.Schema, name.Table); err != nil {
		return db.Description{}, err
	}
	t, err := askJSON[catalogTable](ctx, q, describeTable, syntax.SQL(name))
	if errors.Is(err, sql.ErrNoRows) {
		return db.Description{}, nil
	}
	d := db.Description{
		Exists: true, View: t.Kind == "v" || t.Kind == "m", Guessed: t.Comment == db.GuessedMark,
		Schema: t.Schema, Triggers: t.Triggers, Policies: t.Policies, Checks: t.Checks || t.Policies,
	}
	if t.Kind == "f" {
		d.NoRollback = "is a foreign table, which does not commit with the ledger, so a stopped job could land " +
			"rows twice: name its own database with --db"
	}
	for _, c := range t.Columns {
		t.Types.addColumn(&d, c)
	}
	for _, r := range t.Refers {
		d.AddToForeignKey(r.Name, r.Column, r.Table, r.Referenced)
		d.SelfReferring = d.SelfReferring || r.Self
	}
	for _, index := range t.Indexes {
		numbers := index.Columns
		index.Columns, index.Lax = nil, t.Inherited // its children may repeat a key
		for _, number := range numbers {
			if at := slices.IndexFunc(t.Columns, func(c catalogColumn) bool { return c.Number == number }); at >= 0 {
				index.Columns = append(index.Columns, at)
				index.Lax = index.Lax || t.Columns[at].Loose != "" && index.Collations[len(index.Columns)-1] != ""
			}
		}
		d.Unique = append(d.Unique, index)
	}
	return d, err
}

func (l typeList) addColumn(d *db.Description, c catalogColumn) {
	base := l.resolve(c.Type, c.Modifier)
	t := l.describe(base, c.Declared)
	t.Unpadded = c.Comment == db.UnpaddedMark && t.Kind == column.Integer
	s := db.Storage{Type: &t, Cast: base.Cast, ParsedJSON: base.Name == "jsonb"}
	if !c.Generated && t.Kind != column.Binary {
		s.Default, s.FixedDefault = db.Literal(c.Fallback)
	}
	if t.Kind == column.Integer && c.Sequence != "" {
		s.AutoIncrement, s.Sequence = true, c.Sequence
	}
	switch {
	case c.Loose != "" && t.Kind == column.Text: // no function gives its sort key, but a hash is made from that
		s.Weight = "concat(hashtextextended(v COLLATE " + c.Loose + ", 1), ' ', " +
			"hashtextextended(v COLLATE " + c.Loose + ", 2))"
	case base.Name == "citext":
		s.Weight = "lower(v)"
	case t.Kind == column.Decimal && t.Precision == 0:
		s.Weight = "trim_scale(v::numeric)::text"
	case t.Kind == column.JSON, t.Kind == column.Text && t.Declared != "":
		s.Weight = "v::" + base.Cast + "::text"
	}
	// The server may refuse a value for its domain's checks, or for its type's own rules.
	d.Checks = d.Checks || l[c.Type].Base != 0 || t.Kind == column.Text && t.Declared != ""
	d.AddColumn(column.Column{
		Name: c.Name, Type: t, Nullable: !c.NotNull && !base.NotNull, Generated: c.Generated,
		Default: c.Default && !c.Generated || base.Default || c.Sequence != "",
	}, s)
}
