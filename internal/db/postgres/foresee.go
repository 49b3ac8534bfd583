package postgres

import (
	"context"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

func (*dialect) Checks(ctx context.Context, q db.Querier, t *db.Table) ([]string, error) {
	return db.Texts(ctx, q, `SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint
		WHERE conrelid = ?::regclass AND contype = 'c'`, t.Name)
}

func (*dialect) AddNumbered(s *db.Statement, columns []int, rows []row.Cells) {
	s.Add("(SELECT row_number() OVER (), ")
	addGiven(s, columns)
	s.Add(" FROM ")
	addRows(s, columns, rows, columns)
	s.Add(") n(towline_place, ", s.Table.List(columns), ")")
}
