package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

const priceTable = "CREATE TABLE p (sku VARCHAR(20) NOT NULL PRIMARY KEY, price DECIMAL(8,2))"

// priceList returns a file of n prices, from S1 at 1000.50 on.
func priceList(header string, n int) string {
	lines := []string{header}
	for i := 1; i <= n; i++ {
		lines = append(lines, fmt.Sprintf("S%d,%d.50", i, 999+i))
	}
	return strings.Join(lines, "\n") + "\n"
}

// upTo returns a text as far as the end of a part of it.
func upTo(text, end string) string { return text[:strings.Index(text, end)+len(end)] }

func into(mode string, more ...string) []string {
	return append([]string{"--table", "p", "--key", "sku", "--mode", mode}, more...)
}

// untouched runs a job that must be refused, for real and as a dry run, and leave p as it was.
func (d *desk) untouched(args []string, texts ...string) {
	d.t.Helper()
	const all = "SELECT * FROM p ORDER BY sku"
	before := fmt.Sprint(d.db.Rows(d.t, all))
	d.refuse(1, append([]string{"--dry-run"}, args...), texts...)
	d.refuse(1, args, texts...)
	if after := fmt.Sprint(d.db.Rows(d.t, all)); after != before {
		d.t.Fatalf("a refused job changed the table: %q", args)
	}
}

func TestARefusedJobHasWrittenNothing(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		clean := priceList("sku,price", 1000)
		for _, mode := range []string{"upsert", "update", "replace", "sync"} {
			d.Write("p.csv", clean)
			d.run(0, into(mode, "p.csv")...)

			d.Write("p.csv", upTo(clean, "S950,19"))
			d.untouched(into(mode, "p.csv"), "p.csv:951", "cut short", "--accept-changes")
			d.Write("p.csv", priceList("sku,net_price", 1000))
			d.untouched(into(mode, "p.csv"), "column price", "net_price", "--accept-changes")
			d.Write("p.csv", strings.ReplaceAll(clean, ".50", ".75")+"S1001,\"never closed\n")
			d.untouched(into(mode, "p.csv"), "p.csv:1002")
			d.Write("p.csv", strings.Replace(clean, "1000.50", "1", 1)+"X,a\nY,b\nZ,c\n")
			d.untouched(into(mode, "p.csv", "--max-rejects", "2"), "3 of 1003")
			mustSay(t, d.Run("streamer", "rejects", "p", "--db", d.db.URL).Expect(0), "Z,c")
			mustSay(t, d.Run("streamer", "status", "--db", d.db.URL).Expect(1), "3 of 1003")
		}

		d.Write("other.csv", strings.ReplaceAll(clean, "\nS", "\nT"))
		d.untouched(into("sync", "other.csv"), "lacks 1000 of the 1000 rows")
		d.Write("short.csv", priceList("sku,price", 49))
		d.untouched(into("replace", "short.csv"), "--max-delete 951")
		// A first upsert of this name has no shape to go by, but the table shows the cut.
		d.Write("new.csv", upTo(clean, "S950,19"))
		d.untouched(into("upsert", "new.csv"), "column price", "cut short")
		d.Write("new.csv", strings.TrimSpace(clean)+"\nS1001,7")
		d.run(0, into("upsert", "new.csv")...)
	})
}

func TestAShapeMayChangeWhereThatCostsNothing(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		night := func(status int, text string, flags ...string) {
			t.Helper()
			name := fmt.Sprintf("%x.csv", len(text))
			d.Write(name, text)
			d.run(status, append(into("sync", name), flags...)...)
		}
		night(0, "sku;price\nA;1,50 €\nB;2,00 €\n")
		night(0, "Price;note;SKU\n1,50 €;x;A\n2,00 €;y;B")
		night(0, "sku;price\nA;1.500\nB;2.000\n") // read as the last run did
		d.expect("SELECT sku FROM p WHERE price IN (1500, 2000) ORDER BY 1", "A", "B")
		night(0, "sku;price\nA;1,50 €\nB;2,00 €\n")
		night(1, "sku;price\nA;$1,60\nB;$2,10\n")
		night(0, "sku;net\nA;3\nB;4\n", "--map", "price=net")
		night(1, "sku\nA\nB\n")
		night(0, "sku\nA\nB\n", "--accept-changes")
		night(0, "sku\nB\nA\n")
		d.expect("SELECT sku FROM p WHERE price IN (3, 4) ORDER BY 1", "A", "B")
	})
}

func TestAProgramsFileKeepsItsShape(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		clean, args := priceList("sku,price", 100), into("sync", "p.csv", "--exec", "cat")
		d.Write("p.csv", clean)
		d.run(0, args...)
		d.Write("p.csv", upTo(clean, "S95,10"))
		d.untouched(args, "cut short")
		d.Write("p.csv", priceList("sku,cost", 100))
		d.untouched(args, `lacks the field "price"`)
	})
}

