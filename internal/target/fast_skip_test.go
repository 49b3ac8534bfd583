package target

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// Each refused record's key comes again 700 records later, in one that lands.
func TestBrokenRulesAreFoundWithoutHalving(t *testing.T) {
	t.Parallel()
	const n = 2000
	for _, kind := range []string{testkit.MySQL, testkit.MariaDB, testkit.Postgres} {
		for name, c := range map[string]struct {
			indexes string
			mode    job.Mode
		}{
			"no key":             {"", job.Append},
			"a key":              {", PRIMARY KEY (k)", job.Upsert},
			"two keys":           {", PRIMARY KEY (k), UNIQUE (u)", job.Upsert},
			"two keys, appended": {", PRIMARY KEY (k), UNIQUE (u)", job.Append},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				d := testkit.NewDatabase(t, kind)
				d.Run(t, "CREATE TABLE t (k INT, u INT, v VARCHAR(9), CONSTRAINT fine CHECK (v <> 'a\"b')"+
					c.indexes+")")
				r := newRun(t, d, job.Target{Table: "t", Mode: c.mode})
				for batch := range 3 {
					texts, refused := numbered(batch*n, (batch+1)*n, "%[1]d|%[1]d|good"), []int64{}
					for i := 50; i+700 < n; i += 100 {
						texts[i] = fmt.Sprintf(`%[1]d|%[1]d|a"b`, batch*n+i+701)
						refused = append(refused, int64(i+1))
					}
					out := r.write(rowsOf(texts...))
					wantOutcome(t, out, int64(n-len(refused)), 0, 0, refused...)
					if out.New != out.Written || !strings.Contains(out.Rejects[0].Reason, "fine") {
						t.Fatalf("got %+v", out)
					}
					if r.hints.gap.Load() != 0 {
						t.Errorf("batch %d was halved", batch)
					}
				}
				wantRows(t, d, "SELECT COUNT(*), MIN(v) FROM t", fmt.Sprint(3*(n-13), "|good"))
			})
		}
	}
}

// In each case a record repeats a value of an earlier one, and so is deferred past the last.
func TestDeferredRowsEndAsInSourceOrder(t *testing.T) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		for _, c := range []struct {
			name           string
			rows           []string
			rejected       []int64
			table          string
			mayDeferOthers bool
		}{
			{"a clash", []string{"1|a", "2|a", "3|b"}, []int64{2}, "1|a 3|b 9|z", true},
			{"another spelling", []string{"1|a", "1|b", "3|B"}, []int64{3}, "1|b 9|z", false},
			{"a value that is freed later", []string{"1|a", "1|z", "9|y"}, []int64{2}, "1|a 9|y", false},
			{"a value that is freed earlier", []string{"1|a", "1|b", "9|b", "9|y", "3|z"}, []int64{3},
				"1|b 3|z 9|y", false},
		} {
			d.Run(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t (k INT PRIMARY KEY, u "+caseless(d)+" UNIQUE)",
				"INSERT INTO t VALUES (9, 'z')")
			r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
			wantOutcome(t, r.write(rowsOf(c.rows...)), int64(len(c.rows)-1), 0, 0, c.rejected...)
			wantRows(t, d, "SELECT * FROM t ORDER BY k", strings.Fields(c.table)...)
			if r.deferredBadly.Load() == c.mayDeferOthers {
				t.Errorf("after %s, deferring goes on: %t", c.name, !c.mayDeferOthers)
			}
		}
	})
}
