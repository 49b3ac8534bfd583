package ledger

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func deleting(mode job.Mode, most string) job.Target {
	spec := into(mode)
	spec.MaxDelete = limit(most)
	return spec
}

// finishTwice finishes as two writers would at once.
func (a *attempt) finishTwice() job.Finished {
	a.Helper()
	var group errgroup.Group
	var finished [2]job.Finished
	for i := range finished {
		group.Go(func() (err error) {
			finished[i], err = a.tryFinish()
			return err
		})
	}
	a.ok(group.Wait())
	a.equal(finished[0], finished[1])
	return finished[0]
}

// leftovers counts the staging and retired tables, and the seen keys.
func (b bench) leftovers() int {
	b.Helper()
	at, err := b.locate(b.Context(), job.Run{Target: appending})
	b.ok(err)
	tables, err := at.leftovers(b.Context(), at.reader())
	b.ok(err)
	return len(tables) + len(b.sql.Rows(b, "SELECT owner FROM towline_blobs"))
}

func TestSync(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('a', 1), ('B', 2), ('C', 3), ('d', 4), ('e', 5)")
		b.start(into(job.Sync), "f").write("f", ".").refused("lacks 5 of the 5 rows", "--max-delete 5")
		b.open(into(job.Sync), "f").begin(true).write("f", "a=1 b=9")
		b.start(into(job.Sync), "f").write("f", "c! x=1.").refused("lacks 2 of the 6 rows", "10%")
		b.holds("a=1 b=9 c=3 d=4 e=5 x=1")
		b.equal(b.start(deleting(job.Sync, "2"), "f").finishTwice(), job.Finished{Counts: job.Counts{Read: 4, Resumed: 4, Deleted: 2}, Rejects: 1})
		b.holds("a=1 b=9 c=3 x=1")

		blind := b.open(deleting(job.Sync, "100%"), "f")
		b.equal(blind.opened.Finished, true)
		blind.begin(true).write("f", "a=2 !")
		finished := b.start(deleting(job.Sync, "100%"), "f").write("f", "b=2.").finish()
		b.equal(strings.Contains(finished.Notes[0], "no rows were deleted: the key of the rejected record at f:2"), true)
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
		b.sql.Run(b, "CREATE TABLE s (client INT NOT NULL, k INT NOT NULL, PRIMARY KEY (client, k))", "INSERT INTO s VALUES (1, -1), (2, -1)")
		scoped := func(client string) job.Target {
			return job.Target{Table: "s", Mode: job.Sync, Key: []string{"k"}, Scope: []job.Pair{{Column: "client", Value: client}}, MaxDelete: limit("100%")}
		}
		one, two := b.start(scoped("1"), "f"), b.start(scoped("2"), "f")
		two.write("f", "2=-1 2=7")
		one.write("f", series("1=%d", 2*maxDeleteRows+2)).finish()
		two.finish()
		b.equal(b.start(scoped("1"), "f").write("f", "1=5.").finishTwice().Counts.Deleted, 2*maxDeleteRows+1)
		b.equal(b.sql.Rows(b, "SELECT * FROM s ORDER BY 1, 2"), "[[1 5] [2 -1] [2 7]]")
	})
}

func TestOnlyTheSamePassIsResumed(t *testing.T) {
	eachDialect(t, func(b bench) {
		sync, replace := deleting(job.Sync, "100%"), into(job.Replace)
		b.start(into(job.Upsert), "f").write("f", "a=1")
		b.equal(b.open(sync, "f").marks(), []int{0})
		b.start(sync, "f", "g").write("f", "a=1.")
		b.equal(b.open(sync, "f").marks(), []int{0})
		b.equal(b.open(replace, "f", "g").marks(), []int{0, 0})
		monday := b.open(sync, "f", "g")
		b.equal(monday.marks(), []int{1, 0})

		b.start(sync, "tuesday").write("tuesday", "b=1.").finish()
		b.takenOver(b.Begin(b.Context(), monday.run, monday.request(false)))
		b.equal(b.open(sync, "f", "g").marks(), []int{0, 0})

		b.start(sync, "f").write("f", "b=1")
		b.start(into(job.Upsert), "f").finish()
		b.equal(b.leftovers(), 0)

		b.start(replace, "f").write("f", "c=1")
		b.equal(b.open(appending, "f").marks(), []int{0})
		b.holds("b=1")
	})
}