func TestARepeatedKeyIsWrittenOnlyOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		collation, body := "utf8mb4_general_ci", "FOR EACH ROW INSERT INTO seen VALUES (NEW.price)"
		if d.db.Kind == testkit.SQLite {
			collation, body = "NOCASE", "BEGIN INSERT INTO seen VALUES (NEW.price); END"
		}
		d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9) COLLATE "+collation+" NOT NULL PRIMARY KEY, price INT)",
			"CREATE TABLE seen (price INT)", "CREATE TRIGGER watch AFTER UPDATE ON p "+body)
		d.Write("p.csv", "sku,price\nA,10\nB,5\na,12\n")
		for _, written := range []int64{3, 0, 0} {
			if r := d.run(0, into("sync", "p.csv")...); r.Written != written || r.Repeated != 1 {
				t.Fatalf("%+v", r)
			}
		}
		d.expect("SELECT * FROM seen", "12")
		d.expect("SELECT * FROM p ORDER BY 1", "A|12", "B|5")
	})
}

func TestARejectKeepsItsRowAndNoOther(t *testing.T) {
	t.Parallel()
	const program = `jq -c --unbuffered 'if .price == "CALL" then {_reject: "ask"} else %s end'`
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		d.Write("clean.csv", priceList("sku,price", 20))
		d.Write("p.csv", strings.Replace(priceList("sku,price", 19), "1004.50", "CALL", 1))
		for _, function := range [][]string{
			{"--set", "sku=trim(sku)", "--set", "price=round(price*1.2, 2)"},
			{"--exec", fmt.Sprintf(program, ".")},
		} {
			d.run(0, into("upsert", "clean.csv")...)
			if r := d.run(3, append(into("sync", "p.csv"), function...)...); r.Deleted != 1 || r.SkippedDeletes != 0 {
				t.Fatalf("%q: %+v", function, r)
			}
			d.expect("SELECT sku FROM p WHERE sku IN ('S5', 'S20')", "S5")
		}

		// Where the program makes the keys, that of a record which it rejects is not known.
		d.db.Run(t, "DELETE FROM p", "INSERT INTO p VALUES ('S5x', 1)")
		p := d.refuse(3, into("sync", "p.csv", "--exec", fmt.Sprintf(program, `.sku += "x"`)), "done, deletes skipped",
			"p.csv:6")
		if r := p.Receipt(); r.Deleted != 0 || r.SkippedDeletes != 1 {
			t.Fatalf("%+v", r)
		}
		mustSay(t, d.Run("streamer", "status", "--db", d.db.URL).Expect(3), "done, deletes skipped",
			"no rows were deleted")
	})
}

func TestADryRunGivesTheRealReceipt(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		clean := priceList("sku,price", 1200)
		d.Write("clean.csv", clean+"S1,5\n")
		d.Write("p.csv", strings.NewReplacer("S2,1001.50", "S2,7.25", "S3,1002.50\n", "", "S4,1003.50",
			"S4,x").Replace(clean)+"N,1\nN,2\nF,0\n")
		same := func(status int, args ...string) *testkit.Process {
			t.Helper()
			dry := d.start(append(args, "--dry-run")...).Expect(status)
			want, got := d.run(status, args...), dry.Receipt()
			if got.Counts != want.Counts {
				t.Fatalf("%q\n dry %+v\nreal %+v", args, got, want)
			}
			return dry
		}
		same(0, into("upsert", "clean.csv")...) // makes the table
		for _, mode := range []string{"append", "update", "upsert", "replace", "sync"} {
			d.run(0, into("sync", "clean.csv")...)
			dry := same(3, into(mode, "p.csv", "--name", mode, "--where", `sku != "F"`, "--max-rejects", "100%")...)
			if mode == "sync" {
				mustSay(t, dry, `sku "S2": price 1001.50 → 7.25`, "deleted 1\n  sku \"S3\"", `p.csv:4: price "x"`,
					`sku "N": price 1.00`)
			}
		}
	})
}

func TestADryRunRunsAProgramOnlyWithALimit(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("p.csv", priceList("sku,price", 30))
	args := into("sync", "p.csv", "--exec", "tee -a calls", "--workers", "1")
	calls := func() string { return strings.TrimSpace(d.Script("touch calls; wc -l < calls").Expect(0).Stdout()) }
	if r := d.start(append(args, "--dry-run")...).Expect(0).Receipt(); r.Read != 30 || calls() != "0" {
		t.Fatalf("%s calls: %+v", calls(), r)
	}
	if r := d.run(0, append(args, "--dry-run", "--limit", "4")...); r.New != 4 || calls() != "4" {
		t.Fatalf("%s calls: %+v", calls(), r)
	}
	d.expect("SELECT name FROM sqlite_schema")
}

