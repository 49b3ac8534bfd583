package target

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

var logInHistory = job.ChangeLog{Table: "history", Job: "job", Run: "run"}

func newLoggedRun(t *testing.T, d testkit.Database, spec job.Target) *run {
	t.Helper()
	spec.Changes = logInHistory
	r := newRun(t, d, spec)
	if _, err := Create(t.Context(), r.db, spec, nil, false); err != nil {
		t.Fatal(err)
	}
	return r
}

// history returns each key's entries in their order, as "kind old → new".
func history(t *testing.T, d testkit.Database, columns ...string) map[string][]string {
	t.Helper()
	show := func(text string) string {
		var values map[string]*string
		if text == null {
			return ""
		} else if err := json.Unmarshal([]byte(text), &values); err != nil {
			t.Fatal(err)
		}
		cells := slices.Repeat([]string{null}, len(columns))
		for i, name := range columns {
			if values[name] != nil {
				cells[i] = *values[name]
			}
		}
		return strings.Join(cells, "|")
	}
	entries := map[string][]string{}
	for _, e := range d.Rows(t, "SELECT sku, change_kind, old_row, new_row FROM history ORDER BY change_id") {
		key := strings.ToLower(e[0])
		entries[key] = append(entries[key], fmt.Sprint(e[1], " ", show(e[2]), " → ", show(e[3])))
	}
	return entries
}

// reviewedModel is a table (sku, stock, code, gone) that takes one record at a time, under a check.
type reviewedModel struct {
	unique  bool
	rows    map[string][4]string
	entries map[string][]string
	out     Outcome
}

const modelCheck = "stock != 9 and (old == nil or stock >= old.stock - 1)"

func (m *reviewedModel) take(mode job.Mode, line int64, r [4]string) {
	key := strings.ToLower(r[0])
	old, found := m.rows[key]
	if !found && mode == job.Update {
		m.out.Unmatched++
		return
	}
	next := old
	if !found {
		next = [4]string{r[0], "5", null, "0"}
	}
	for i := 1; i < 3; i++ {
		if r[i] != absent {
			next[i] = r[i]
		}
	}
	next[3] = "0"
	stock, _ := strconv.Atoi(next[1])
	before, _ := strconv.Atoi(old[1])
	refused := stock == 9 || found && stock < before-1 || stock < 0
	for other, o := range m.rows {
		refused = refused || m.unique && other != key && o[2] == next[2] && next[2] != null
	}
	switch {
	case refused:
		m.out.Rejects = append(m.out.Rejects, job.Reject{Line: line})
	case next == old:
		m.out.Unchanged++
	default:
		m.out.Written++
		m.log(key, map[bool]string{true: "update", false: "insert"}[found], next)
	}
}

func (m *reviewedModel) log(key, kind string, next [4]string) {
	old := m.rows[key]
	entry := fmt.Sprint(kind, " ", strings.Trim(strings.Join(old[:], "|"), "|"), " → ", strings.Join(next[:], "|"))
	m.rows[key], m.entries[key] = next, append(m.entries[key], entry)
}

func TestAReviewedJobEndsAndLogsAsIfSerial(t *testing.T) {
	t.Parallel()
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		for seed := range uint64(4) {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { checkReviewed(t, d, seed) })
		}
	})
}

func checkReviewed(t *testing.T, d testkit.Database, seed uint64) {
	r := rand.New(rand.NewPCG(seed, uint64(len(d.Kind))))
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	m := reviewedModel{unique: seed%2 == 1, rows: map[string][4]string{}, entries: map[string][]string{}}
	keys, unique := []int{8, 80}[seed/2], map[bool]string{true: ", UNIQUE (code)"}[m.unique]
	d.Run(t, "DROP TABLE IF EXISTS t", "DROP TABLE IF EXISTS history", "CREATE TABLE t (sku "+caseless(d)+
		" NOT NULL PRIMARY KEY, stock INT NOT NULL DEFAULT 5 CHECK (stock >= 0), code INT, gone INT DEFAULT 0"+unique+
		")")
	for _, mode := range []job.Mode{job.Sync, job.Update, job.Sync, job.Upsert} {
		spec := job.Target{Table: "t", Mode: mode, Check: modelCheck,
			OnMissing: []job.Pair{{Column: "gone", Value: "1"}}}
		run, batches, line := newLoggedRun(t, d, spec), make([][]row.Row, 4), int64(0)
		m.out = Outcome{}
		for i := range batches {
			for range r.IntN(30) {
				line++
				cells := [4]string{
					fmt.Sprint(pick("k", "k", "K"), r.IntN(keys)), pick("-1", "0", "1", "2", "3", "4", "9", absent),
					pick(null, absent, absent, fmt.Sprint(r.IntN(keys/2))), absent,
				}
				batches[i] = append(batches[i], row.Row{Line: line, Cells: cellsOf(cells[:]...)})
				m.take(mode, line, cells)
			}
		}
		wantOutcome(t, run.writeAll(batches, 3), m.out.Written, m.out.Unchanged, m.out.Unmatched,
			lines(m.out.Rejects)...)

		var missing []row.Cells
		var want []string
		var marked int64
		for _, key := range slices.Sorted(maps.Keys(m.rows)) {
			next := m.rows[key]
			if r.IntN(3) == 0 {
				if missing = append(missing, cellsOf(next[0])); next[3] == "0" {
					next[3], marked = "1", marked+1
					m.log(key, "mark", next)
				}
			}
			want = append(want, strings.Join(next[:], "|"))
		}
		if got := run.delete(missing); got.Deleted != marked {
			t.Fatalf("got %+v, want %d marked", got, marked)
		}
		wantRows(t, d, "SELECT * FROM t ORDER BY sku", want...)
		if got := history(t, d, "sku", "stock", "code", "gone"); !maps.EqualFunc(got, m.entries, slices.Equal) {
			t.Fatalf("the log has\n%q, want\n%q", got, m.entries)
		}
	}
}