func TestReplace(t *testing.T) {
	eachDialect(t, func(b bench) {
		replace := into(job.Replace)
		b.start(appending, "other").write("other", "old=1.").finish()
		b.sql.Run(b, "CREATE VIEW shown AS SELECT k FROM t")
		b.start(replace, "f").write("f", ".").refused("it has 1 rows and the source gives 0", "--max-delete 1")
		b.start(replace, "abandoned").write("abandoned", "z=1")

		stale := b.start(replace, "f").write("f", "a=1")
		next := b.start(replace, "f")
		b.equal(next.marks(), []int{1})
		_, err := stale.tryFinish()
		b.takenOver(err)
		next.write("f", "b=2 !.").refused("was not replaced", "--max-rejects 1")
		b.holds("old=1")

		replace.MaxRejects = limit("1")
		last := b.start(replace, "f")
		want := job.Finished{Counts: job.Counts{Read: 3, Resumed: 3, Deleted: 1}, Rejects: 1}
		b.equal(last.finishTwice(), want)
		b.equal(last.finish(), want)
		b.holds("a=1 b=2")
		b.equal(b.sql.Value(b, "SELECT COUNT(*) FROM shown"), 2)
		b.equal(b.leftovers(), 0)
		b.equal(b.open(appending, "other").marks(), []int{0})
		b.start(deleting(job.Replace, "10%"), "f").write("f", "a=1.").refused("it has 2 rows and the source gives 1")
	})
}

func TestReplaceSurvivesACrashAfterItsSwap(t *testing.T) {
	t.Parallel()
	b := newBench(t, testkit.NewDatabase(t, testkit.MySQLInsert))
	swapAndDie := func(records string) *attempt {
		a := b.open(into(job.Replace), "f").begin(true).write("f", records)
		at, err := b.locate(b.Context(), a.run)
		b.ok(err)
		b.sql.Run(b, fmt.Sprintf("UPDATE towline_runs SET phase = %d WHERE run = '%s'", finishing, a.run.ID),
			"RENAME TABLE t TO "+at.retired()+", "+at.staging()+" TO t")
		return a
	}
	swapAndDie("a=1.").finish()
	b.holds("a=1")

	swapAndDie("b=2.")
	next := b.open(into(job.Replace), "f")
	b.equal(next.marks(), []int{0})
	b.equal(next.opened.Emptied, true)
	next.begin(true).write("f", "b=2.").finish()
	b.holds("b=2")
	b.equal(b.leftovers(), 0)
}

func TestReplaceFollowsAStagingTableThatAFencedRunRenamed(t *testing.T) {
	eachDialect(t, func(b bench) {
		place := func(a *attempt) *place {
			at, err := b.locate(b.Context(), a.run)
			b.ok(err)
			return at
		}
		first := place(b.start(into(job.Replace), "f").write("f", "a=1"))
		fenced := place(b.start(into(job.Replace), "f"))
		last := b.start(into(job.Replace), "f")
		at := place(last)
		b.sql.Run(b, "ALTER TABLE "+at.staging()+" RENAME TO "+fenced.staging())
		b.ok(at.stageAmong(b.Context(), []string{first.staging()}))
		last.write("f", "b=2.").finish()
		b.holds("a=1 b=2")
		b.equal(b.leftovers(), 0)
	})
}

func TestAWriterThatFindsItsStagingTableGoneAsksTheLedger(t *testing.T) {
	eachDialect(t, func(b bench) {
		lateWriter := func(a *attempt) *Session { return b.Session(a.run, a.opened.Table, func(error) {}) }
		stale := b.start(into(job.Replace), "f").write("f", "a=1")
		next := b.start(into(job.Replace), "f")
		late := lateWriter(stale)
		late.Advance(stale.position)
		_, err := late.Write(b.Context(), stale.batch("f", "b=2."))
		b.takenOver(err)

		last := next.batch("f", "b=2.")
		b.ok(next.commit(last))
		next.finish()
		position, err := lateWriter(next).Write(b.Context(), last)
		b.ok(err)
		b.equal(position.Batch, last.Number)
		b.holds("a=1 b=2")
	})
}

