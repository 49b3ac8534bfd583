package postgres

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
)

// Skipping refused rows. The server can only skip duplicates, so the statement itself leaves out the rows that a
// check or a foreign key would refuse. Its caller proves each of those by writing it alone. What the
// statement does not foresee fails it, as it would any other.

// askRules gives the conditions on a row n that the catalog has for some of a table's columns, and
// whether ON CONFLICT may be used.
const askRules = `WITH named AS (SELECT * FROM pg_attribute WHERE attrelid = $1::regclass
	AND attname = ANY($2::name[])),
	rules AS (SELECT * FROM pg_constraint WHERE conrelid = $1::regclass AND conkey <@ ARRAY(SELECT attnum FROM named))
SELECT concat_ws(' AND ', 'true',
	(SELECT string_agg(format('n.%I IS NOT NULL', attname), ' AND ') FROM named WHERE attnotnull),
	(SELECT string_agg('(' || pg_get_expr(conbin, conrelid) || ') IS NOT FALSE', ' AND ') FROM rules
		WHERE contype = 'c'),
	(SELECT string_agg((
		SELECT format('(%s OR EXISTS (SELECT FROM %s r WHERE %s))',
			string_agg(format('n.%I IS NULL', a.attname), ' OR '),
			confrelid::regclass, string_agg(format('r.%I = n.%I', r.attname, a.attname), ' AND '))
		FROM unnest(conkey, confkey) pair(own, theirs) JOIN named a ON a.attnum = own
		JOIN pg_attribute r ON r.attrelid = confrelid AND r.attnum = theirs), ' AND ')
	FROM rules WHERE contype = 'f' AND conparentid = 0 AND has_table_privilege(confrelid, 'SELECT')
		AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = confrelid), 'USAGE'))),
	NOT EXISTS (SELECT FROM pg_index WHERE indrelid = $1::regclass AND NOT indimmediate)`

// rules is the answer to askRules.
type rules struct {
	conditions      string
	skipsDuplicates bool
}

func readRules(ctx context.Context, s *db.Statement, w db.Write) (r rules, err error) {
	var names []string
	for _, at := range w.Columns {
		names = append(names, w.Table.Columns[at].Name)
	}
	err = s.Tx.QueryRowContext(ctx, askRules, w.Table.Name, textArray(names)).Scan(&r.conditions, &r.skipsDuplicates)
	return r, err
}

// add adds the condition that a row passes. Of its columns, those of fresh are in the rows v, and the
// others in the table t.
func (r rules) add(s *db.Statement, columns, fresh []int) {
	s.Add("(SELECT ", r.conditions, " FROM (SELECT ")
	for i, at := range columns {
		s.Between(i, ",")
		if slices.Contains(fresh, at) {
			s.Add(given(s.Table, at), " AS ", s.Table.Quoted[at])
		} else {
			s.Add("t.", s.Table.Quoted[at])
		}
	}
	s.Add(") n)")
}

// insertSkipping tries the bulk path first, unless rows were skipped in the table's last write.
func (d *dialect) insertSkipping(ctx context.Context, s *db.Statement, w db.Write) (skipped int64, err error) {
	if _, refuses := d.refusing.Load(w.Table.Name); !refuses {
		if err := s.Tx.Try(ctx, func() error { return insertAll(ctx, s, w) }); !db.IsReject(err) {
			return 0, err
		}
	}
	r, err := readRules(ctx, s, w)
	if err != nil {
		return 0, err
	}
	t := w.Table
	err = inParts(s, w, func(part db.Write) error {
		s.Add("INSERT INTO ", t.Name, " (", list(t, w.Columns), ") OVERRIDING SYSTEM VALUE SELECT ")
		addGiven(s, w.Columns)
		s.Add(" FROM ")
		addRows(s, w.Columns, part.Rows, w.Columns)
		s.Add(" WHERE ")
		r.add(s, w.Columns, w.Columns)
		if r.skipsDuplicates {
			s.Add(" ON CONFLICT DO NOTHING")
		}
		written, err := s.Run(ctx)
		skipped += int64(len(part.Rows)) - written
		return err
	})
	if d.refusing.Delete(t.Name); err == nil && skipped > 0 {
		d.refusing.Store(t.Name, true)
	}
	return skipped, err
}
