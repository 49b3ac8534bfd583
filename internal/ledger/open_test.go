package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/testkit"
)

var appending = into(job.Append)

func (b bench) takenOver(err error) {
	b.Helper()
	if !errors.Is(err, ErrTakenOver) {
		b.Fatalf("got %v, want ErrTakenOver", err)
	}
}

func TestRunItAgain(t *testing.T) {
	eachDialect(t, func(b bench) {
		first := b.start(appending, "a")
		batch := first.batch("a", "a=1 b=2 !")
		kept := bytes.Repeat([]byte{0, '\'', 0xFF}, maxStatementBytes)
		batch.Watermarks[0].Kept = kept
		b.ok(first.commit(batch))
		batch = first.batch("a", "c=3")
		batch.Watermarks[0].Spellings = map[string]record.Spelling{"v": {}}
		b.ok(first.commit(batch))

		second := b.open(appending, "a")
		got := second.progress()[0]
		b.equal(bytes.Equal(got.Watermark.Kept, kept), true)
		got.Watermark.Kept = nil
		b.equal(got, job.Progress{Watermark: batch.Watermarks[0], Recipe: "recipe", Rejects: 1})
		b.equal(second.opened.Finished, false)
		want := job.Finished{Counts: job.Counts{Read: 5, Resumed: 4, Written: 1, New: 1}, Rejects: 1}
		b.equal(second.begin(false).write("a", "d=4.").finish(), want)
		b.equal(second.finish(), want)
		b.equal(second.stop(), want)

		more := b.open(appending, "a", "b")
		b.equal(more.opened.Finished, true)
		b.equal(more.marks(), []int{5, 0})
		more.begin(true).finish()
		b.equal(b.open(appending, "a").progress()[0], job.Progress{Watermark: job.Watermark{Source: "a"}})
		b.equal(b.places(""), []string{})
		b.equal(b.sql.Value(b, "SELECT COUNT(*) FROM towline_blobs"), 0)
		b.holds("a=1 b=2 c=3 d=4")
	})
}

func TestTwoRunsNeverBothWrite(t *testing.T) {
	eachDialect(t, func(b bench) {
		both, other := b.start(appending, "a", "b").write("a", "a=1"), b.start(appending, "c")
		again := b.unopened(appending, "a", "b")
		opened, err := b.Open(b.Context(), again.run, again.open)
		b.ok(err)
		b.equal(opened, job.Opened{Holder: both.run.ID})
		both.write("a", "b=2")

		one := b.start(appending, "a")
		b.equal(one.marks(), []int{2})
		b.takenOver(both.commit(both.batch("b", "x=1")))
		_, err = both.tryFinish()
		b.takenOver(err)
		both.open.Previous = one.run.ID
		_, err = b.Open(b.Context(), both.run, both.open)
		b.takenOver(err)
		b.takenOver(b.Begin(b.Context(), both.run, job.Begin{Afresh: true}))
		b.equal(both.stop().Counts, job.Counts{Read: 2, Written: 2, New: 2})
		for a, want := range map[*attempt]bool{both: false, one: true, other: true, again: false} {
			holds, err := b.Holds(b.Context(), a.run)
			b.ok(err)
			b.equal(holds, want)
		}

		// Repeated calls leave a run that has moved on as it is.
		one.write("a", "c=3")
		_, err = b.Open(b.Context(), one.run, one.open)
		b.ok(err)
		b.ok(b.Begin(b.Context(), one.run, job.Begin{Afresh: true}))
		one.write("a", "d=4.").finish()
		other.write("c", "e=5.").finish()
		b.holds("a=1 b=2 c=3 d=4 e=5")

		again.stop()
		b.takenOver(again.tryOpen())
	})
}

func TestRacingRunsCreateOneLedgerAndLeaveOneHolder(t *testing.T) {
	eachDialect(t, func(b bench) {
		var group errgroup.Group
		for i := range 4 {
			rival := b
			rival.Ledger = connect(b, b.sql.URL)
			group.Go(rival.unopened(appending, "shared", fmt.Sprint(i%2)).tryOpen)
		}
		b.ok(group.Wait())
		b.equal(b.sql.Rows(b, "SELECT state, COUNT(*) FROM towline_runs GROUP BY 1 ORDER BY 1"),
			"[[running 1] [taken over 3]]")
	})
}

func TestASourceIsFoundByPathOrName(t *testing.T) {
	eachDialect(t, func(b bench) {
		long := strings.Repeat("é?'\\", 2000) + "\x00"
		b.start(appending, "a@/x/a", long).write("a", "a=1.").write(long, "b=1 c=1.").finish()
		byPath := b.open(appending, "./other@/x/a", long)
		b.equal(byPath.progress()[0].Watermark.Source, "a")
		b.equal(byPath.marks(), []int{1, 2})
		qualified := job.Target{Table: b.sql.Name + ".t", Mode: job.Append}
		if b.sql.Kind == testkit.SQLite {
			qualified.Table = "main.T"
		}
		b.equal(b.open(qualified, "a@/y/a").marks(), []int{1})
		b.equal(b.open(appending, "b@/x/a").marks(), []int{1}) // only Begin records the new path
		both := b.open(appending, "b@/x/a", "a@/y/a")
		b.equal(both.names(), []string{"a", "a#2"})
		both.stop()
		b.fails(b.unopened(appending, "b@/x/a", "a").tryOpen(), "both known", "--name")
		b.start(appending, "a@/y/a")
		b.equal(b.open(appending, "c@/y/a", "d@/x/a").marks(), []int{1, 0})

		named := b.unopened(appending, "a@/y/a")
		named.run.Name = "second"
		b.ok(named.tryOpen())
		b.equal(named.marks(), []int{0})
	})
}

