package ledger

import (
	"context"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// maxDeleteRows is how many keys a streamer puts in one call.
const maxDeleteRows = 1000

func TestSyncKeepsAKeyThatIsRespelledMeanwhile(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('same', 1), ('changed', 1), ('bad', 1), ('Other', 1), ('gone', 1)")
		b.start(deleting(job.Sync, "1"), "f").write("f", "same=1 changed=2 bad! new=1 oTHER=1")
		b.sql.Run(b, "UPDATE t SET k = UPPER(k)")
		b.equal(b.start(deleting(job.Sync, "1"), "f").write("f", "last=1.").finish().Counts.Deleted, 1)
		b.holds("bad=1 changed=2 last=1 new=1 other=1 same=1")
	})
}

// A row that is respelled between the scan and the look-ups seems unseen. Its new spelling saves it.
func TestSyncDeletesOnlyKeysThatAreSpelledAsScanned(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('a', 1), ('b', 1)")
		b.Ledger = b.Paced(func(context.Context) error {
			b.sql.Run(b, "UPDATE t SET k = 'A' WHERE k = 'a'")
			return nil
		})
		b.start(deleting(job.Sync, "2"), "f").write("f", "c=1.").finish()
		b.holds("a=1 c=1")
	})
}

func TestSync(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('a', 1), ('B', 2), ('C', 3), ('d', 4), ('e', 5)")
		b.start(into(job.Sync), "f").write("f", ".").refused("lacks 5 of the 5 rows", "--max-delete 5")
		b.open(into(job.Sync), "f").begin(true).write("f", "a=1 b=9")
		b.start(into(job.Sync), "f").write("f", "c! x=1.").refused("lacks 2 of the 6 rows", "10%")
		b.holds("a=1 b=9 c=3 d=4 e=5 x=1")
		b.equal(b.start(deleting(job.Sync, "2"), "f").finishTwice(),
			job.Finished{Counts: job.Counts{Read: 4, Resumed: 4, Deleted: 2}, Rejects: 1})
		b.holds("a=1 b=9 c=3 x=1")

		blind := b.open(deleting(job.Sync, "100%"), "f")
		b.equal(blind.opened.Finished, true)
		blind.begin(true).write("f", "a=2 !")
		finished := b.start(deleting(job.Sync, "100%"), "f").write("f", "b=2.").finish()
		b.equal(finished.Counts.SkippedDeletes, 2)
		b.holds("a=2 b=2 c=3 x=1")
		b.equal(b.leftovers(), 0)
	})
}

func TestEachTransactionOfASyncsDeletesIsPaced(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(into(job.Upsert), "old").write("old", series("k%d=1", maxDeleteRows+1)).finish()
		var left []string
		b.Ledger = b.Paced(func(context.Context) error {
			left = append(left, b.sql.Value(b, "SELECT COUNT(*) FROM t"))
			return nil
		})
		b.start(deleting(job.Sync, "100%"), "f").write("f", "a=1.").finish()
		b.equal(left, []int{maxDeleteRows + 2, 2})
		b.holds("a=1")
	})
}

func TestSyncKeepsToItsScope(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "CREATE TABLE s (client INT NOT NULL, k INT NOT NULL, PRIMARY KEY (client, k))",
			"INSERT INTO s VALUES (1, -1), (2, -1)")
		scoped := func(client string) job.Target {
			return job.Target{Table: "s", Mode: job.Sync, Key: []string{"k"},
				Scope: []job.Pair{{Column: "client", Value: client}}, MaxDelete: limit("100%")}
		}
		one, two := b.start(scoped("1"), "f"), b.start(scoped("2"), "f")
		two.write("f", "2=-1 2=7")
		one.write("f", series("1=%d", 2*maxDeleteRows+2)).finish()
		two.finish()
		b.equal(b.start(scoped("1"), "f").write("f", "1=5.").finishTwice().Counts.Deleted, 2*maxDeleteRows+1)
		b.equal(b.sql.Rows(b, "SELECT * FROM s ORDER BY 1, 2"), "[[1 5] [2 -1] [2 7]]")
	})
}

func TestSyncDeletesAllThatTheDatabaseLetsGo(t *testing.T) {
	eachDialect(t, func(b bench) {
		deferred := ""
		if b.sql.Kind == testkit.SQLite {
			deferred = " DEFERRABLE INITIALLY DEFERRED"
		}
		b.sql.Run(b, "DROP TABLE t",
			"CREATE TABLE t (k INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES t (k)"+deferred+")",
			"INSERT INTO t VALUES (1, 1), (2, NULL), (3, 2), (4, 3), (5, NULL), (6, 5)")
		spec := into(job.Sync)
		spec.MaxDelete = limit("100%")
		// 7 comes before its parent, and 6 keeps 5.
		a := b.start(spec, "f").write("f", "1=1 6=5 7=8 8=1.")
		a.refused("refuses to delete 1 of the rows", `k "5"`)
		b.equal(b.places("t"), "[f:3]")
		b.holds("1=1 5=NULL 6=5 8=1")
	})
}
