package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// gatedProgram answers each record with its id and ten times its a. It notes each record in the file
// calls, and answers none until there is a file open.
const gatedProgram = `import json, os, sys, time
for line in sys.stdin:
    r = json.loads(line)
    with open("calls", "a") as f:
        f.write("%s\n" % r["id"])
    while not os.path.exists("open"):
        time.sleep(0.01)
    print(json.dumps({"_line": r["_line"], "id": r["id"], "a": r["a"], "b": 10 * r["a"]}), flush=True)
`

// backfillDesk gives a desk the table t, with ids from 1 to 6, and gatedProgram.
func backfillDesk(t *testing.T, d *desk) *desk {
	d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, g INT, a INT, b INT)",
		"INSERT INTO t (id, g, a) VALUES (1, 1, 1), (2, 1, 2), (3, 1, 3), (4, 2, 4), (5, 2, 5), (6, 2, 6)")
	d.Write("gated.py", gatedProgram)
	return d
}

func backfillOf(from string, flags ...string) []string {
	return slices.Concat([]string{"--from", from, "--table", "t", "--key", "id", "--exec", "python3 gated.py"}, flags)
}

func (d *desk) calls() []string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, "calls")) // it is missing before the first
	return strings.Fields(string(text))
}

// meanwhile runs statements once a job of gatedProgram has read its rows, and then lets it go on.
func (d *desk) meanwhile(p *testkit.Process, statements ...string) *testkit.Process {
	p.WaitUntil("the first call", func() bool { return len(d.calls()) > 0 })
	d.db.Run(d.t, statements...)
	d.Write("open", "")
	return p
}

func wantCounts(t *testing.T, r testkit.Receipt, want string) {
	t.Helper()
	got := fmt.Sprintf("read %d, resumed %d, written %d, unmatched %d, rejected %d",
		r.Read, r.Resumed, r.Written, r.Unmatched, r.Rejected)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABackfillNeverLosesAWrite(t *testing.T) {
	const lacking = "SELECT * FROM t WHERE b IS NULL"
	for name, flags := range map[string][]string{
		"pages":    {"--query", lacking},
		"whole":    {"--query", lacking, "--by", "a"},
		"no key":   {"--query", lacking + " LIMIT 99", "--mode", "update"},
		"a group":  {"--query", "SELECT 0", "--each", lacking + " AND g > ?"},
		"a joined": {"--query", "SELECT t.* FROM t CROSS JOIN (SELECT 1 AS one) x WHERE t.b IS NULL", "--by", "id"},
	} {
		t.Run(name, func(t *testing.T) {
			eachDesk(t, func(t *testing.T, d *desk) {
				p := backfillDesk(t, d).start(backfillOf(d.db.URL, flags...)...)
				d.meanwhile(p, "UPDATE t SET a = 70 WHERE id = 2", "DELETE FROM t WHERE id = 4",
					"UPDATE t SET b = -1 WHERE id = 5").Expect(0)
				d.expect("SELECT id, a, b FROM t ORDER BY id", "1|1|10", "2|70|700", "3|3|30", "5|5|-1", "6|6|60")
				wantCounts(t, p.Receipt(), "read 6, resumed 0, written 4, unmatched 2, rejected 0")
				d.expect("SELECT COUNT(*) FROM towline_blobs WHERE run = '1'", "0")
				if calls := d.calls(); len(calls) != 7 || calls[6] != "2" {
					t.Errorf("the program got %v", calls)
				}
			})
		})
	}
}

func TestAKilledBackfillStillOwesItsChangedRows(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		// The second call for the changed row never answers.
		backfillDesk(t, d).Write("gated.py", strings.Replace(gatedProgram, `"open")`, `"open") or r["a"] == 70`, 1))
		args := backfillOf(d.db.URL, "--query", "SELECT * FROM t")
		p := d.meanwhile(d.start(args...), "UPDATE t SET a = 70 WHERE id = 2")
		p.WaitUntil("the second call", func() bool { return len(d.calls()) == 7 })
		p.Kill()
		d.db.Run(t, "UPDATE t SET a = 71 WHERE id = 2")
		wantCounts(t, d.run(0, args...), "read 6, resumed 5, written 1, unmatched 0, rejected 0")
		d.expect("SELECT a, b FROM t WHERE id = 2", "71|710")
		if calls := d.calls(); len(calls) != 8 {
			t.Errorf("the program got %v", calls)
		}
	})
}

