package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

const halvingCheck = "price > 0 and (old.price == nil or price > old.price / 2)"

// unplanned makes a keyed job commit as it goes.
var unplanned = []string{"--exec", "cat"}

// plannedOrNot runs f with the flags of a job that is planned, and then of one that is not, on a new table each time.
func (d *desk) plannedOrNot(table string, f func(flags []string)) {
	d.t.Helper()
	for _, flags := range [][]string{nil, unplanned} {
		d.db.Run(d.t, "DROP TABLE IF EXISTS p", "DROP TABLE IF EXISTS history", table)
		f(flags)
	}
}

// night writes p.csv and runs its job. If that is planned, a dry run must first have foreseen its counts.
func (d *desk) night(status int, text string, args []string, want testkit.Counts) testkit.Receipt {
	d.t.Helper()
	d.Write("p.csv", text)
	args = append(slices.Clone(args), "p.csv")
	runs := [][]string{append([]string{"--dry-run"}, args...), args}
	if slices.Contains(args, "--exec") {
		runs = runs[1:]
	}
	var r testkit.Receipt
	for _, args := range runs {
		r = d.run(status, args...)
		got := r.Counts
		if got.Read, got.Written, got.Repeated = 0, 0, 0; got != want {
			d.t.Fatalf("%q:\n got %+v\nwant %+v", args, got, want)
		}
	}
	return r
}

func TestACheckRejectsARecordAndKeepsItsRow(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.plannedOrNot(priceTable, func(flags []string) {
			args := append(into("sync", "--check", halvingCheck, "--max-delete", "1"), flags...)
			d.night(3, "sku,price\nA,10\nB,10\nC,10\nD,10\nE,0\n", args, testkit.Counts{New: 4, Rejected: 1})
			// The second record of C meets the price of the first.
			d.night(3, "sku,price\nA,10\nB,4.5\nC,6\nF,1\nC,4\nC,2\n", args,
				testkit.Counts{New: 1, Changed: 2, Unchanged: 1, Rejected: 2, Deleted: 1})
			d.expect("SELECT sku FROM p WHERE price = 10 OR sku = 'C' AND price = 4 ORDER BY 1", "A", "B", "C")
			mustSay(t, d.Run("streamer", "rejects", "p", "--db", d.db.URL).Expect(0),
				"B,4.5", "is false: price is 4.50, old.price is 10.00")
		})
		// The drop was real.
		d.run(0, into("sync", "p.csv", "--retry-rejects", "--exec", "cat")...)
		d.expect("SELECT sku FROM p WHERE price IN (4.5, 2) ORDER BY 1", "B", "C")
	})
}

func TestACheckRefusesARuinousFileWhole(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		clean := priceList("sku,price", 1000)
		zeros := "sku,price\nS1,2000\n"
		for i := 2; i <= 1000; i++ {
			zeros += fmt.Sprintf("S%d,0\n", i)
		}
		d.Write("p.csv", zeros)
		d.untouched(into("upsert", "p.csv", "--check", halvingCheck), "999 of 1000", "price is 0.00")
		d.Write("p.csv", clean)
		d.run(0, into("upsert", "p.csv", "--check", halvingCheck)...)
		for _, mode := range []string{"upsert", "update", "sync", "replace"} {
			d.Write("p.csv", zeros)
			d.untouched(into(mode, "p.csv", "--check", "price > 0"), "999 of 1000")
		}
		// Rows that are unchanged are judged too.
		d.Write("p.csv", strings.Replace(clean, "1000.50", "1001", 1))
		d.untouched(into("sync", "p.csv", "--check", "old.price < 1995", "--max-rejects", "4"), "5 of 1000")
		mustSay(t, d.Run("streamer", "rejects", "p", "--db", d.db.URL).Expect(0), "1995.50", "1999.50")
		mustSay(t, d.Run("streamer", "rejects", "p", "--records", "--db", d.db.URL).Expect(0), ",1995.50\n")
	})
}

func TestACheckSeesColumnsConstantsAndOtherFields(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE p (sku TEXT PRIMARY KEY, price DECIMAL(8,2), stock INT, floor INT)",
		"INSERT INTO p VALUES ('A', 10, 1, 8), ('B', 10, 1, 8), ('C', 10, 1, 8), ('D', 10, 1, 8)")
	const check = `(price >= floor or sale == "yes") and price >= cost * least and stock > 0`
	d.night(3, "SKU;Netto;Cost;Sale\nA;9,00;4,50;\nB;7,00;1,00;yes\nC;7,00;1,00;no\nD;9,00;4,51;\n",
		into("update", "--map", "price=Netto", "--var", "least=2", "--check", check),
		testkit.Counts{Changed: 2, Rejected: 2})
	d.expect("SELECT sku FROM p WHERE price < 10 ORDER BY 1", "A", "B")

	d.Write("new.jsonl", `{"n": 1, "ok": true}`+"\n"+`{"n": 2, "ok": false}`+"\n"+`{"n": 0, "ok": true}`+"\n")
	d.db.Run(t, "CREATE TABLE new (n INT)")
	d.run(3, "new.jsonl", "--check", "n > 0 and ok")
	d.expect("SELECT n FROM new", "1")
}

