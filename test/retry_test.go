package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// narrowTable makes t(k, v), whose keys ignore case and whose values have at most three characters.
func (d *desk) narrowTable(key string) {
	collation := "utf8mb4_general_ci"
	if d.db.Kind == testkit.SQLite {
		collation = "NOCASE"
	}
	d.db.Run(d.t, "DROP TABLE IF EXISTS t", "CREATE TABLE t (k VARCHAR(9) COLLATE "+collation+" "+key+", v VARCHAR(3))")
}

// widen gives t's values more room.
func (d *desk) widen(size int) {
	if d.db.Kind != testkit.SQLite {
		d.db.Run(d.t, fmt.Sprintf("ALTER TABLE t MODIFY v VARCHAR(%d)", size))
		return
	}
	d.db.Run(d.t, fmt.Sprintf("ALTER TABLE t ADD wider VARCHAR(%d)", size), "UPDATE t SET wider = v",
		"ALTER TABLE t DROP v", "ALTER TABLE t RENAME wider TO v")
}

// retry runs a job, and checks how many rejects it tried again and how many are then stored.
func (d *desk) retry(retried, left int64, args ...string) testkit.Receipt {
	d.t.Helper()
	r := d.run(int(min(left, 1)*3), args...)
	if listed := d.storedRejects(r.Job); r.Retried != retried || r.StoredRejects != left || int64(len(listed)) != left {
		d.t.Fatalf("%v: want %d retried and %d left, got %+v and %q", args, retried, left, r, listed)
	}
	return r
}

// fussy returns a program that echoes records. Until its gate is open, it rejects those that hold "bad".
func (d *desk) fussy(edit string) string {
	return d.perl(`if (/bad/ && !-e "$0.open") { print "{\"_line\":$n,\"_reject\":\"not yet\"}\n"; next } ` +
		edit + `; print`)
}

// expectSeenAgain fails unless the program got just these lines more than once.
func (d *desk) expectSeenAgain(lines ...int) {
	d.t.Helper()
	times, _ := d.seen()
	maps.DeleteFunc(times, func(_, n int) bool { return n == 1 })
	if got := slices.Sorted(maps.Keys(times)); !slices.Equal(got, lines) {
		d.t.Fatalf("the program got the lines %v again, want %v", got, lines)
	}
}

const keysAndValues = "SELECT LOWER(k), v FROM t ORDER BY 1, 2"

func TestAnAppendsRejectsLandOnceTheTableHasChanged(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.narrowTable("")
		d.Write("a.csv", "k,v\na,1\nb,four\nc,2\nd,sixsix\n")
		d.Write("b.jsonl", `{"k":"e","v":"five5"}`+"\n")
		job := words("a.csv b.jsonl --table t")
		d.retry(0, 3, job...)
		d.retry(0, 3, job...)
		d.widen(5)
		mustSay(t, d.start(append(job, "--dry-run")...).Expect(0), "try 3 stored rejects again")
		d.Write("a.csv", "k,v\na,1\nb,four\nc,2\nd,sixsix\nf,3\n")
		if r := d.retry(3, 1, job...); r.Read != 6 || r.Written != 3 || r.Rejected != 1 {
			t.Fatalf("%+v", r)
		}
		d.retry(0, 1, job...)
		d.retry(1, 1, append(job, "--retry-rejects")...)
		d.widen(6)
		d.retry(1, 0, job...)
		d.retry(0, 0, append(job, "--retry-rejects")...)
		d.expect(keysAndValues, "a|1", "b|four", "c|2", "d|sixsix", "e|five5", "f|3")
	})
}

