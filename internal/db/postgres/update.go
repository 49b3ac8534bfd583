package postgres

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

func (*dialect) Update(ctx context.Context, s *db.Statement, w db.Write) (err error) {
	set := w.Changed()
	switch {
	case len(set) == 0:
		return nil
	case w.InOrder, w.Table.Ordered:
		err = oneByOne(ctx, s, w, false, func(i int) {
			if set := w.Part(i, i+1).Changed(); len(set) > 0 {
				s.AddUpdate("UPDATE", set, w.Rows[i])
			}
		})
	default:
		err = inParts(s, w, func(part db.Write) error {
			addUpdate(s, set, part.Rows)
			_, err := s.Run(ctx)
			return err
		})
	}
	if err != nil {
		return nameColumn(err, w)
	}
	w.Columns = set
	return advanceSequences(ctx, s, w)
}

// addUpdate adds an UPDATE of the table t from the rows v.
func addUpdate(s *db.Statement, set []int, rows []row.Cells) {
	t := s.Table
	s.Add("UPDATE ", t.Name, " AS t SET ")
	for i, at := range set {
		s.Between(i, ",")
		s.Add(t.Quoted[at], "=", given(t, at))
	}
	s.Add(" FROM ")
	columns := slices.Concat(t.Key.Columns, set)
	addRows(s, columns, rows, columns)
	s.Add(" WHERE ")
	for part, at := range t.Key.Columns {
		s.Between(part, " AND ")
		s.Add("t.", t.Key.Terms[part], "=", given(t, at))
	}
}

// Overwrite inserts nothing, since its caller takes all back unless every row changed a stored one.
func (*dialect) Overwrite(ctx context.Context, s *db.Statement, w db.Write) (allChanged bool, err error) {
	t := w.Table
	set := slices.DeleteFunc(slices.Clone(w.Columns), t.InKey)
	rounds, changed := roundsOf(s, w), 0
	respelled := slices.ContainsFunc(t.Key.Columns, func(at int) bool { return t.Storage[at].Weight != "" })
	if len(set) == 0 || len(rounds) > 1 && respelled { // rounds could put two spellings of a key out of order
		return false, nil
	}
	for _, round := range rounds {
		err := inParts(s, round, func(part db.Write) error {
			addUpdate(s, set, part.Rows)
			s.Add(" AND (")
			for i, at := range set { // as text, since json has no equality and others hold different values equal
				s.Between(i, " OR ")
				s.Add("t.", t.Quoted[at], `::text COLLATE "C" IS DISTINCT FROM `, given(t, at), "::text")
			}
			s.Add(")")
			n, err := s.Run(ctx)
			changed += int(n)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	w.Columns = set
	return changed == len(w.Rows), advanceSequences(ctx, s, w)
}

// roundsOf divides rows so that a key's next one comes in the next round. A statement changes a row only once.
func roundsOf(s *db.Statement, w db.Write) (rounds []db.Write) {
	seen := make(map[string]int, len(w.Rows))
	var key row.Cells
	for _, cells := range w.Rows {
		key, _ = w.Table.Key.Append(key[:0], s.Head(cells, w.Table.Key.Columns))
		n := seen[string(key)]
		if seen[string(key)]++; n == len(rounds) {
			rounds = append(rounds, db.Write{Table: w.Table, Columns: w.Columns})
		}
		rounds[n].Rows = append(rounds[n].Rows, cells)
	}
	return rounds
}

func (*dialect) Merge(ctx context.Context, s *db.Statement, w db.Write) (stale int64, err error) {
	t := w.Table
	set := slices.DeleteFunc(slices.Clone(w.Columns), t.InKey)
	err = s.Tx.Try(ctx, func() error {
		return inParts(s, w, func(part db.Write) error {
			addInsert(s, w.Columns, part.Rows)
			s.Add(" ON CONFLICT (", t.List(t.Key.Columns), ") DO ")
			if len(set) == 0 {
				s.Add("NOTHING")
			} else {
				s.Add("UPDATE SET ")
			}
			for i, at := range set {
				s.Between(i, ",")
				s.Add(t.Quoted[at], "=excluded.", t.Quoted[at])
			}
			if t.Version >= 0 {
				version := t.Quoted[t.Version]
				s.Add(" WHERE excluded.", version, " IS NOT NULL AND (excluded.", version, " <= t.", version,
					") IS NOT TRUE")
			}
			written, err := s.Run(ctx)
			if t.Version >= 0 {
				stale += int64(len(part.Rows)) - written
			}
			return onConflictFailure(err)
		})
	})
	if err != nil {
		return 0, err
	}
	return stale, advanceSequences(ctx, s, w)
}
