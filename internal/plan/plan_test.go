package plan_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/target"
	"github.com/towline/towline/internal/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planOf returns a compared plan for an upsert into t, of rows given as "key|value".
func planOf(t *testing.T, d testkit.Database, done int64, texts []string) *plan.Plan {
	t.Helper()
	database, err := dialects.Open(db.Options{URL: d.URL})
	must(t, err)
	t.Cleanup(func() { _ = database.Close() })
	spec := job.Target{Table: "t", Mode: job.Upsert}
	table, err := target.Describe(t.Context(), database, spec)
	must(t, err)
	inspector := target.NewInspector(database, spec, table)
	p := plan.New(plan.Options{Target: spec, Sources: []string{"f"},
		Ask: func(ctx context.Context, q job.Question) (job.Answer, error) {
			return inspector.Answer(ctx, q, nil)
		}})
	t.Cleanup(func() { _ = p.Close() })
	must(t, p.SetTable(t.Context(), table))
	result := plan.Result{Counts: job.Counts{Read: int64(len(texts))}}
	for i, text := range texts {
		r := row.Row{Line: int64(i + 1)}
		for cell := range strings.SplitSeq(text, "|") {
			r.Cells = r.Cells.Append(row.Cell{State: row.Present, Data: []byte(cell)})
		}
		result.Rows = row.Append(result.Rows, &r)
	}
	must(t, p.Add(t.Context(), result))
	must(t, p.Compare(t.Context(), done, func(int64) {}))
	return p
}

// changes returns the lines of the rows that a plan would write, and the sum of its parts' counts.
func changes(t *testing.T, p *plan.Plan) (lines []int64, counts job.Counts) {
	t.Helper()
	must(t, p.Parts(func() int64 { return math.MaxInt64 }, func(part plan.Part) error {
		rows, err := row.Decode(nil, part.Rows, "", 2)
		for _, r := range rows {
			lines = append(lines, r.Line)
		}
		counts = counts.Plus(part.Counts)
		return err
	}))
	return lines, counts
}

func TestKeysAreEqualWhereTheTableHoldsThemEqual(t *testing.T) {
	collations := map[string][]string{
		testkit.SQLite: {"BINARY", "NOCASE", "RTRIM"},
		testkit.MariaDB: {"utf8mb4_uca1400_ai_ci", "utf8mb4_uca1400_as_cs", "utf8mb4_general_nopad_ci",
			"utf8mb4_czech_ci", "utf8mb4_nopad_bin"},
		testkit.MySQL: {
			"utf8mb4_0900_ai_ci", "utf8mb4_0900_as_cs", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin",
			"utf8mb4_da_0900_ai_ci", "utf8mb4_roman_ci", "latin1_swedish_ci", "latin1_german2_ci",
		},
	}
	pieces := []string{"a", "A", "á", "å", "ae", "ä", "s", "ß", "c", "h", "i", "j", " ", "\u00a0", "\t", "-", "\u00ad"}
	for kind, names := range collations {
		d := testkit.NewDatabase(t, kind)
		for _, collation := range names {
			random := rand.New(rand.NewPCG(1, 2))
			d.Run(t, "DROP TABLE IF EXISTS t",
				"CREATE TABLE t (k VARCHAR(9) COLLATE "+collation+" NOT NULL PRIMARY KEY, v INT)")
			var texts, values []string
			for range 900 {
				key := "k"
				for range 1 + random.IntN(3) {
					key += pieces[random.IntN(len(pieces))]
				}
				texts, values = append(texts, key+"|1"), append(values, "('"+key+"', 1)")
			}
			d.Run(t, "REPLACE INTO t VALUES "+strings.Join(values, ","))
			if got, want := fmt.Sprint(planOf(t, d, 0, texts).Keys()), d.Value(t,
				"SELECT COUNT(*) FROM t"); got != want {
				t.Errorf("%s %s: %s keys, and the table has %s", kind, collation, got, want)
			}
		}
	}
}

func TestOnlyChangesAreKept(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (k INT NOT NULL PRIMARY KEY, v INT)",
			"INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4)")
		texts := []string{"4|9", "2|7", "1|1", "5|5", "3|3", "2|2", "3|8"}
		lines, counts := changes(t, planOf(t, d, 0, texts))
		if fmt.Sprint(lines) != "[1 4 5 7]" || counts != (job.Counts{Read: 7, Unchanged: 3, Repeated: 2}) {
			t.Errorf("lines %v, %+v", lines, counts)
		}

		// A run that stopped between the two rows of a key has left the first one's value.
		d.Run(t, "UPDATE t SET v = 7 WHERE k = 2")
		if lines, counts := changes(t, planOf(t, d, 4, texts)); fmt.Sprint(lines) != "[5 6 7]" || counts.Read != 3 {
			t.Errorf("after a stop: lines %v, %+v", lines, counts)
		}
	})
}

func TestAKeyWithMoreRowsThanAChunkEndsWithItsLast(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.SQLite)
	d.Run(t, "CREATE TABLE t (k INT NOT NULL PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)")
	texts := append(strings.Fields(strings.Repeat("1|2 ", 2*plan.ChunkRows)), "1|1")
	if lines, _ := changes(t, planOf(t, d, 0, texts)); len(lines) == 0 || lines[len(lines)-1] != int64(len(texts)) {
		t.Errorf("%d rows are written, and the last is not among them", len(lines))
	}
}

func TestAPlanKnowsWhetherItsKeysAreDistinct(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.MySQL)
	d.Run(t, "CREATE TABLE t (k VARCHAR(9) NOT NULL PRIMARY KEY, v INT)", "INSERT INTO t VALUES ('k1', 1)")
	var texts []string
	for i := range 20_000 {
		texts = append(texts, fmt.Sprintf("k%d|2", i))
	}
	if !planOf(t, d, 0, texts).Distinct() {
		t.Error("keys that all differ are not known to")
	}
	if planOf(t, d, 0, append(texts, "K7|3")).Distinct() {
		t.Error("a key in two spellings is taken for two")
	}
}
