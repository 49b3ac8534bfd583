package target

import (
	"context"
	"math"
	"slices"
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

// changed returns the columns that an UPDATE of these rows must set: those that differ in any of
// them, and those that the database would otherwise set by itself.
func (s *statement) changed(t *table, columns []int, steps []step) []int {
	differs := make([]bool, len(t.columns))
	for _, st := range steps {
		stored := st.before
		for at, cell := range s.split(st.cells) {
			var old row.Cell
			old, stored = stored.Next()
			differs[at] = differs[at] || t.changes(at, old, cell)
		}
	}
	return slices.DeleteFunc(slices.Clone(columns), func(at int) bool {
		return slices.Contains(t.key.columns, at) || !differs[at] && !t.storage[at].Stamped && !t.triggers
	})
}

// update changes stored rows, which all name the given columns, by their keys alone. Unlike an
// upsert, it cannot touch the row of another key, and needs no value for a required column. Steps that
// are inOrder are written in theirs, and the server checks each row as it goes.
func (s *statement) update(ctx context.Context, t *table, columns []int, steps []step) error {
	limit := 1
	if !t.sqlite() {
		limit = min(max(caseRows, int(math.Sqrt(float64(s.tx.RoundTrip()/comparison)))), maxCaseRows)
	}
	var keys []row.Cells
	var cells []row.Cell
	for len(steps) > 0 {
		n := t.fitting(len(steps), limit, func(i int) int { return len(steps[i].cells) + (len(columns)+2)*(len(steps[i].entry.key)+20) })
		some := steps[:n]
		steps = steps[n:]
		set := s.changed(t, columns, some)
		if len(set) == 0 {
			continue
		}
		keys, cells = keys[:0], cells[:0]
		for _, st := range some {
			keys, cells = append(keys, st.entry.key), st.cells.Split(cells)
		}
		expected := 0 // a strict one may count fewer, where a stored value was not known
		if t.sqlite() {
			s.start(t, "UPDATE OR ABORT ", t.name)
		} else {
			if s.start(t, "UPDATE "); s.lenient {
				s.add("IGNORE ")
				expected = n
			}
			s.from(&t.key)
		}
		s.add(" SET ")
		varying := s.varying(keys)
		for i, at := range set {
			s.between(i, ",")
			s.add(t.quoted[at], "=")
			s.choice(varying, keys, func(i int) { s.value(at, cells[i*len(t.columns)+at]) })
		}
		if s.where(&t.key, keys); n > 1 && some[0].inOrder {
			s.add(" ORDER BY ")
			s.choice(varying, keys, func(i int) { s.text = strconv.AppendInt(s.text, int64(i), 10) })
		}
		if err := s.write(ctx, expected); err != nil {
			return err
		}
	}
	return nil
}

// choice adds the expression that gives each key what value adds for it.
func (s *statement) choice(varying []int, keys []row.Cells, value func(i int)) {
	if len(keys) == 1 {
		value(0)
		return
	}
	x := &s.t.key
	if s.add("CASE "); len(varying) == 1 {
		s.add(x.terms[varying[0]])
	}
	for i, key := range keys {
		if s.add(" WHEN "); len(varying) == 1 {
			s.value(x.columns[varying[0]], s.split(key)[varying[0]])
		} else {
			s.equal(x, varying, key)
		}
		s.add(" THEN ")
		value(i)
	}
	s.add(" END")
}

// upsertable reports whether upsert does the same as update: no other unique index can match, no
// trigger takes the rows for new ones, and they would be fine as such.
func (t *table) upsertable(columns []int) bool {
	for at, c := range t.columns {
		if t.contested[at] || (c.Required() || t.storage[at].AutoIncrement) && !slices.Contains(columns, at) {
			return false
		}
	}
	return !t.sqlite() && !t.ordered && !t.blind
}

// upsert is update by INSERT, which is faster where many columns change.
func (s *statement) upsert(ctx context.Context, t *table, columns, set []int, steps []step) error {
	for len(steps) > 0 {
		steps = steps[s.values(t, columns, steps):]
		fresh := s.onDuplicate(t)
		for i, at := range set {
			s.between(i, ",")
			s.add(t.quoted[at], "=", fresh(at))
		}
		if err := s.write(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

// onDuplicate turns an INSERT into an upsert, and returns how its assignments name a new value.
func (s *statement) onDuplicate(t *table) (fresh func(at int) string) {
	before, after := "VALUES(", ")"
	if t.server.Flavor == db.MySQL {
		s.add(" AS towline_new")
		before, after = "towline_new.", ""
	}
	s.add(" ON DUPLICATE KEY UPDATE ")
	return func(at int) string { return before + t.quoted[at] + after }
}
