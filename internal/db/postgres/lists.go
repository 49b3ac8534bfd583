package postgres

import (
	"context"
	"database/sql/driver"
	"strconv"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Many rows go into a statement as one array for each column. The server parses and plans that in a fraction of
// the time that it takes over a list of values.

// addArray adds a literal that holds one cell of each row, as values of a column.
func addArray(s *db.Statement, at int, rows []row.Cells, cell int) {
	t := &s.Table.Columns[at].Type
	var room []byte
	s.Add("'{")
	for i, cells := range rows {
		s.Between(i, ",")
		if c := cells.At(cell); c.State == row.Present {
			s.Text = appendElement(s.Text, input(&room, t, c.Data), &listEscapes)
		} else {
			s.Add("NULL")
		}
	}
	s.Add("}'")
}

// isListable reports whether a column's values can be the elements of an array of its own type.
func isListable(t *db.Table, at int) bool {
	return t.Columns[at].Type.Kind != column.Array && t.Columns[at].Type.Declared == ""
}

// addRows adds a table v of some cells of rows. Each is a value of one of columns, which given(at) names.
func addRows(s *db.Statement, columns []int, rows []row.Cells, cells []int) {
	s.Add("unnest(")
	for i, at := range columns {
		s.Between(i, ",")
		addArray(s, at, rows, cells[i])
		if isListable(s.Table, at) {
			s.Add("::", s.Table.Storage[at].Cast, "[]")
		} else {
			s.Add("::text[]")
		}
	}
	s.Add(") v(")
	for i, at := range columns {
		s.Between(i, ",")
		s.Add("c", strconv.Itoa(at))
	}
	s.Add(")")
}

// given returns a column's value in the table of addRows.
func given(t *db.Table, at int) string { return "v.c" + strconv.Itoa(at) + "::" + t.Storage[at].Cast }

func addGiven(s *db.Statement, columns []int) {
	for i, at := range columns {
		s.Between(i, ",")
		s.Add(given(s.Table, at))
	}
}

func (*dialect) AddList(s *db.Statement, k *db.Key, parts []int, keys []row.Cells) {
	if part := parts[0]; len(parts) == 1 && isListable(s.Table, k.Columns[part]) {
		s.Add(k.Terms[part], " = ANY(")
		addArray(s, k.Columns[part], keys, part)
		s.Add("::", s.Table.Storage[k.Columns[part]].Cast, "[])")
		return
	}
	var columns []int
	s.Add("(")
	for i, part := range parts {
		s.Between(i, ",")
		s.Add(k.Terms[part])
		columns = append(columns, k.Columns[part])
	}
	s.Add(") IN (SELECT ")
	addGiven(s, columns)
	s.Add(" FROM ")
	addRows(s, columns, keys, parts)
	s.Add(")")
}

func (*dialect) Collation(_ context.Context, _ *db.Statement, t *db.Table, _ *db.Key, at int) (bool, bool, error) {
	return t.Storage[at].Weight != "", false, nil
}

// Weigh gives a text that its column would refuse the weight of its own bytes.
func (d *dialect) Weigh(ctx context.Context, s *db.Statement, t *db.Table, at int, texts []row.Cells) (
	weights row.List, err error,
) {
	if len(texts) == 0 {
		return nil, nil
	}
	s.Start(t, "SELECT ", t.Storage[at].Weight, " FROM unnest('{")
	for i, text := range texts {
		s.Between(i, ",")
		s.Text = appendElement(s.Text, text, &listEscapes)
	}
	s.Add("}'::text[]) WITH ORDINALITY list(v, n) ORDER BY n")
	err = s.Tx.Try(ctx, func() error {
		return s.Read(ctx, func(values []driver.Value) { weights = weights.Append(values[0].([]byte)) })
	})
	switch {
	case !db.IsReject(err):
		return weights, err
	case len(texts) == 1:
		return row.List{}.Append(texts[0]), nil
	}
	if weights, err = d.Weigh(ctx, s, t, at, texts[:len(texts)/2]); err != nil {
		return nil, err
	}
	more, err := d.Weigh(ctx, s, t, at, texts[len(texts)/2:])
	return append(weights, more...), err
}