func TestALimitIsATrialThatTheRealRunContinues(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		d.Write("p.csv", priceList("sku,price", 30))
		for _, function := range [][]string{nil, {"--exec", "cat"}} {
			d.db.Run(t, "DELETE FROM p", "INSERT INTO p VALUES ('gone', 1)")
			args := append(into("sync", "p.csv", "--max-delete", "1"), function...)
			if r := d.run(0, append(args, "--limit", "7")...); r.State != "limited" || r.Written != 7 ||
				r.Deleted != 0 {
				t.Fatalf("%+v", r)
			}
			if r := d.run(0, args...); r.Resumed != 7 || r.Written != 23 || r.Deleted != 1 {
				t.Fatalf("%+v", r)
			}
			d.expect("SELECT COUNT(*) FROM p", "30")
		}
	})
}

func TestWarningsReachTheReceiptAndTheStatus(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, priceTable)
		d.Write("p.csv", "Prices of January\n\nsku,price,colour\nA,1.50,red\nB,2.50,blue\n")
		notes := strings.Join(d.run(0, into("upsert", "p.csv")...).Notes, "\n")
		status := d.Run("streamer", "status", "--db", d.db.URL).Expect(0).Stdout()
		for _, text := range []string{`no column for "colour"`, "rows above it are left out"} {
			if !strings.Contains(notes, text) || !strings.Contains(status, text) {
				t.Errorf("want %q in both of\n%s\n%s", text, notes, status)
			}
		}
	})
}

// Enough rows are written in key order. The last record of a key must still win, however it is spelled.
func TestAPlanInKeyOrderIsAsIfSerial(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		collation, other := "utf8mb4_unicode_ci", "Á"
		if d.db.Kind == testkit.SQLite {
			collation, other = "NOCASE", "A"
		}
		d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9) COLLATE "+collation+
			" NOT NULL PRIMARY KEY, price INT CHECK (price <> 13))")
		var a, b strings.Builder
		for i := range 24_000 {
			fmt.Fprintf(&a, "%s%d,1\n", []string{"a", other}[i%2], i*7919%24_000)
		}
		for i := range 100 {
			fmt.Fprintf(&b, "%s%d,2\n", []string{other, "a"}[i%2], i)
		}
		d.Write("a.csv", "sku,price\n"+a.String())
		d.Write("b.csv", "sku,price\n"+b.String()+"a5,13\n")
		for _, written := range []int64{24_100, 2} {
			if r := d.run(3, into("sync", "a.csv", "b.csv")...); r.Written != written || r.Repeated != 101 ||
				r.Rejected != 1 {
				t.Fatalf("%+v", r)
			}
			d.expect("SELECT price, COUNT(*) FROM p GROUP BY 1 ORDER BY 1", "1|23900", "2|100")
			mustSay(t, d.Run("streamer", "rejects", "--db", d.db.URL).Expect(0), "b.csv:102", "a5,13")
		}
	})
}

func TestAPlanResumesWithSeparateWriters(t *testing.T) {
	t.Parallel()
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		c := newCluster(t, db)
		db.Run(t, priceTable, "INSERT INTO p VALUES ('gone', 1), ('S1', 1)")
		c.Write("p.csv", priceList("sku,price", 3000)+"bad,x\n")
		args := into("sync", "p.csv", "--max-delete", "1")
		c.worker()
		writer, streamer := c.writer(db.URL), c.streamer(append(args, "--rate", "300")...)
		landed := func(rows int) func() bool {
			return func() bool { return db.Value(t, fmt.Sprint("SELECT COUNT(*) > ", rows, " FROM p")) == "1" }
		}
		streamer.WaitUntil("rows to land", landed(2))
		writer.Kill()
		c.writer(db.URL)
		streamer.WaitUntil("more rows to land", landed(700))
		streamer.Kill()

		r := c.streamer(args...).Expect(3).Receipt()
		if r.Resumed < 700 || r.Resumed+r.Written != 3001 || r.Deleted != 1 {
			t.Fatalf("%+v", r)
		}
		c.expect("SELECT COUNT(*) FROM p WHERE price > 999", "3000")
		c.expect("SELECT COUNT(*) FROM towline_rejects", "1")
	})
}

