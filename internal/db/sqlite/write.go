package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// insertArguments is where an INSERT ends. Longer ones are no faster.
const insertArguments = 500

// Insert skips no rows.
func (*dialect) Insert(ctx context.Context, s *db.Statement, w db.Write) (int64, error) {
	t, verb := w.Table, "INSERT OR ABORT " // whatever ON CONFLICT the table has
	if w.OnRefusal == db.Replace {
		verb = "REPLACE "
	}
	limit := max(insertArguments/max(len(w.Columns), 1), 1)
	if t.Ordered { // foreign keys are checked after the statement, when a later row may satisfy them
		limit = 1
	}
	for rows := w.Rows; len(rows) > 0; {
		n := 1
		s.Start(t, verb)
		if len(w.Columns) == 0 {
			s.Add("INTO ", t.Name, " DEFAULT VALUES")
		} else {
			n = s.Into(w.Columns, rows[:min(len(rows), limit)])
		}
		affected, err := s.Run(ctx)
		if err != nil || affected < int64(n) { // a trigger may ignore one
			return 0, cmp.Or(err, error(db.ErrSkipped))
		}
		rows = rows[n:]
	}
	return 0, nil
}

// Update takes one row at a time.
func (*dialect) Update(ctx context.Context, s *db.Statement, w db.Write) (err error) {
	for i := 0; i < len(w.Rows) && err == nil; i++ {
		if set := w.Part(i, i+1).Changed(); len(set) > 0 {
			s.Start(w.Table)
			s.AddUpdate("UPDATE OR ABORT", set, w.Rows[i])
			_, err = s.Run(ctx)
		}
	}
	return err
}

func (*dialect) Collation(ctx context.Context, s *db.Statement, t *db.Table, k *db.Key, at int) (
	weighted, padded bool, err error,
) {
	if name, indexed := k.Collations[at]; indexed {
		return strings.EqualFold(name, "NOCASE"), strings.EqualFold(name, "RTRIM"), nil
	}
	// The catalog does not tell a column's own collation, but a compound query takes that of its first part.
	s.Start(t, "SELECT x = 'A', x = 'a ' FROM (SELECT ", t.Quoted[at], " AS x FROM ", t.Name,
		" WHERE 0 UNION ALL SELECT 'a')")
	err = s.Read(ctx, func(values []driver.Value) { weighted, padded = values[0] == int64(1), values[1] == int64(1) })
	if db.IsMissingTable(err) { // a dry run only designs its table, which compares bytes
		return false, false, nil
	}
	return weighted, padded, err
}

// Weigh folds texts as NOCASE does.
func (*dialect) Weigh(_ context.Context, _ *db.Statement, _ *db.Table, _ int, texts []row.Cells) (row.List, error) {
	var weights row.List
	for _, text := range texts {
		text = bytes.Clone(text)
		for i, b := range text {
			if b >= 'A' && b <= 'Z' {
				text[i] = b + 'a' - 'A'
			}
		}
		weights = weights.Append(text)
	}
	return weights, nil
}