func TestAChangedRowIsFoundAgainByAKeyOfAnyKind(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t,
			"CREATE TABLE t (id VARCHAR(9), day DATE, rate DECIMAL(4,2), a INT, b INT, PRIMARY KEY (day, id, rate))",
			"INSERT INTO t VALUES ('it''s', '2026-03-04', 1.5, 1, NULL), ('é', '2026-03-04', 2, 2, NULL)")
		d.Write("gated.py", strings.Replace(gatedProgram, `"id": r["id"]`, "**r", 1))
		p := d.start("--from", d.db.URL, "--query", "SELECT * FROM t", "--table", "t", "--mode", "update",
			"--exec", "python3 gated.py")
		d.meanwhile(p, "UPDATE t SET a = a + 4").Expect(0)
		d.expect("SELECT b FROM t ORDER BY b", "50", "60")
	})
}

func TestAChangedRowThatTheQueryGivesTwiceIsAReject(t *testing.T) {
	d := backfillDesk(t, sqliteDesk(t))
	p := d.start(backfillOf(d.db.URL, "--query", "SELECT t.* FROM t, (SELECT 1 UNION SELECT 2) x WHERE t.id < 3")...)
	mustSay(t, d.meanwhile(p, "UPDATE t SET a = 70 WHERE id = 2").Expect(3), "several rows with its key")
	d.expect("SELECT a, b FROM t WHERE id < 3 ORDER BY id", "1|10", "70|NULL")
}

func TestARowThatNeverHoldsStillIsAReject(t *testing.T) {
	d := backfillDesk(t, sqliteDesk(t))
	meddle := fmt.Sprintf(`    if r["id"] == 3:
        import sqlite3
        sqlite3.connect(%q, isolation_level=None, timeout=60).execute("UPDATE t SET a = a + 1 WHERE id = 3")
    while`, strings.TrimPrefix(d.db.URL, "sqlite://"))
	d.Write("gated.py", strings.Replace(gatedProgram, "    while", meddle, 1))
	d.Write("open", "")
	p := d.refuse(3, backfillOf(d.db.URL, "--query", "SELECT * FROM t"), "5 times that it was read, last in a")
	wantCounts(t, p.Receipt(), "read 6, resumed 0, written 5, unmatched 0, rejected 1")
	d.expect("SELECT a, b FROM t WHERE id = 3", "8|NULL")
	d.expect(`SELECT line, instr(record, '"a":7') > 0 FROM towline_rejects`, "3|1")
}

func TestABackfillPassesByALockedRowAndThenWaitsForIt(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, db testkit.Database) {
		d := backfillDesk(t, newDesk(t, db))
		tx, err := db.BeginTx(t.Context(), nil)
		if err == nil {
			_, err = tx.ExecContext(t.Context(), "UPDATE t SET a = 70 WHERE id = 2")
		}
		if err != nil {
			t.Fatal(err)
		}
		p := d.start("--from", db.URL, "--query", "SELECT * FROM t", "--table", "t", "--key", "id", "--set", "b=10*a")
		p.WaitUntil("the other rows", func() bool { return db.Value(t, "SELECT COUNT(b) FROM t") == "5" })
		if err := tx.Commit(); err != nil {
			t.Fatal(err)
		}
		wantCounts(t, p.Expect(0).Receipt(), "read 6, resumed 0, written 6, unmatched 0, rejected 0")
		d.expect("SELECT a, b FROM t WHERE id = 2", "70|700")
	})
}

func TestABackfillTakesNoValueForChanged(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		types := everyType
		switch d.db.Kind {
		case testkit.SQLite:
			types = [][3]string{
				{"DECIMAL(8,2)", "12.5", "123456789.125"}, {"DECIMAL(8,2)", "1e30", "'n/a'"}, {"REAL", "9e999", "0.1"},
				{"DATETIME", "'2026-03-04T10:00:00Z'", "1700000000"}, {"", "x''", "1.0"}, {"YEAR", "0", "''"},
				{"JSON", `'{"a": 1}'`, "'{'"}, {"BOOLEAN", "2", "'yes'"}, {"FLOAT", "-0.0", "1e-320"},
			}
		case testkit.Postgres:
			types = postgresTypes
		case testkit.MySQL:
			types = append(slices.Clone(types), [3]string{"VECTOR(2)", "STRING_TO_VECTOR('[0.1,2]')", "NULL"})
		}
		columns, selected, rows := "id INT PRIMARY KEY, n INT", "id", []string{"1, 0", "2, 0", "3, 0"}
		for i, c := range types {
			columns, selected = columns+fmt.Sprintf(", c%d %s", i, c[0]), selected+fmt.Sprintf(", c%d AS read%[1]d", i)
			rows = []string{rows[0] + ", " + c[1], rows[1] + ", " + c[2], rows[2] + ", NULL"}
		}
		d.db.Run(t, "CREATE TABLE t ("+columns+")", "INSERT INTO t VALUES ("+strings.Join(rows, "), (")+")")
		p := d.start("--from", d.db.URL, "--query", "SELECT "+selected+" FROM t",
			"--table", "t", "--key", "id", "--set", "n=id")
		mustNotSay(t, p.Expect(0), "read again")
		d.expect("SELECT SUM(n) FROM t", "6")
	})
}

