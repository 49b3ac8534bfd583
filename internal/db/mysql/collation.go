package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// weighedTexts is how many texts one statement weighs. Each is a column of its result.
const weighedTexts = 500

func (*dialect) Collation(ctx context.Context, s *db.Statement, t *db.Table, _ *db.Key, at int) (
	weighted, padded bool, err error,
) {
	c := t.Columns[at].Type
	if c.Kind != column.Text || c.Collation == "" {
		return false, false, nil
	}
	s.Start(t, "SELECT ")
	addCollated(s, c, []byte("a"))
	s.Add("=")
	addCollated(s, c, []byte("a "))
	err = s.Read(ctx, func(values []driver.Value) { padded = values[0] == int64(1) })
	return !strings.HasSuffix(c.Collation, "_bin"), padded, err
}

// addCollated adds a text as a column of the given type would hold it.
func addCollated(s *db.Statement, c column.Type, text []byte) {
	s.Add("CONVERT(")
	s.Text = appendQuoted(s.Text, text)
	s.Add(" USING ", syntax.Quote(cmp.Or(c.Charset, "utf8mb4")), ") COLLATE ", syntax.Quote(c.Collation))
}

func (*dialect) Weigh(ctx context.Context, s *db.Statement, t *db.Table, at int, texts []row.Cells) (
	weights row.List, err error,
) {
	for len(texts) > 0 && err == nil {
		n := s.Fitting(min(len(texts), weighedTexts), func(i int) int { return 2*len(texts[i]) + 100 })
		s.Start(t, "SELECT ")
		for i, text := range texts[:n] {
			s.Between(i, ",")
			s.Add("WEIGHT_STRING(")
			addCollated(s, t.Columns[at].Type, text)
			s.Add(") w")
		}
		texts = texts[n:]
		err = s.Read(ctx, func(values []driver.Value) {
			for _, value := range values {
				weight, _ := value.([]byte)
				weights = weights.Append(weight)
			}
		})
	}
	return weights, err
}
