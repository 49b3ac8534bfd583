package target

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// model is a table (sku, stock, code, note) written one record at a time. Its sku ignores case and
// its stock is required.
type model struct {
	mode    job.Mode
	checked bool // stock is not negative
	unique  bool // code is unique
	rows    map[string][4]string
	out     Outcome
}

func (m *model) record(line int64, rows [][4]string) {
	before, counts := maps.Clone(m.rows), m.out
	for _, r := range rows {
		if !m.row(r) {
			m.rows, m.out = before, counts
			m.out.Rejects = append(m.out.Rejects, job.Reject{Line: line})
			return
		}
	}
}

func (m *model) row(r [4]string) bool {
	key := strings.ToLower(r[0])
	stored, found := m.rows[key]
	next := stored
	switch {
	case found && m.mode == job.Append:
		return false
	case !found && m.mode == job.Update:
		m.out.Unmatched++
		return true
	case !found:
		next = [4]string{r[0], absent, null, null}
	}
	for i := 1; i < len(r); i++ {
		if r[i] != absent {
			next[i] = r[i]
		}
	}
	if next[1] == absent || m.checked && next[1] == "-1" {
		return false
	}
	for other, o := range m.rows {
		if m.unique && other != key && o[2] == next[2] && next[2] != null {
			return false
		}
	}
	m.rows[key] = next
	m.out.Written++ // or unchanged: a default that is written again may count as either
	return true
}

func (m *model) table() (texts []string) {
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		r := m.rows[key]
		texts = append(texts, strings.Join(r[:], "|"))
	}
	return texts
}

func randomRow(r *rand.Rand, keys int) [4]string {
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	return [4]string{
		fmt.Sprintf("%s%03d", pick("k", "k", "k", "K"), r.IntN(keys)),
		pick("1", "1", "1", "1", "1", "2", "2", "2", "-1", absent),
		pick(null, null, absent, absent, fmt.Sprint(r.IntN(keys/4+2))),
		pick("a", "a", "a", "b", absent),
	}
}

func TestAsIfSerial(t *testing.T) {
	t.Parallel()
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		for seed := range uint64(serialSeeds) {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { checkSerial(t, d, seed) })
		}
	})
}

// From firstLoadSeed on, rows are mostly new and name every column, as in a table's first load.
const serialSeeds, firstLoadSeed = 10, 8

func checkSerial(t *testing.T, d testkit.Database, seed uint64) {
	r := rand.New(rand.NewPCG(seed, uint64(len(d.Kind))))
	m := model{checked: seed%4 > 1, unique: seed%4 == 3, rows: map[string][4]string{}}
	firstLoad := seed >= firstLoadSeed
	m.checked, m.unique = m.checked || firstLoad, m.unique || firstLoad
	guards := ""
	if m.checked {
		guards = ", CHECK (stock >= 0)"
	}
	if m.unique {
		guards += ", UNIQUE (code)"
	}
	d.Run(t, "DROP TABLE IF EXISTS t",
		"CREATE TABLE t (sku "+caseless(d)+" NOT NULL PRIMARY KEY, stock INT NOT NULL, code INT, note VARCHAR(9)"+
			guards+")")
	keys := []int{6, 60, 600}[seed%3]
	if firstLoad {
		keys = 1000
	}
	for range 4 {
		m.mode, m.out = []job.Mode{job.Append, job.Upsert, job.Sync, job.Sync, job.Update}[r.IntN(5)], Outcome{}
		// Plain records take the ways that are fastest, and the others the way that is always right.
		plain := r.IntN(3) > 0 || firstLoad
		batches := make([][]row.Row, 6)
		var line int64
		for i := range batches {
			for range r.IntN(25) {
				line++
				rows := make([][4]string, 1+r.IntN(8)/6*r.IntN(3))
				if plain {
					rows = rows[:1]
				}
				for j := range rows {
					if rows[j] = randomRow(r, keys); plain && r.IntN(40) > 0 {
						rows[j][0], rows[j][1] = strings.ToLower(rows[j][0]), strings.Replace(rows[j][1], absent, "3",
							1)
					}
					if firstLoad {
						rows[j] = [4]string{rows[j][0], strings.Replace(rows[j][1], absent, "3", 1),
							fmt.Sprint(r.IntN(keys / 4)), "a"}
					}
					batches[i] = append(batches[i], row.Row{Line: line, More: j > 0, Cells: cellsOf(rows[j][:]...)})
				}
				m.record(line, rows)
			}
		}
		run := newRun(t, d, job.Target{Table: "t", Mode: m.mode})
		var others []*Loader
		if r.IntN(5) == 0 {
			others = append(others, NewLoader(run.db, run.spec, run.target, nil))
		}
		got := run.writeAll(batches, 1+r.IntN(4), others...)
		got.Written, got.Unchanged = got.Written+got.Unchanged, 0
		wantOutcome(t, got, m.out.Written, 0, m.out.Unmatched, lines(m.out.Rejects)...)
		wantRows(t, d, "SELECT * FROM t ORDER BY sku", m.table()...)
	}
}
