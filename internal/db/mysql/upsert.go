package mysql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// startUpsert starts an upsert of the first rows. It returns how many it holds, and how its assignments
// name a new value.
func (d *dialect) startUpsert(s *db.Statement, w db.Write, rows []row.Cells) (n int, fresh func(at int) string) {
	s.Start(w.Table, "INSERT ")
	n = s.Into(w.Columns, rows)
	before, after := "VALUES(", ")"
	if !d.server.Load().mariaDB { // MySQL warns of those
		s.Add(" AS towline_new")
		before, after = "towline_new.", ""
	}
	s.Add(" ON DUPLICATE KEY UPDATE ")
	return n, func(at int) string { return before + w.Table.Quoted[at] + after }
}

// upsert sets some columns of the rows that are stored, and inserts the others.
func (d *dialect) upsert(ctx context.Context, s *db.Statement, w db.Write, set []int) (affected int64, err error) {
	for rows := w.Rows; len(rows) > 0; {
		n, fresh := d.startUpsert(s, w, rows)
		for i, at := range set {
			s.Between(i, ",")
			s.Add(w.Table.Quoted[at], "=", fresh(at))
		}
		more, err := d.run(ctx, s)
		if err == nil {
			err = checkWarnings(ctx, s.Tx, 0)
		}
		if err != nil {
			return 0, err
		}
		affected, rows = affected+more, rows[n:]
	}
	return affected, nil
}

// Overwrite relies on the server's count, which is 2 for a row that it changed, and less for any other.
func (d *dialect) Overwrite(ctx context.Context, s *db.Statement, w db.Write) (bool, error) {
	set := slices.DeleteFunc(slices.Clone(w.Columns), w.Table.InKey)
	if len(set) == 0 {
		return false, nil
	}
	affected, err := d.upsert(ctx, s, w, set)
	return affected == 2*int64(len(w.Rows)), err
}

// tallyBits is the low part of LAST_INSERT_ID() in which an upsert counts its stale rows. The rest
// tells this statement's count from an earlier one's.
const tallyBits = 24

func (d *dialect) Merge(ctx context.Context, s *db.Statement, w db.Write) (stale int64, err error) {
	for from := 0; from < len(w.Rows); {
		n, fresh := d.startUpsert(s, w, w.Rows[from:])
		tally := 1 + rand.Int64N(1<<(62-tallyBits))
		assignNewer(s, w.Columns, fresh, tally)
		if s.Err == nil && from == 0 && n < len(w.Rows) { // a lone statement undoes itself
			s.Err = s.Tx.Save(ctx)
		}
		if s.Err != nil {
			return 0, s.Err
		}
		result, err := s.Tx.ExecContext(ctx, string(s.Text))
		if err != nil && from > 0 {
			err = s.Tx.Undo(ctx, err)
		}
		if err != nil {
			return 0, err
		}
		if id, _ := result.LastInsertId(); id>>tallyBits == tally { // the driver's never fails
			stale += id - tally<<tallyBits
		}
		from += n
	}
	return stale, nil
}

// assignNewer ends an upsert so that it updates the rows that are older. The version is assigned
// last, since each assignment sees those before it. The count of affected rows cannot tell stale
// rows from new ones, so the statement counts them in LAST_INSERT_ID(), which comes with its answer.
func assignNewer(s *db.Statement, columns []int, fresh func(at int) string, tally int64) {
	t := s.Table
	old := func(at int) string { return t.Name + "." + t.Quoted[at] }
	set := slices.DeleteFunc(slices.Clone(columns), func(at int) bool { return at == t.Version || t.InKey(at) })
	if t.Version < 0 {
		for _, at := range set {
			s.Add(t.Quoted[at], "=", fresh(at), ",")
		}
		s.Add(t.Quoted[t.Key.Columns[0]], "=", old(t.Key.Columns[0])) // there may be no other
		return
	}
	stored := old(t.Version)
	ifNewer := "=IF(" + stored + " IS NULL OR " + fresh(t.Version) + ">" + stored + ","
	for _, at := range set {
		s.Add(t.Quoted[at], ifNewer, fresh(at), ",", old(at), "),")
	}
	const count = "LAST_INSERT_ID(1+IF(LAST_INSERT_ID()>>%d=%d,LAST_INSERT_ID(),%d))"
	counted := fmt.Sprintf(count, tallyBits, tally, tally<<tallyBits)
	s.Add(t.Quoted[t.Version], ifNewer, fresh(t.Version), ",IF(", counted, ",", stored, ",", stored, "))")
}
