package target

import (
	"fmt"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// statementsOf counts the distinct statements that wrote a table's rows, by their stamps.
const statementsOf = "SELECT COUNT(DISTINCT at) FROM t WHERE at IS NOT NULL"

// stamp is the type of the column at. PostgreSQL has no such stamps, and takes a statement for each of these rows.
func stamp(d testkit.Database) string {
	if d.Kind == testkit.Postgres {
		return "DATETIME(6)"
	}
	return "DATETIME(6) ON UPDATE CURRENT_TIMESTAMP(6)"
}

func TestChangedUniqueValuesGoInBulkAndInSourceOrder(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		const n = 10 * caseRows
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, ean "+caseless(d)+
			" UNIQUE, at "+stamp(d)+")")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
		r.write(rowsOf(numbered(0, n, "%[1]d|e%[1]d|"+absent)...))
		// Each row takes the value that the row before it frees, against the order of the key.
		var texts []string
		for id := n - 1; id >= 0; id-- {
			texts = append(texts, fmt.Sprintf("%d|E%d|%s", id, id+1, absent),
				fmt.Sprintf("%d|new%[1]d|%s", n+id, absent))
		}
		wantOutcome(t, r.write(rowsOf(texts...)), 2*n, 0, 0)
		wantRows(t, d, "SELECT COUNT(*) FROM t WHERE ean = CONCAT('e', id + 1)", fmt.Sprint(n))
		wantRows(t, d, "SELECT ("+statementsOf+") <= 10", "1")

		// The order of the key would let 2 take what 1 frees only later, and 9999 what 3 does.
		texts = []string{"2|e2|" + absent, "1|x|" + absent}
		wantOutcome(t, r.write(rowsOf(texts...)), 1, 0, 0, 1)
		texts = []string{"5|y|" + absent, "9999|e4|" + absent, "3|z|" + absent, "9998|e4|" + absent}
		wantOutcome(t, r.write(rowsOf(texts...)), 3, 0, 0, 2)
		// Rows that name other columns take other statements.
		texts = []string{"20|u|NULL", "11|e11|" + absent, "10|w|NULL"}
		wantOutcome(t, r.write(rowsOf(texts...)), 2, 0, 0, 2)
	})
}

func TestTriggersSeeBulkUpdatesInSourceOrder(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (a INT, b INT, n INT, at "+stamp(d)+", "+
			"PRIMARY KEY (a, b))",
			"INSERT INTO t (a, b) VALUES (1, 1), (1, 2), (2, 1), (2, "+
				"2)", "CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY, n INT)",
			"CREATE TRIGGER changed AFTER UPDATE ON t FOR EACH ROW INSERT INTO log (n) VALUES (NEW.n)",
			"CREATE TRIGGER added AFTER INSERT ON t FOR EACH ROW INSERT INTO log (n) VALUES (NEW.n)")
		texts := []string{"2|1|1", "1|2|2", "2|2|3", "3|3|4", "1|1|5"}
		for i := range texts {
			texts[i] += "|" + absent
		}
		wantOutcome(t, newRun(t, d, job.Target{Table: "t", Mode: job.Upsert}).write(rowsOf(texts...)), 5, 0, 0)
		wantRows(t, d, "SELECT n FROM log ORDER BY id", numbered(1, 6, "%d")...)
		if d.Kind != testkit.Postgres {
			wantRows(t, d, statementsOf, "2")
		}
	})
}

func TestRefusedUpdatesDoNotSpoilTheirBatch(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		const n = 3 * caseRows
		d.Run(t, "CREATE TABLE brands (id INT PRIMARY KEY)", "INSERT INTO brands VALUES (1), (2), (3)",
			"CREATE TABLE t (id INT PRIMARY KEY, brand INT CHECK (brand < 3), name VARCHAR(3), "+
				"FOREIGN KEY (brand) REFERENCES brands (id))")
		newRun(t, d, appendToT).write(rowsOf(numbered(0, n, "%d|1|old")...))
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
		texts := numbered(0, n, "%d|2|new")
		texts[10], texts[100], texts[101] = "10|3|new", "100|0|new", "10|2|"+absent
		if wantOutcome(t, r.write(rowsOf(texts...)), n-2, 0, 0, 11, 101); r.hints.gap.Load() != 0 {
			t.Error("the batch was halved")
		}
		wantRows(t, d, "SELECT * FROM t WHERE name = 'old' ORDER BY id", "10|2|old", "100|1|old", "101|1|old")

		// A lenient statement would cut the name short, and count as many warnings as skipped rows.
		wantOutcome(t, r.write(rowsOf("1|02|new", "2|2|long")), 1, 0, 0, 2)
		wantRows(t, d, "SELECT * FROM t WHERE id = 2", "2|2|new")
	})
}