const markedTable = `CREATE TABLE p (sku VARCHAR(20) NOT NULL PRIMARY KEY, price INT,
	gone_at DATETIME, status VARCHAR(9) NOT NULL DEFAULT 'active')`

func TestASoftDeleteIsWrittenOnceAndUndoneByAReturn(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.plannedOrNot(markedTable, func(flags []string) {
			args := append(into("sync", "--on-missing", "gone_at=now()", "--on-missing", `status="gone"`,
				"--max-delete", "50%", "--changes", "history"), flags...)
			const states = "SELECT sku, status FROM p WHERE gone_at IS NOT NULL OR status <> 'active' ORDER BY 1"
			d.night(0, "sku,price\nA,1\nB,2\nC,3\nD,4\n", args, testkit.Counts{New: 4})
			d.db.Run(t, "UPDATE p SET status = 'draft' WHERE sku = 'A'")
			r := d.night(0, "sku,price\nA,1\nB,2\n", args, testkit.Counts{Unchanged: 2, Deleted: 2})
			if !strings.Contains(fmt.Sprint(r.Notes), "marked by gone_at and status") {
				t.Errorf("the notes are %q", r.Notes)
			}
			d.expect(states, "A|draft", "C|gone", "D|gone")

			// Marked rows count on neither side: one of two is missing, and then two of two.
			d.db.Run(t, "UPDATE p SET gone_at = '2001-02-03 04:05:06' WHERE sku = 'D'")
			d.Write("p.csv", "sku,price\nC,3\n")
			d.refuse(1, append(args, "p.csv", "--max-delete", "1"), "lacks 2 of the")
			d.db.Run(t, "UPDATE p SET gone_at = '2001-02-03 04:05:06', status = 'gone' WHERE sku = 'C'",
				"DELETE FROM history WHERE sku = 'C' AND change_kind = 'update'")
			d.night(0, "sku,price\nA,1\nC,3\n", args, testkit.Counts{Unchanged: 1, Changed: 1, Deleted: 1})
			d.expect(states, "A|draft", "B|gone", "D|gone")
			d.expect("SELECT gone_at FROM p WHERE sku = 'D'", "2001-02-03 04:05:06")
			d.night(0, "sku,price\nC,3\nA,1\n", args, testkit.Counts{Unchanged: 2})
			d.expect("SELECT sku, change_kind FROM history WHERE change_kind <> 'insert' ORDER BY sku, change_id",
				"B|mark", "C|mark", "C|update", "D|mark")
		})
	})
}

func TestARowReturnsAmongManyThatAreUnchanged(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		// The table and its log are made for the job.
		args := into("sync", "--on-missing", "gone_at=now()", "--scope", "client=7", "--changes", "history")
		all := priceList("sku,price", 1000)
		d.night(0, all, args, testkit.Counts{New: 1000})
		d.night(0, strings.Replace(all, "S500,1499.50\n", "", 1), args, testkit.Counts{Unchanged: 999, Deleted: 1})
		d.expect("SELECT sku FROM p WHERE gone_at IS NOT NULL", "S500")
		d.refuse(0, append(args, "p.csv", "--dry-run"), "unchanged 999")
		d.Write("p.csv", all)
		d.refuse(0, append(args, "p.csv", "--dry-run"), `sku "S500": gone_at "`, "→ NULL")
		d.night(0, all, args, testkit.Counts{Unchanged: 999, Changed: 1})
		d.expect("SELECT COUNT(*), COUNT(gone_at) FROM p", "1000|0")
		d.expect("SELECT client, COUNT(*), COUNT(DISTINCT change_run) FROM history GROUP BY client", "7|1002|3")
	})
}

func TestASyncSaysThatItsDeletesCascade(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable, "INSERT INTO p VALUES ('A', 1), ('B', 2), ('C', 3), ('D', 4)",
			"CREATE TABLE tiers (id INT PRIMARY KEY, sku VARCHAR(20), "+
				"FOREIGN KEY (sku) REFERENCES p (sku) ON DELETE CASCADE)",
			"CREATE TABLE carts (tier INT, FOREIGN KEY (tier) REFERENCES tiers (id) ON DELETE SET NULL)",
			"INSERT INTO tiers VALUES (1, 'B')")
		args := into("sync", "p.csv", "--max-delete", "100%")
		said := []string{"cascades: it deletes their rows in", "tiers, and clears references in", "carts"}
		d.Write("p.csv", "sku,price\nA,1\nB,2\nC,3\n")
		d.refuse(0, append(args, "--dry-run"), said...)
		d.refuse(0, args, said...)
		mustNotSay(t, d.start(args...).Expect(0), "cascades")
		d.Write("p.csv", "sku,price\nA,1\nB,2\n")
		d.refuse(0, append(args, unplanned...), said...)
		d.Write("p.csv", "sku,price\nA,1\n")
		mustNotSay(t, d.start(append(args, "--on-missing", "price=0")...).Expect(0), "cascades")
		d.expect("SELECT sku FROM tiers", "B")
	})
}