func TestABackfillNamesWhatItCannotProtect(t *testing.T) {
	d := backfillDesk(t, sqliteDesk(t))
	d.db.Run(t, "CREATE VIEW v AS SELECT * FROM t", "CREATE TABLE u (id INT PRIMARY KEY, a INT)")
	for query, want := range map[string]string{
		"SELECT id, a + 1 AS b FROM t WHERE g > 0":            "if others change g, a, b meanwhile",
		"SELECT t.id, u.a AS b FROM t LEFT JOIN u USING (id)": "the rows that it joins or looks up",
		"SELECT * FROM v":                                       "select id from the table itself",
		"SELECT id, a, a + 1 AS b FROM t":                       "if others change b meanwhile",
		"SELECT * FROM u WHERE id NOT IN (SELECT id FROM t)":    "",
		"SELECT t.id, t.a AS old, t.a + 2 AS a FROM t LIMIT 99": "",
	} {
		notes := strings.Join(d.run(0, "--from", d.db.URL, "--query", query, "--table", "t", "--key", "id").Notes, "\n")
		if !strings.Contains(notes, want) || want == "" && strings.Contains(notes, "writes the table") {
			t.Errorf("%s: the notes are %q, want %q", query, notes, want)
		}
	}
}

func TestABackfillWhoseOnlyNewFieldHasNoColumnStopsAtOnce(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		flags := []string{"--from", backfillDesk(t, d).db.URL, "--table", "t", "--mode", "update", "--query"}
		functions := [][]string{
			{"SELECT * FROM t", "--set", "slug=a+1"},
			{"SELECT id, a + 1 AS slug FROM t"},
			{"SELECT id, a FROM t", "--exec", `sed -u 's/}$/,"slug":7}/'`},
		}
		for _, function := range functions {
			wantCounts(t, d.refuse(2, append(flags, function...), `no column for "slug"`).Receipt(),
				"read 0, resumed 0, written 0, unmatched 0, rejected 0")
		}
		d.run(0, append(flags, "SELECT * FROM t WHERE id > 0", "--set", "slug=a+1", "--set", "b=slug")...)
		d.db.Run(t, "ALTER TABLE t ADD COLUMN slug INT")
		d.run(0, append(flags, functions[2]...)...)
		d.expect("SELECT SUM(b), SUM(slug) FROM t", "27|42")
	})
}

func TestABackfillFromAReplica(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{testkit.MySQL, testkit.MariaDB} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			primary := testkit.StartServer(t, kind)
			replica := primary.StartReplica(t)

			// The account sees nothing of replication, so only the ledger shows whose replica this is.
			d := newDesk(t, primary.NewDatabase(t))
			d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, price INT, KEY (price))", "INSERT INTO t VALUES (1, 1)",
				"CREATE USER reader@'127.0.0.1'", "GRANT SELECT ON "+d.db.Name+".* TO reader@'127.0.0.1'")
			for rows := 1; rows < 1<<14; rows *= 2 {
				d.db.Run(t, fmt.Sprintf("INSERT INTO t SELECT id + %d, price + %[1]d FROM t", rows))
			}
			replica.CatchUp(t, primary)
			d.run(0, "--from", "mysql://reader@"+replica.Addr+"/"+d.db.Name,
				"--query", "SELECT *, SPACE(1000) AS wide FROM t",
				"--by", "price", "--set", "price=price+6000", "--table", "t", "--mode", "update", "--window", "1MiB")
			d.expect("SELECT MIN(price - id), MAX(price - id) FROM t", "6000|6000")

			// The replica never learns of these changes.
			d = backfillDesk(t, newDesk(t, primary.NewDatabase(t)))
			replica.CatchUp(t, primary)
			replica.Root.Run(t, "STOP REPLICA")
			d.db.Run(t, "UPDATE t SET a = 70 WHERE id = 2", "DELETE FROM t WHERE id = 4",
				"UPDATE t SET b = -1 WHERE id = 5")
			d.Write("open", "")
			d.run(0, backfillOf(replica.Open(t, d.db.Name).URL, "--query", "SELECT * FROM t WHERE b IS NULL")...)
			d.expect("SELECT id, a, b FROM t ORDER BY id", "1|1|10", "2|70|700", "3|3|30", "5|5|-1", "6|6|60")

			// A table of the same name on another server is another table.
			other := testkit.NewDatabase(t, kind)
			backfillDesk(t, newDesk(t, other))
			primary.Root.Run(t, "CREATE DATABASE "+other.Name,
				"CREATE TABLE "+other.Name+".t (id INT PRIMARY KEY, a INT, b INT)")
			d.db = primary.Open(t, other.Name)
			d.run(0, backfillOf(other.URL, "--query", "SELECT * FROM t")...)
			d.expect("SELECT SUM(b) FROM t", "210")
		})
	}
}