func TestASortedAppendLandsOnceThoughItsFileGrows(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		const rows = 60_000
		d.db.Run(t, "CREATE TABLE p (n INT NOT NULL PRIMARY KEY, line INT, padding VARCHAR(200))")
		var text strings.Builder
		text.WriteString("n,line,padding\n")
		for i := range rows {
			fmt.Fprintf(&text, "%d,%d,%s\n", i*7919%rows, i+2, strings.Repeat("x", 150))
		}
		text.WriteString("7919,0,again\nbad,0,x\n")
		d.Write("a.csv", "n,line,padding\n-1,2,first\n")
		d.Write("b.csv", text.String())
		args := words("a.csv b.csv --table p --writers 1")

		// On a server, a row of the test's own holds up the last batch until the job is killed.
		if d.db.Kind != testkit.SQLite {
			tx, err := d.db.BeginTx(t.Context(), nil)
			if err == nil {
				_, err = tx.ExecContext(t.Context(), fmt.Sprint("INSERT INTO p (n) VALUES (", rows-1, ")"))
			}
			if err != nil {
				t.Fatal(err)
			}
			p := d.start(args...)
			p.WaitUntil("rows to land", func() bool { return d.db.Value(t, "SELECT COUNT(*) > 9999 FROM p") == "1" })
			p.Kill()
			if err := tx.Rollback(); err != nil {
				t.Fatal(err)
			}
			d.expect("SELECT MAX(n) + 2 - COUNT(*) FROM p", "0")
			d.Write("b.csv", strings.Replace(text.String(), "xx", "yy", 1))
			d.refuse(1, args, "b.csv", "--restart")
		}
		d.Write("b.csv", text.String()+"-2,0,later\n")
		if r := d.run(3, args...); r.Read != rows+4 || r.Resumed < 10_000 && d.db.Kind != testkit.SQLite {
			t.Fatalf("%+v", r)
		}
		d.expect("SELECT COUNT(*), MAX(CASE n WHEN 7919 THEN line END) FROM p", fmt.Sprint(rows+2, "|3"))
		d.expect("SELECT record FROM towline_rejects ORDER BY line", "7919,0,again", "bad,0,x")
		if r := d.start(args...).Receipt(); r.Resumed != rows+4 || r.Written != 0 {
			t.Fatalf("%+v", r)
		}
	})
}

func TestADepartureStopsTheJob(t *testing.T) {
	t.Parallel()
	open := strings.TrimSpace(priceList("sku,price", 100))
	for name, c := range map[string]struct{ file, before, after, flags, says string }{
		"another separator": {"p.csv", "sku;price\nA;12,50\n", "sku,price\nA,12.500\n", "", "--decimal"},
		"a nested field": {"p.jsonl", `{"sku":"A","o":{"net":1}}`, `{"sku":"A","o":{"sum":1}}`,
			"--set price=o.net*2", `"o.net"`},
		"a rare field": {
			"p.jsonl", `{"sku":"A","price":1}`, `{"sku":"A","price":1}` + strings.Repeat("\n"+`{"sku":"B","net":1}`,
				20), "", "column price",
		},
		"a sign in a name": {"p.csv", "sku,Price ($)\nA,1\n", "sku,Price (¥)\nA,100\n", "", "Price ($)"},
		"a currency field": {"p.csv", "sku,price,currency\nA,1,EUR\n", "sku,price,currency\nA,100,JPY\n", "", "JPY"},
		"a moved column": {"p.csv", "Art,Net,Gross\nA,1,2\n", "Art,Gross,Net\nA,2,1\n",
			"--columns sku=1,price=2 --header-line 1", `"gross"`},
		"a wider row": {"p.csv", "A,1.50\nB,2.50\n", "A,77,1.50\nB,78,2.50\n", "--columns sku=1,price=2",
			"rows of 3 fields"},
		"never a line end": {"p.csv", open, upTo(open, "S95,10"), "--set price=price*2", "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.db.Run(t, priceTable)
			args := append(into("sync", c.file), words(c.flags)...)
			d.Write(c.file, c.before)
			d.run(0, args...)
			d.Write(c.file, c.after)
			d.untouched(args, c.says)
		})
	}
}

func TestFilesOfOneJobKeepTheirOwnSpellings(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9) PRIMARY KEY, day DATE)")
	d.Write("in/de.csv", "sku,day\nA,31/01/2026\n")
	d.Write("in/us.csv", "sku,day\nB,01/31/2026\n")
	d.run(0, into("upsert", "in")...)
	d.Write("in/us.csv", "sku,day\nB,02/03/2026\n")
	d.untouched(into("upsert", "in"), "--date-order")
	d.Script("rm in/us.csv").Expect(0)
	d.Write("in/tonight.csv", "sku,date\nB,2026-02-03\n")
	d.untouched(into("upsert", "in"), "column day")
}

func TestADryRunForeseesAStopOnRejects(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE p (sku VARCHAR(20) PRIMARY KEY, price DECIMAL(8,2), name TEXT NOT NULL)")
		for _, n := range []int{10, 200} {
			d.Write("p.csv", priceList("sku,price", n))
			d.untouched(into("upsert", "p.csv"), "were rejected", "needs name")
		}
	})
}