func TestARetryReadsTheSourceAndOnlyItsRejects(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE kinds (k TEXT PRIMARY KEY)", "INSERT INTO kinds VALUES ('a')",
		"CREATE TABLE t (k TEXT REFERENCES kinds, v TEXT)")
	text := "k,v\na,1\nb," + strings.Repeat("x", 100_000) + "\n"
	d.Write("t.csv", text)
	d.refuse(1, words("t.csv --retry-rejects"), "no committed record")
	d.retry(0, 1, "t.csv")
	mustSay(t, d.Run("streamer", "rejects", "--records", "--db", d.db.URL).Expect(1), "whole text", "t.csv:3")
	d.db.Run(t, "INSERT INTO kinds VALUES ('b')")
	d.refuse(2, words("t.csv --retry-rejects --restart"), "give one")
	d.Write("t.csv", strings.Replace(text, "b,x", "b,y", 1))
	d.refuse(1, words("t.csv --retry-rejects"), "not those that were committed")
	d.Write("t.csv", text+"a,2\n")
	if r := d.retry(1, 0, "t.csv", "--retry-rejects"); r.State != "limited" {
		t.Fatalf("%+v", r)
	}
	d.expect("SELECT k, LENGTH(v) FROM t", "a|1", "b|100000")
	d.retry(0, 0, "t.csv")
	d.expect("SELECT COUNT(*) FROM t", "3")
}

func TestARetryOverwritesNoLaterRecordAndDeletesNothing(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("a.csv", "k,v\na,1\na,after\nb,before\nc,first\nc,second\nd,other\n")
		d.Write("b.csv", "k,v\nB,2\n")
		for _, mode := range []string{"upsert", "sync", "replace"} {
			d.narrowTable("PRIMARY KEY")
			job := words("a.csv b.csv --table t --key k --max-rejects 5 --mode " + mode)
			d.retry(0, 5, job...)
			d.db.Run(t, "INSERT INTO t VALUES ('z', 'app')")
			d.widen(9)
			d.Write("b.csv", "k,v\nB,3\n")
			d.refuse(1, append(job, "--retry-rejects"), "b.csv", "without --retry-rejects")
			d.Write("b.csv", "k,v\nB,2\n")
			d.retry(4, 0, append(job, "--retry-rejects")...)
			d.expect(keysAndValues, "a|after", "b|2", "c|second", "d|other", "z|app")
		}
	})
}

func TestAProgramGetsOnlyTheRejectedRecordsAgain(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"append", "upsert --key k", "sync --key k"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.narrowTable("PRIMARY KEY")
			d.Write("t.csv", "k,v\na,1\nb,bad\nc,long\nd,2\n")
			job := append(words("t.csv --mode "+mode), "--exec", d.fussy(""))
			d.retry(0, 2, job...)
			d.widen(9)
			d.retry(2, 1, job...)
			d.openGate()
			d.retry(1, 0, append(job, "--retry-rejects")...)
			d.expect(keysAndValues, "a|1", "b|bad", "c|long", "d|2")
			d.expectSeenAgain(3, 4)
		})
	}
}

func TestARetryOverwritesNothingWhereAProgramChoosesKeysOrDropsRecords(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.narrowTable("PRIMARY KEY")
		d.Write("a.csv", "k,v\na,long\nb,long\nxa,1\n")
		rekeying := append(words("a.csv --table t --key k --exec"), d.fussy(`s/"xa"/"a"/`))
		d.retry(0, 2, rekeying...)
		d.widen(9)
		d.retry(2, 1, rekeying...)
		d.expect(keysAndValues, "a|1", "b|long")

		d.Write("b.csv", "k,v\nc,bad\nc,no\n")
		dropping := append(words("b.csv --table t --key k --exec"), d.fussy(`$_ = "null\n" if /"no"/`))
		d.retry(0, 1, dropping...)
		d.openGate()
		d.retry(0, 1, append(dropping, "--retry-rejects")...)
	})
}