func (r *run) delete(keys []row.Cells) (d job.Deletion) {
	r.t.Helper()
	err := r.db.Transact(r.t.Context(), func(tx *db.Tx) (err error) {
		d, err = DeleteKeys(r.t.Context(), tx, r.spec, r.target, keys)
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return d
}

func TestARecordThatFailsItsCheckLandsNoRow(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		for _, mode := range []job.Mode{job.Append, job.Upsert} {
			d.Run(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t (sku VARCHAR(9) PRIMARY KEY, n INT)")
			r := newRun(t, d, job.Target{Table: "t", Mode: mode, Check: "n > 0"})
			wantOutcome(t, r.write(rowsOf("a|1", "+b|0", "c|1", "+d|1", "a|2")), 3, 0, 0, 1)
			wantRows(t, d, "SELECT * FROM t ORDER BY sku", "a|2", "c|1", "d|1")
		}
	})
}

func TestLargeStoredRowsAreLoggedAFewAtATime(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		const rows, size = 150, 60_000
		d.Run(t, "CREATE TABLE t (sku VARCHAR(9) PRIMARY KEY, n INT, photo TEXT)")
		var large, small []string
		var keys []row.Cells
		for i := range rows {
			large = append(large, fmt.Sprint(i, "|1|", strings.Repeat("x", size)))
			small, keys = append(small, fmt.Sprint(i, "|2|", absent)), append(keys, cellsOf(strconv.Itoa(i)))
		}
		newRun(t, d, job.Target{Table: "t", Mode: job.Sync}).write(rowsOf(large...))
		r := newLoggedRun(t, d, job.Target{Table: "t", Mode: job.Sync})
		wantOutcome(t, r.write(rowsOf(small...)), rows, 0, 0)
		r.delete(keys)
		entries, photo := history(t, d, "n", "photo"), strings.Repeat("x", size)
		want := []string{"update 1|" + photo + " → 2|" + photo, "delete 2|" + photo + " → "}
		for i := range rows {
			if got := entries[strconv.Itoa(i)]; !slices.Equal(got, want) {
				t.Fatalf("row %d has %.40q", i, got)
			}
		}
	})
}

func TestARefusedDeleteIsNotLogged(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (sku VARCHAR(9) PRIMARY KEY)", "INSERT INTO t VALUES ('a'), ('b')",
			"CREATE TABLE orders (sku VARCHAR(9), FOREIGN KEY (sku) REFERENCES t (sku))", "INSERT INTO orders VALUES "+
				"('a')")
		r := newLoggedRun(t, d, job.Target{Table: "t", Mode: job.Sync})
		if got := r.delete([]row.Cells{cellsOf("a"), cellsOf("b"), cellsOf("c")}); got.Deleted != 1 ||
			len(got.Refused) != 1 {
			t.Errorf("got %+v", got)
		}
		wantRows(t, d, "SELECT sku, change_kind FROM history", "b|delete")
	})
}

func TestARowThatATriggerAddsIsCheckedAsStored(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.SQLite)
	d.Run(t, "CREATE TABLE t (sku TEXT PRIMARY KEY, n INT)",
		"CREATE TRIGGER twin AFTER INSERT ON t WHEN NEW.sku = 'a' BEGIN INSERT INTO t VALUES ('b', 9); END")
	r := newLoggedRun(t, d, job.Target{Table: "t", Mode: job.Upsert, Check: "old == nil or n > old.n"})
	wantOutcome(t, r.write(rowsOf("a|1", "b|2")), 1, 0, 0, 2)
	wantRows(t, d, "SELECT sku FROM history", "a")
}
