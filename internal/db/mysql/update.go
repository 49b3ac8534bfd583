package mysql

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// An UPDATE compares each of its rows with half the others, so a long one is slow, and short ones
// take many round trips. It ends where the two costs meet, within these bounds.
const (
	caseRows, maxCaseRows = 64, 1000
	comparison            = 50 * time.Nanosecond
)

// upsertColumns is how many changed columns make an upsert faster than an UPDATE.
const upsertColumns = 2

func (d *dialect) Update(ctx context.Context, s *db.Statement, w db.Write) error {
	if w.MayUpsert && !w.InOrder && len(w.Rows) > caseRows && w.Table.Upsertable(w.Columns) {
		if set := w.Changed(); len(set) >= upsertColumns {
			_, err := d.upsert(ctx, s, w, set)
			return err
		}
	}
	roundTrip := s.Tx.Conn().(*writingConn).roundTrip
	limit := min(max(caseRows, int(math.Sqrt(float64(roundTrip/comparison)))), maxCaseRows)
	keys := keysOf(s, w)
	for len(keys) > 0 {
		n := s.Fitting(min(len(keys), limit), func(i int) int {
			return len(w.Rows[i]) + (len(w.Columns)+2)*(len(keys[i])+20)
		})
		if err := d.updateSome(ctx, s, w.Part(0, n), keys[:n]); err != nil {
			return err
		}
		w, keys = w.Part(n, len(keys)), keys[n:]
	}
	return nil
}

func keysOf(s *db.Statement, w db.Write) []row.Cells {
	var arena row.Arena
	keys := make([]row.Cells, len(w.Rows))
	for i, cells := range w.Rows {
		keys[i], _ = arena.Pick(s.Head(cells, w.Table.Key.Columns), w.Table.Key.Columns)
	}
	return keys
}

// updateSome changes rows in one UPDATE. Unlike an upsert, that cannot touch the row of another key, and
// needs no value for a required column. The server checks each row as it goes.
func (d *dialect) updateSome(ctx context.Context, s *db.Statement, w db.Write, keys []row.Cells) error {
	t, set := w.Table, w.Changed()
	if len(set) == 0 {
		return nil
	}
	cells := make([]row.Cell, 0, len(keys)*len(t.Columns))
	for _, r := range w.Rows {
		cells = r.Split(cells)
	}
	s.Start(t, "UPDATE ")
	s.By(&t.Key)
	s.Add(" SET ")
	varying := s.Varying(keys)
	for i, at := range set {
		s.Between(i, ",")
		s.Add(t.Quoted[at], "=")
		addChoice(s, varying, keys, func(i int) { d.AddValue(s, at, cells[i*len(t.Columns)+at]) })
	}
	s.Where(&t.Key, keys)
	if w.InOrder && len(keys) > 1 {
		s.Add(" ORDER BY ")
		addChoice(s, varying, keys, func(i int) { s.Text = strconv.AppendInt(s.Text, int64(i), 10) })
	}
	if _, err := d.run(ctx, s); err != nil {
		return err
	}
	return checkWarnings(ctx, s.Tx, 0)
}

// addChoice adds the expression that gives each key what value adds for it.
func addChoice(s *db.Statement, varying []int, keys []row.Cells, value func(i int)) {
	if len(keys) == 1 {
		value(0)
		return
	}
	k := &s.Table.Key
	s.Add("CASE ")
	if len(varying) == 1 {
		s.Add(k.Terms[varying[0]])
	}
	for i, key := range keys {
		s.Add(" WHEN ")
		if len(varying) == 1 {
			s.Value(k.Columns[varying[0]], key.At(varying[0]))
		} else {
			s.Equal(k, varying, key)
		}
		s.Add(" THEN ")
		value(i)
	}
	s.Add(" END")
}