func TestConstantsReachExpressionsAndPrograms(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE p (client INT, sku TEXT, price DECIMAL(8,2), note TEXT, PRIMARY KEY (client, sku))")
	d.Write("p.csv", "sku;cost;markup\nA;10,00;9\n")
	args := into("upsert", "p.csv", "--scope", "client=7")
	d.run(0, append(args, "--var", "markup=1.250", "--var", `Say="); DROP`, "--where", "client == 7",
		"--set", "price=cost * markup + client", "--set", "note=say")...)
	d.expect("SELECT price, note FROM p", `19.5|"); DROP`)

	d.Write("f.py", "import os\ndef f(r): return {'sku': r['sku'], 'note': os.environ['TOWLINE_VAR_CLIENT'] + "+
		"os.environ['TOWLINE_VAR_TAG']}\n")
	for _, night := range []struct {
		tag   string
		calls int64
	}{{"a", 1}, {"a", 0}, {"b", 1}} {
		r := d.run(0, append(args, "--python", "f.py:f", "--remember", "--accept-changes", "--var",
			"tag="+night.tag)...)
		if d.expect("SELECT note FROM p", "7"+night.tag); r.Calls.Made != night.calls {
			t.Fatalf("%+v made %d calls", night, r.Calls.Made)
		}
	}

	// Rows of one append are made with one value.
	d.Write("q.csv", "n\n1\n2\n")
	d.run(0, "q.csv", "--set", "m=n*k", "--var", "k=2", "--limit", "1")
	d.refuse(1, words("q.csv --set m=n*k --var k=3"), "another function")

	const key = "sk-4f9a1c77d2e84b6f"
	mustNotSay(t, d.refuse(1, []string{"q.csv", "--table", "r", "--var", "api_key=" + key,
		"--exec", "echo $TOWLINE_VAR_API_KEY >&2; exit 1"}), key)
}

func TestGuardsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, `CREATE TABLE p (sku TEXT PRIMARY KEY, price INT NOT NULL, twice INT AS (2 * price),
		at DATETIME DEFAULT CURRENT_TIMESTAMP)`, "CREATE TABLE other (id INT)")
	d.Write("p.csv", "sku,price\nA,1\n")
	for flags, want := range map[string]string{
		"--mode append --check old.price>0":         "has no old row",
		"--mode replace --check old==nil":           "has no old row",
		"--check old.cost>0":                        `no column "cost"`,
		"--table missing --check old.cost>0":        `no column "cost"`,
		"--check cost>0":                            "there is no field cost",
		"--check twice>0":                           "the database computes twice",
		"--check price=0":                           "the operators are",
		"--check _line>1":                           "has no _file or _line",
		"--mode upsert --on-missing price=0":        "needs --mode sync",
		"--on-missing gone=1":                       `no column "gone"`,
		"--on-missing sku=1":                        "part of the key",
		"--on-missing price=price":                  "has no fields",
		"--on-missing price=1.5":                    "--on-missing price",
		"--on-missing price=nil":                    "gives no value",
		"--on-missing price=now().Unix()":           "give it a default",
		"--on-missing at=now()":                     "gets its value from the database",
		"--on-missing price=0 --on-missing Price=1": "named twice",
		"--mode replace --changes history":          "needs --mode upsert",
		"--changes P":                               "neither the target",
		"--changes towline_runs":                    "neither the target",
		"--changes other":                           "no column changed_at",
		"--var a-b=1":                               "a name is a letter",
		"--var old=1":                               "a name is a letter",
		"--var a=1 --var A=2":                       "has that name",
	} {
		d.refuse(2, append(into("sync", "p.csv"), words(flags)...), want)
	}
	d.expect("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'towline%' ORDER BY 1", "other",
		"p")
	d.expect("SELECT * FROM p")
}

func TestTheLatestJobsRejectsAreListedFirst(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, priceTable)
	for _, name := range []string{"a.csv", "c.csv", "b.csv"} {
		d.Write(name, "sku,price\nS1,1\nS2,none yet\n")
		d.run(3, into("upsert", name)...)
	}
	listed := d.Run("streamer", "rejects", "p", "--db", d.db.URL).Expect(0).Stdout()
	if !regexp.MustCompile(`(?s)^b.csv.*c.csv.*a.csv`).MatchString(listed) {
		t.Error(listed)
	}
}

func TestABarcodeThatASpreadsheetShortenedCostsNoRow(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, priceTable)
	d.Write("p.csv", priceList("sku,price", 20)+"4006381333931,5\n")
	d.run(0, into("sync", "p.csv")...)
	d.Write("p.csv", priceList("sku,price", 20)+"4.00638E+12,5\n")
	d.refuse(3, into("sync", "p.csv"), "has lost digits")
	d.expect("SELECT sku FROM p WHERE sku LIKE '4%'", "4006381333931")
}