func TestARefusedRunLeavesAFinishedJob(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(appending, "a").write("a", "a=1 !.").finish()
		before, err := b.Jobs(b.Context(), Filter{})
		b.ok(err)
		b.open(appending, "a").stop()
		after, err := b.Jobs(b.Context(), Filter{})
		b.ok(err)
		b.equal(after, before)
		b.equal(b.places(after[0].ID), "[a:2]")
		b.equal(b.open(appending, "a").opened.Finished, true)
	})
}

func TestAnEmptiedTableVoidsEveryWatermark(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(appending, "a", "b").write("a", "a=1.").write("b", "b=2 !.").finish()
		running := b.start(appending, "c").write("c", "c=3")
		early := b.open(appending, "b")
		b.sql.Run(b, "DELETE FROM t")
		b.fails(b.Begin(b.Context(), early.run, early.request(false)), "run the same command again")

		refill := b.open(appending, "a")
		b.equal(refill.opened.Emptied, true)
		refill.begin(true).write("a", "a=1.").finish()
		b.takenOver(running.commit(running.batch("c", "d=4")))

		all := b.open(appending, "a", "b", "c")
		b.equal(all.opened.Emptied, false)
		b.equal(all.marks(), []int{1, 0, 0})
		all.begin(false).write("b", "b=2 !.").write("c", "c=3.").finish()
		b.holds("a=1 b=2 c=3")
		b.equal(b.places(""), "[b:2]")

		b.sql.Run(b, "DROP TABLE t")
		b.equal(b.open(appending, "b").opened.Emptied, true)
	})
}

func TestAfreshRemovesAFilesWeights(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "CREATE TABLE w (file VARCHAR(40) NOT NULL, line BIGINT NOT NULL, weight BIGINT, "+
			"PRIMARY KEY (file, line))")
		weights := job.Target{Table: "w", Mode: job.Append, ByLine: true, Key: []string{"file", "line"}}
		b.start(weights, "a", "b", "c").write("a", "a=1=7 a=20000=7 a=20001=7 a=70000=7.").write("b",
			"b=1=7.").write("c", "c=1=7.").finish()

		// A run that dies while it deletes leaves no watermark behind.
		dying := b.open(weights, "a", "b")
		b.sql.Run(b, "ALTER TABLE w RENAME COLUMN line TO broken")
		b.fails(b.Begin(b.Context(), dying.run, job.Begin{Afresh: true}), "line")
		b.sql.Run(b, "ALTER TABLE w RENAME COLUMN broken TO line")

		next := b.open(weights, "a", "b", "c")
		b.equal(next.marks(), []int{0, 0, 1})
		next.begin(false)
		b.equal(b.sql.Rows(b, "SELECT file, line FROM w"), "[[c 1]]")
	})
}

func TestAfreshSparesAFileThatDiffersInCase(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.sql.Run(b, "CREATE TABLE w (file VARCHAR(40) COLLATE "+caseless(b.sql)+
			", line BIGINT, weight BIGINT, PRIMARY KEY (file, line))")
		weights := job.Target{Table: "w", Mode: job.Append, ByLine: true, Key: []string{"file", "line"}}
		b.start(weights, "A", "a").write("A", "A=1=7.").write("a", "a=2=7.").finish()
		b.open(weights, "a").begin(true)
		b.equal(b.sql.Rows(b, "SELECT file, line FROM w"), "[[A 1]]")
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	eachDialect(t, func(b bench) {
		dry := func() *attempt {
			a := b.unopened(appending, "a")
			a.run.DryRun = true
			b.ok(a.tryOpen())
			return a
		}
		b.equal(dry().begin(true).marks(), []int{0})
		_, err := b.sql.Exec("SELECT 1 FROM towline_ledger")
		b.fails(err, "towline_ledger")
		real := b.start(appending, "a").write("a", "a=1")
		b.equal(dry().begin(true).marks(), []int{1})
		real.write("a", "b=2")
	})
}

func TestDiscardNeedsNoTable(t *testing.T) {
	eachDialect(t, func(b bench) {
		discard := job.Target{Discard: true, Mode: job.Append}
		a := b.start(discard, "a")
		b.ok(a.commit(job.Batch{Number: 1, Counts: job.Counts{Read: 2, Filtered: 2},
			Watermarks: []job.Watermark{{Source: "a", Records: 2}}}))
		b.equal(b.start(discard, "a").finish().Counts, job.Counts{Read: 2, Resumed: 2})
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.open(appending, "a")
		b.sql.Run(b, "UPDATE towline_ledger SET format = 3")
		b.fails(b.unopened(appending, "a").tryOpen(), "format 3", "upgrade")
		_, err := b.Jobs(b.Context(), Filter{})
		b.fails(err, "format 3")
	})
}

func TestManySources(t *testing.T) {
	eachDialect(t, func(b bench) {
		names := strings.Fields(series("%[1]d.log@/logs/%[1]d.log", 5001))
		a := b.start(appending, names[:5000]...)
		batch := job.Batch{Number: 1, Counts: job.Counts{Read: 5000, Filtered: 5000}}
		for _, s := range a.sources {
			batch.Watermarks = append(batch.Watermarks, job.Watermark{Source: s.Name, Records: 1, Done: true})
		}
		b.ok(a.commit(batch))
		a.finish()
		b.equal(b.start(appending, names...).finish().Counts, job.Counts{Read: 5000, Resumed: 5000})
	})
}
