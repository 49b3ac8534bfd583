package ledger

import (
	"fmt"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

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
			"RENAME TABLE t TO "+at.swapped.Retired()+", "+at.swapped.Staging()+" TO t")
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
		place := func(a *attempt) *runScope {
			at, err := b.locate(b.Context(), a.run)
			b.ok(err)
			return at
		}
		first := place(b.start(into(job.Replace), "f").write("f", "a=1"))
		fenced := place(b.start(into(job.Replace), "f"))
		last := b.start(into(job.Replace), "f")
		at := place(last)
		b.sql.Run(b, "ALTER TABLE "+at.swapped.Staging()+" RENAME TO "+fenced.swapped.Staging())
		b.ok(at.stageAmong(b.Context(), []string{first.swapped.Staging()}))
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
		for table, want := range map[string]string{"t": "triggers", "parent": "foreign keys", "child": "foreign keys",
			"t_{k}": "many"} {
			b.fails(b.unopened(job.Target{Table: table, Mode: job.Replace}, "f").tryOpen(), want)
		}
		if b.sql.Kind == testkit.MariaDB {
			b.sql.Run(b, "CREATE TABLE kept (id INT) WITH SYSTEM VERSIONING")
			b.fails(b.unopened(job.Target{Table: "kept", Mode: job.Replace}, "f").tryOpen(), "history")
		}
		b.fails(b.unopened(job.Target{Table: "t", Mode: job.Replace, Scope: []job.Pair{{Column: "v", Value: "1"}}},
			"f").tryOpen(), "--scope")
	})
}

func TestReplaceKeepsAnAlteredTable(t *testing.T) {
	eachDialect(t, func(b bench) {
		loading := b.start(into(job.Replace), "f").write("f", "a=1.")
		change := "CREATE INDEX added ON t (v)"
		if !testkit.IsMySQL(b.sql.Kind) { // whose swap alone would lose an index
			change = "ALTER TABLE t RENAME COLUMN v TO w"
		}
		b.sql.Run(b, change)
		loading.refused("altered", "again")
		again := b.open(into(job.Replace), "f")
		b.equal(again.marks(), []int{0})
		again.begin(false).write("f", "a=1.").finish()
	})
}
