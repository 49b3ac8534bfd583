package ledger

import (
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestARunFailsWhenItsTableLosesItsRows(t *testing.T) {
	swap := []string{"ALTER TABLE t RENAME TO old", "CREATE TABLE t (k VARCHAR(40) NOT NULL PRIMARY KEY, v INT)"}
	for name, loss := range map[string][]string{
		"deleted":  {"DELETE FROM t"},
		"swapped":  swap,
		"refilled": {swap[0], swap[1], "INSERT INTO t VALUES ('app', 1)"},
	} {
		t.Run(name, func(t *testing.T) {
			eachDialect(t, func(b bench) {
				a := b.start(into(job.Append), "s").write("s", series("k%d=1", 50))
				b.sql.Run(b, loss...)
				// Another writer, which has seen none of the run's commits.
				a.session = b.Session(a.run, a.opened.Table, nil)
				a.session.Advance(job.Position{Batch: 1})
				b.fails(a.commit(a.batch("s", "x=1")), "was emptied", "start afresh")
				b.sql.Run(b, "INSERT INTO t SELECT 'more', 1")
				b.fails(a.commit(a.batch("s", "x=1")), "was emptied")
				b.equal(b.sql.Rows(b, "SELECT k FROM t WHERE k = 'x'"), [][]string{})
				b.equal(b.open(into(job.Append), "s").marks(), []int64{0})
			})
		})
	}
}

func TestATableEmptiedAfterTheLastBatchFailsTheRun(t *testing.T) {
	eachDialect(t, func(b bench) {
		for _, mode := range []job.Mode{job.Append, job.Upsert, job.Sync} {
			a := b.start(into(mode), "s").write("s", "a=1 b=2.")
			b.sql.Run(b, "DELETE FROM t")
			a.refused("was emptied")
		}
	})
}

func TestAPlanFailsIfTheRowsThatItComparedWithAreGone(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('a', 1)")
		a := b.start(into(job.Upsert), "s")
		b.sql.Run(b, "DELETE FROM t")
		batch := a.batch("s", "b=2")
		batch.Planned = 2
		b.fails(a.commit(batch), "was emptied")
	})
}

func TestARunOutlastsTheLossOfSomeRows(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "INSERT INTO t VALUES ('other', 0)")
		a := b.start(into(job.Upsert), "s")
		b.sql.Run(b, "DELETE FROM t")
		a.write("s", series("k=%d", 50)).write("s", "a=1 b=1 c=1 d=1")
		b.sql.Run(b, "DELETE FROM t WHERE k <> 'k'")
		a.write("s", "e=1.").finish()
		b.holds("e=1 k=49")
	})
}

func TestJobsThatBothFindTheTableEmptiedBothLand(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(into(job.Upsert), "one").write("one", "a=1.").finish()
		b.start(into(job.Upsert), "two").write("two", "b=1.").finish()
		b.start(into(job.Upsert), "early").write("early", "c=1.").finish()
		early := b.open(into(job.Upsert), "early")
		b.sql.Run(b, "DELETE FROM t")
		one, two := b.open(into(job.Upsert), "one"), b.open(into(job.Upsert), "two")
		one.begin(true).write("one", "a=2.")
		two.begin(true).write("two", "b=2.").finish()
		one.finish()
		b.holds("a=2 b=2")
		b.fails(b.Begin(b.Context(), early.run, early.request(true)), "its table was emptied")
	})
}
