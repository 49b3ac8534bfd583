package postgres

import (
	"context"

	"github.com/towline/towline/internal/db"
)

// askPartitionRule gives the condition on a row that one of a table's partitions takes it, or the table itself if
// it is one. That is NULL for any other table.
const askPartitionRule = `SELECT CASE WHEN relkind = 'p' OR relispartition THEN COALESCE((
	SELECT string_agg(concat_ws(' AND ', '(true', '(' || pg_get_partition_constraintdef(relid) || ')',
		(SELECT string_agg(format('%I IS NOT NULL', attname), ' AND ') FROM pg_attribute
			WHERE attrelid = relid AND attnum > 0 AND attnotnull),
		(SELECT string_agg('(' || pg_get_expr(conbin, conrelid) || ') IS NOT FALSE', ' AND ') FROM pg_constraint
			WHERE conrelid = relid AND contype = 'c' AND conislocal), 'true)'), ' OR ')
	FROM pg_partition_tree(c.oid) WHERE isleaf), 'false') END
FROM pg_class c WHERE oid = to_regclass(?)`

// askIdentities gives the statements that let the user move the staging table's own sequences, or not, as with the
// target's. Each is marked with the one that it stands for. Only an empty table loses the right: see Swap.
const askIdentities = `SELECT format('COMMENT ON SEQUENCE %s IS %L;', own, theirs) || CASE
		WHEN has_sequence_privilege(theirs, 'SELECT') AND has_sequence_privilege(theirs, 'UPDATE')
			THEN format('GRANT UPDATE ON SEQUENCE %s TO CURRENT_USER', own)
		WHEN NOT ?::bool THEN format('REVOKE UPDATE ON SEQUENCE %s FROM CURRENT_USER', own) ELSE '' END
	FROM (SELECT ?::text, ?::text) names(staged, target), pg_attribute,
		pg_get_serial_sequence(staged, attname) own, pg_get_serial_sequence(target, attname) theirs
	WHERE attrelid = to_regclass(staged) AND attidentity <> '' AND NOT attisdropped AND theirs IS NOT NULL`

func (d *dialect) Restrict(ctx context.Context, staged, target db.Name) error {
	filled, err := d.db.HasRows(ctx, d.db, staged)
	if err != nil {
		return err
	}
	statements, err := db.Texts(ctx, d.db, askIdentities, filled, syntax.SQL(staged), syntax.SQL(target))
	if err != nil {
		return err
	}
	var rule *string
	if err := d.db.QueryRowContext(ctx, askPartitionRule, syntax.SQL(target)).Scan(&rule); err != nil {
		return err
	}
	if rule != nil {
		const name = `"` + partitionRule + `"`
		statements = append(statements, "ALTER TABLE "+syntax.SQL(staged)+" DROP CONSTRAINT IF EXISTS "+name+
			", ADD CONSTRAINT "+name+" CHECK (("+*rule+") IS TRUE) NOT VALID")
	}
	if statements == nil {
		return nil
	}
	return d.Alter(ctx, statements...)
}

// partitionRule names a staging table's check.
const partitionRule = "towline_partitions"
