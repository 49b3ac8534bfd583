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
					r.hints.gap.Store(0)
					out := r.write(rowsOf(texts...))
					wantOutcome(t, out, int64(n-len(refused)), 0, 0, refused...)
					if out.New != out.Written || !strings.Contains(out.Rejects[0].Reason, "fine") {
						t.Fatalf("got %+v", out)
					}
					if batch > 0 && r.hints.gap.Load() != 0 {
						t.Errorf("batch %d was halved", batch)
					}
				}
				wantRows(t, d, "SELECT COUNT(*), MIN(v) FROM t", fmt.Sprint(3*(n-13), "|good"))
			})
		}
	}
}