func TestReplaceCreatesItsTableAfterBegin(t *testing.T) {
	eachDialect(t, func(b bench) {
		columns := b.open(appending, "f").opened.Table.Columns
		b.sql.Run(b, "DROP TABLE t")
		b.start(into(job.Replace), "f").finish()
		a := b.start(into(job.Replace), "f")
		created, err := b.Create(b.Context(), a.run, columns)
		b.ok(err)
		a.opened.Table, a.session = created.Table, b.Session(a.run, created.Table, func(error) {})
		a.write("f", "a=1.").finish()
		b.holds("a=1")
	})
}

func TestReplaceRefusesWhatASwapWouldBreak(t *testing.T) {
	eachDialect(t, func(b bench) {
		trigger := "CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 1"
		if b.sql.Kind == testkit.SQLite {
			trigger = "CREATE TRIGGER noted AFTER INSERT ON t BEGIN SELECT 1; END"
		}
		loading := b.start(into(job.Replace), "f").write("f", "a=1.")
		b.sql.Run(b, trigger, "CREATE TABLE parent (id INT PRIMARY KEY)",
			"CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id))")
		loading.refused("triggers")
		for table, want := range map[string]string{"t": "triggers", "parent": "foreign keys", "child": "foreign keys", "t_{k}": "many"} {
			b.fails(b.plan(job.Target{Table: table, Mode: job.Replace}, "f").tryOpen(), want)
		}
		if b.sql.Kind == testkit.MariaDB {
			b.sql.Run(b, "CREATE TABLE kept (id INT) WITH SYSTEM VERSIONING")
			b.fails(b.plan(job.Target{Table: "kept", Mode: job.Replace}, "f").tryOpen(), "history")
		}
		b.fails(b.plan(job.Target{Table: "t", Mode: job.Replace, Scope: []job.Pair{{Column: "v", Value: "1"}}}, "f").tryOpen(), "--scope")
	})
}

// TestAsIfSerial runs random nights of upsert, sync and replace against a map, with repeated and
// collation-equal keys, edits by hand, and runs that die.
func TestAsIfSerial(t *testing.T) {
	eachDialect(t, func(b bench) {
		random := rand.New(rand.NewPCG(7, 10))
		model := map[string]string{}
		for range 15 {
			spec := deleting([]job.Mode{job.Upsert, job.Sync, job.Replace}[random.IntN(3)], "100%")
			spec.Key = []string{"k"}
			if spec.Mode != job.Upsert {
				clear(model)
			}
			records := make([]string, 1+random.IntN(9))
			for i := range records {
				key, value := string("abcdefABCDEF"[random.IntN(12)]), fmt.Sprint(random.IntN(3))
				records[i], model[strings.ToLower(key)] = key+"="+value, value
			}
			a := b.open(spec, "f").begin(true)
			for a.records["f"] < int64(len(records)) {
				rest := records[a.records["f"]:]
				a.write("f", strings.Join(rest[:1+random.IntN(min(len(rest), 3))], " "))
				if random.IntN(3) == 0 {
					a = b.start(spec, "f")
				}
			}
			a.finish()
			var want []string
			for _, key := range slices.Sorted(maps.Keys(model)) {
				want = append(want, key+"="+model[key])
			}
			b.holds(strings.Join(want, " "))
			edited, _, _ := strings.Cut(want[random.IntN(len(want))], "=")
			b.sql.Run(b, "UPDATE t SET v = 9 WHERE k = '"+edited+"'")
			model[edited] = "9"
		}
	})
}

func TestReplaceKeepsAnAlteredTable(t *testing.T) {
	eachDialect(t, func(b bench) {
		loading := b.start(into(job.Replace), "f").write("f", "a=1.")
		change := "CREATE INDEX added ON t (v)"
		if b.sql.Kind == testkit.SQLite {
			change = "ALTER TABLE t RENAME COLUMN v TO w"
		}
		b.sql.Run(b, change)
		loading.refused("altered", "again")
		again := b.open(into(job.Replace), "f")
		b.equal(again.marks(), []int{0})
		again.begin(false).write("f", "a=1.").finish()
	})
}

func TestSyncDeletesAllThatTheDatabaseLetsGo(t *testing.T) {
	eachDialect(t, func(b bench) {
		deferred := ""
		if b.sql.Kind == testkit.SQLite {
			deferred = " DEFERRABLE INITIALLY DEFERRED"
		}
		b.sql.Run(b, "DROP TABLE t", "CREATE TABLE t (k INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES t (k)"+deferred+")",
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