func TestAQuerysRejectsAreFoundWhereverTheirRowsAreNow(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		for name, c := range map[string]struct {
			key, mended string
			left        int64
		}{"keyed": {"PRIMARY KEY", "e|5", 0}, "keyless": {"", "", 1}} {
			d.narrowTable("")
			d.db.Run(t, "CREATE TABLE "+name+" (k VARCHAR(9) NOT NULL "+c.key+", v VARCHAR(9))",
				"INSERT INTO "+name+" VALUES ('b', '1'), ('c', 'long'), ('d', '2'), ('e', 'longer')")
			job := []string{"--from", d.db.URL, "--query", "SELECT * FROM " + name, "--table", "t"}
			d.retry(0, 2, job...)
			d.db.Run(t, "DELETE FROM "+name+" WHERE k = 'b'", "UPDATE "+name+" SET v = '5' WHERE k = 'e'")
			d.widen(4)
			d.retry(2-c.left, c.left, job...)
			d.expect(keysAndValues, append(list("b|1", "c|long", "d|2"), words(c.mended)...)...)
		}
	})
}

func TestABackfillsRetryComputesEachRowOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.narrowTable("NOT NULL PRIMARY KEY")
		d.db.Run(t, "INSERT INTO t VALUES ('a', '1'), ('b', 'bad'), ('c', '2')")
		job := append(words("--table t --mode update --from"), d.db.URL, "--query", "SELECT * FROM t",
			"--exec", d.fussy(`s/"v":"(\w)\w*"/"v":"$1!"/`))
		d.retry(0, 1, job...)
		d.openGate()
		d.retry(1, 0, append(job, "--retry-rejects")...)
		d.expect(keysAndValues, "a|1!", "b|b!", "c|2!")
		d.expectSeenAgain(2)
	})
}

func TestABackfillIsNotAppliedAgainOnceItsTableIsWider(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	d.db.Run(t, "CREATE TABLE t (k INT PRIMARY KEY, v TINYINT)", "INSERT INTO t VALUES (1, 10), (2, 100)")
	job := append(words("--table t --mode update --set v=v*2 --from"), d.db.URL, "--query", "SELECT * FROM t")
	d.run(3, job...)
	d.db.Run(t, "ALTER TABLE t MODIFY v INT")
	d.run(0, job...)
	d.expect(keysAndValues, "1|20", "2|200")
}

func TestAKilledRetryLandsEachRejectOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.narrowTable("")
		d.Write("t.csv", numbered("k,v", "%d,long", 3000)+"last,ok\n")
		d.retry(0, 3000, words("t.csv --max-rejects 100%")...)
		d.widen(4)
		rows := func() string { return d.db.Rows(t, "SELECT COUNT(*) FROM t")[0][0] }
		for _, flags := range []string{"", "--retry-rejects"} {
			before := rows()
			p := d.start(words("t.csv --rate 100 " + flags)...)
			p.WaitUntil("rejects to land", func() bool { return rows() != before })
			p.Kill()
		}
		if r := d.run(3, words("t.csv --limit 10")...); r.Retried != 10 || r.State != "limited" {
			t.Fatalf("%+v", r)
		}
		d.run(0, "t.csv")
		d.expect("SELECT COUNT(*), COUNT(DISTINCT k) FROM t", "3001|3001")
		d.expect("SELECT COUNT(*) FROM towline_rejects", "0")
	})
}

func TestAStoppedJobRetriesItsRejectsAndGoesOn(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"append", "sync --key k"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.narrowTable("PRIMARY KEY")
			d.Write("t.csv", "k,v\na,1000\nb,1\nc,1000\nd,2\n")
			job := append(words("t.csv --max-rejects 1 --mode "+mode), "--exec", d.fussy(""))
			d.run(3, append(job, "--limit", "2")...)
			d.widen(4)
			d.retry(1, 0, job...)
			d.expect(keysAndValues, "a|1000", "b|1", "c|1000", "d|2")
			d.expectSeenAgain(2)
		})
	}
}

func TestARetryOfASyncThatSkippedDeletesSaysSo(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE t (k VARCHAR(1) PRIMARY KEY, v VARCHAR(3))", "INSERT INTO t VALUES ('z', 'old')")
	d.Write("t.csv", "k,v\na,1\nbb,2\n")
	job := words("t.csv --key k --mode sync --max-delete 1")
	d.retry(0, 1, job...)
	if r := d.retry(1, 1, append(job, "--retry-rejects")...); r.SkippedDeletes != 1 {
		t.Fatalf("%+v", r)
	}
}
