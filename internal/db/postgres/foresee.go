package postgres

import (
	"context"
	"database/sql/driver"
	"slices"

	"github.com/towline/towline/internal/db"
)

// askRuled gives the columns that a table's checks and foreign keys name.
const askRuled = `SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY(conkey)
	WHERE conrelid = $1::regclass AND contype IN ('c', 'f')`

// Foresee sends only the columns that some rule names.
func (*dialect) Foresee(ctx context.Context, s *db.Statement, w db.Write) (suspects []int, err error) {
	ruled, err := db.Texts(ctx, s.Tx, askRuled, w.Table.Name)
	w.Columns = slices.DeleteFunc(slices.Clone(w.Columns), func(at int) bool {
		return !slices.Contains(ruled, w.Table.Columns[at].Name)
	})
	if err != nil || len(w.Columns) == 0 {
		return nil, err
	}
	r, err := readRules(ctx, s, w)
	if err != nil {
		return nil, err
	}
	first := 0
	err = s.Tx.Try(ctx, func() error {
		return inParts(s, w, func(part db.Write) error {
			s.Add("SELECT place FROM (SELECT row_number() OVER () - 1, ")
			r.add(s, w.Columns, w.Columns)
			s.Add(" FROM ")
			addRows(s, w.Columns, part.Rows, w.Columns)
			s.Add(") judged(place, passes) WHERE NOT passes")
			err := s.Read(ctx, func(v []driver.Value) { suspects = append(suspects, first+int(v[0].(int64))) })
			first += len(part.Rows)
			return err
		})
	})
	if db.IsReject(err) { // a rule fails on some value
		return nil, nil
	}
	return suspects, err
}
