package target

import (
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func TestAHiddenIndexIsNeverSearched(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		hidden := "INVISIBLE"
		if d.Kind == testkit.MariaDB {
			hidden = "IGNORED"
		}
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, ean INT, UNIQUE (ean) "+hidden+")")
		r := newRun(t, d, appendToT)
		wantOutcome(t, r.write(rowsOf("1|1", "2|1", "1|3", "4|4")), 2, 0, 0, 2, 3)
		_, err := Describe(t.Context(), r.db, job.Target{Table: "t", Mode: job.Upsert, Key: []string{"ean"}})
		wantError(t, err, "ALTER INDEX")
	})
}

func TestAComputedPrimaryKeyIsNoKey(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.MySQL)
	d.Run(t, "CREATE TABLE t (n INT, twice INT AS (2 * n) STORED PRIMARY KEY)")
	_, err := Describe(t.Context(), open(t, d.URL), job.Target{Table: "t", Mode: job.Sync})
	wantError(t, err, "name another with --key")
}

func TestAVersionedTableGoesByItsPresentRows(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.MariaDB)
	d.Run(t, `CREATE TABLE t (id INT PRIMARY KEY, n INT, since TIMESTAMP(6) GENERATED ALWAYS AS ROW START,
		till TIMESTAMP(6) GENERATED ALWAYS AS ROW END, PERIOD FOR SYSTEM_TIME (since, till)) WITH SYSTEM VERSIONING`)
	r, rest := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert}), "|"+absent+"|"+absent
	wantOutcome(t, r.write(rowsOf("1|1"+rest, "2|1"+rest)), 2, 0, 0)
	wantOutcome(t, r.write(rowsOf("1|2"+rest)), 1, 0, 0)
	wantOutcome(t, r.write(rowsOf("1|3"+rest, "2|1"+rest)), 1, 1, 0)
	wantRows(t, d, "SELECT id, n FROM t ORDER BY id", "1|3", "2|1")
}

func TestASyncStopsWhereATriggerRewritesKeys(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (sku "+caseless(d)+" PRIMARY KEY)",
			"CREATE TRIGGER tidy BEFORE INSERT ON t FOR EACH ROW SET NEW.sku = UPPER(TRIM(NEW.sku))")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Sync})
		wantOutcome(t, r.write(rowsOf("a", "b", "a", "B")), 2, 2, 0)
		wantError(t, r.Write(t.Context(), 2, rowsOf("c", " d"), fence{r, 2}), "a sync would delete them")
		wantRows(t, d, "SELECT * FROM t ORDER BY sku", "A", "B")
	})
}

func TestASyncStopsWhereATriggerRewritesAKeyOntoAnother(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (sku VARCHAR(9), ean INT, UNIQUE (ean), UNIQUE (sku))",
			"INSERT INTO t VALUES ('a', 1)",
			"CREATE TRIGGER tidy BEFORE INSERT ON t FOR EACH ROW SET NEW.sku = TRIM(NEW.sku)")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Sync, Key: []string{"sku"}})
		wantOutcome(t, r.write(rowsOf("b|2", "c|2")), 1, 0, 0, 2)
		wantError(t, r.Write(t.Context(), 2, rowsOf("d|4", " a|1"), fence{r, 2}), "a sync would delete them")
		wantRows(t, d, "SELECT * FROM t ORDER BY sku", "a|1", "b|2")
	})
}
