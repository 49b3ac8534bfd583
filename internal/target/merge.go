package target

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// tallyBits is the low part of LAST_INSERT_ID() in which an upsert counts its stale rows. The rest
// tells this statement's count from an earlier one's.
const tallyBits = 24

// Merge is Apply for rows of one table that come in a steady stream. Where it can, it keeps one row
// for each key and writes those in one statement, with no read before it and no question after it.
// Rows that gave way to another are then in no count, and Unchanged counts only stale rows.
func (l *Loader) Merge(ctx context.Context, tx *db.Tx, rows []row.Row) (Outcome, error) {
	if len(rows) == 0 {
		return Outcome{}, nil
	}
	t, err := l.table(ctx, rows[0].Shard, tx)
	if err != nil {
		return Outcome{}, err
	}
	s := newStatement(tx)
	defer s.release()
	if columns := s.blindColumns(t, rows); columns != nil {
		steps, late := s.winners(t, rows)
		stale, err := s.upsertBlindly(ctx, t, columns, steps)
		if err == nil || db.Classify(err) != db.Reject {
			return Outcome{Counts: job.Counts{Written: int64(len(steps)) - stale, Unchanged: late + stale}}, l.failed(err)
		}
	}
	return l.Apply(ctx, tx, rows)
}

// blindColumns returns the columns that every row names, if an upsert that looks at nothing ends
// as Apply would. The rows' values fit the job's columns, so a table that has exactly those has
// nothing to warn of. An upsert would use up a number for each row where the table gives them out.
func (s *statement) blindColumns(t *table, rows []row.Row) []int {
	if t == nil || t.differs {
		return nil
	}
	cells := s.split(rows[0].Cells)
	columns := slices.DeleteFunc(everyColumn(t.columns), func(at int) bool { return cells[at].State == row.Absent })
	odd := func(r row.Row) bool { return !r.Cells.SameShape(rows[0].Cells) || len(r.Cells) > t.server.MaxPacket/4 }
	if !t.upsertable(columns) || t.version >= 0 && !slices.Contains(columns, t.version) || slices.ContainsFunc(rows, odd) {
		return nil
	}
	return columns
}

// winners returns each key's last or newest row, and how many rows came after a newer one.
func (s *statement) winners(t *table, rows []row.Row) (steps []step, late int64) {
	type winner struct {
		step    int
		version row.Cell
	}
	byKey := make(map[string]winner, len(rows))
	var key row.Cells
	for i := range rows {
		cells, next := s.split(rows[i].Cells), winner{step: len(steps)}
		if key, _ = t.key.appendKey(key[:0], cells); t.version >= 0 {
			next.version = cells[t.version]
		}
		if last, seen := byKey[string(key)]; seen {
			if t.version >= 0 && !t.newer(next.version, last.version) {
				late++
				continue
			}
			steps[last.step].t = nil
		}
		byKey[string(key)], steps = next, append(steps, step{t: t, cells: rows[i].Cells})
	}
	steps = slices.DeleteFunc(steps, func(st step) bool { return st.t == nil })
	// Writers that lock in one order do not deadlock. Without a version, though, the order of
	// arrival must decide between two spellings of one key.
	if t.version >= 0 || !t.looseKey() {
		s.sort(t, t.keyOrder, steps)
	}
	return steps, late
}

// upsertBlindly writes rows under the version rule, and returns how many were stale. After a
// Reject outcome none of them is written.
func (s *statement) upsertBlindly(ctx context.Context, t *table, columns []int, steps []step) (stale int64, err error) {
	for from := 0; from < len(steps); {
		n := s.values(t, columns, steps[from:])
		if from == 0 && n < len(steps) {
			if _, err := s.tx.Run(ctx, "SAVEPOINT towline_merge", nil); err != nil {
				return 0, err
			}
		}
		tally := 1 + rand.Int64N(1<<(62-tallyBits))
		s.assignNewer(t, columns, tally)
		result, err := s.tx.ExecContext(ctx, string(s.text))
		if err != nil {
			if from > 0 && db.Classify(err) == db.Reject {
				if _, err := s.tx.Run(ctx, "ROLLBACK TO SAVEPOINT towline_merge", nil); err != nil {
					return 0, err
				}
			}
			return 0, err
		}
		if id, _ := result.LastInsertId(); id>>tallyBits == tally { // the driver's never fails
			stale += id - tally<<tallyBits
		}
		from += n
	}
	return stale, nil
}

// assignNewer ends an INSERT so that it updates the rows that are older. The version is assigned
// last, since each assignment sees those before it. The count of affected rows cannot tell stale
// rows from new ones, so the statement counts them in LAST_INSERT_ID(), which comes with its answer.
func (s *statement) assignNewer(t *table, columns []int, tally int64) {
	fresh := s.onDuplicate(t)
	old := func(at int) string { return t.name + "." + t.quoted[at] }
	set := slices.DeleteFunc(slices.Clone(columns), func(at int) bool { return at == t.version || slices.Contains(t.key.columns, at) })
	if t.version < 0 {
		for _, at := range set {
			s.add(t.quoted[at], "=", fresh(at), ",")
		}
		s.add(t.quoted[t.key.columns[0]], "=", old(t.key.columns[0])) // there may be no other
		return
	}
	ifNewer := "=IF(" + old(t.version) + " IS NULL OR " + fresh(t.version) + ">" + old(t.version) + ","
	for _, at := range set {
		s.add(t.quoted[at], ifNewer, fresh(at), ",", old(at), "),")
	}
	count := "LAST_INSERT_ID(1+IF(LAST_INSERT_ID()>>" + strconv.Itoa(tallyBits) + "=" + strconv.FormatInt(tally, 10) +
		",LAST_INSERT_ID()," + strconv.FormatInt(tally<<tallyBits, 10) + "))"
	s.add(t.quoted[t.version], ifNewer, fresh(t.version), ",IF(", count, ",", old(t.version), ",", old(t.version), "))")
}
