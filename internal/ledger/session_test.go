package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
	"github.com/towline/towline/internal/testkit"
)

func TestExactlyOnceWithTwoWriters(t *testing.T) {
	eachDialect(t, func(b bench) {
		a := b.start(appending, "a")
		sessions := []*Session{a.session, connect(b, b.sql.URL).Session(a.run, a.opened.Table, func(error) {})}
		var group errgroup.Group
		const batches = 8
		for n := range batches {
			a.position.Batch, a.records["a"] = int64(n), int64(3*n)
			batch := a.batch("a", fmt.Sprintf("a%[1]d=1 b%[1]d=1 !", n))
			for _, session := range sessions {
				group.Go(func() error {
					position, err := session.Write(b.Context(), batch)
					if err == nil && (position.Batch < batch.Number || position.Counts.Read != 3*position.Batch) {
						err = fmt.Errorf("batch %d gave %+v", batch.Number, position)
					}
					sessions[0].Advance(position)
					sessions[1].Advance(position)
					return err
				})
			}
		}
		b.ok(group.Wait())
		a.position.Batch = batches
		b.equal(a.finish().Counts,
			job.Counts{Read: 3 * batches, Written: 2 * batches, New: 2 * batches, Rejected: batches})
		b.equal(b.sql.Value(b, "SELECT COUNT(*) FROM t"), 2*batches)
		b.equal(len(b.places("a")), batches)
	})
}

func TestEveryLostCommitAnswerIsHarmless(t *testing.T) {
	t.Parallel()
	database := testkit.NewDatabase(t, testkit.MySQLInsert)
	b := newBench(t, database)
	b.start(into(job.Upsert), "first").write("first", "a=0").finish()
	proxy := testkit.NewProxy(t, database.URL)
	b.Ledger = connect(t, proxy.URL)
	spec := into(job.Sync)
	spec.MaxDelete = limit("1")
	// Open, Begin, two batches, and three transactions of Finish.
	for skip := range 7 {
		database.Run(t, "DELETE FROM t WHERE k <> 'a'", "UPDATE t SET v = 0", "INSERT INTO t VALUES ('old', 0)")
		swallowed := proxy.SwallowCommit(skip)
		finished := b.open(spec, "a").begin(true).write("a", "a=1 b=2").write("a", "c=3.").finish()
		select {
		case <-swallowed:
		default:
			t.Fatalf("the job had only %d commits", skip)
		}
		b.equal(finished.Counts, job.Counts{Read: 3, Written: 3, New: 2, Changed: 1, Deleted: 1})
		b.holds("a=1 b=2 c=3")
	}
}

func TestALedgerThatFellBehindIsNoticed(t *testing.T) {
	eachDialect(t, func(b bench) {
		a := b.start(appending, "a").write("a", "a=1").write("a", "b=2")
		b.sql.Run(b, "UPDATE towline_runs SET batch = 1")
		if err := a.commit(a.batch("a", "c=3")); !errors.Is(err, ErrBehind) {
			b.Fatalf("got %v, want ErrBehind", err)
		}
		a.refused("failover", "run the same command again")
		b.holds("a=1 b=2")
	})
}

func TestMaxRejects(t *testing.T) {
	eachDialect(t, func(b bench) {
		start := func(source, most string) *attempt {
			spec := appending
			if most != "" {
				spec.MaxRejects = limit(most)
			}
			return b.start(spec, source)
		}
		wrong := start("wrong", "")
		b.fails(wrong.commit(wrong.batch("wrong", "a=1 "+strings.Repeat("! ", 101))), "101 of 102",
			"wrong:2: it is bad", "--max-rejects")
		b.equal(wrong.stop(), job.Finished{Uncommitted: 101})
		b.holds("")
		b.equal(len(b.places("")), 101)
		start("wrong", "").write("wrong", strings.Repeat("! ", 100))

		// Resuming does not start the count again.
		start("count", "2").write("count", "a=1 ! !")
		resumed := start("count", "2")
		b.fails(resumed.commit(resumed.batch("count", "b=1 a=2")), "3 of 5", "count:5: ")
		b.holds("a=1")

		start("early", "50%").write("early", "! !").write("early", "b=1 c=1.").finish()
		late := start("late", "50%").write("late", "! !")
		b.fails(late.commit(late.batch("late", "d=1.")), "2 of 3", "50%")
		late.refused("2 of 2")
		long := start("long", "1%")
		batch := long.batch("long", strings.Repeat("! ", 101))
		batch.Counts.Read = 10_000
		b.fails(long.commit(batch), "101 of 10000")
		b.holds("a=1 b=1 c=1")
	})
}

func TestJobsAndRejects(t *testing.T) {
	eachDialect(t, func(b bench) {
		jobs, err := b.Jobs(b.Context(), Filter{})
		b.ok(err)
		b.equal(len(jobs)+len(b.places("")), 0)

		spec := appending
		spec.MaxRejects = limit("100%")
		one := b.unopened(spec, "a.csv", "b.csv")
		one.run.Name = "nightly"
		b.ok(one.tryOpen())
		batch := one.begin(false).batch("a.csv", strings.Repeat("! ", rejectsPage+2))
		for i := range batch.Rejects {
			batch.Rejects[i].Line = 7 // as in a file of one line
		}
		batch.Rejects[0].Text, batch.Rejects[0].Reason = make([]byte, job.MaxRejectText+1), strings.Repeat("é\xff",
			maxRemark)
		b.ok(one.commit(batch))
		one.write("b.csv", "a=1 a=2.").finish()
		b.start(spec, "c.csv").write("c.csv", "!").stop()

		for filter, want := range map[string]int{"": 2, "t": 2, "nightly": 1, one.run.Job[:6]: 1, "./b.csv": 1,
			"other": 0} {
			jobs, err := b.Jobs(b.Context(), Filter{Name: filter})
			b.ok(err)
			b.equal(len(jobs), want)
		}
		jobs, err = b.Jobs(b.Context(), Filter{Name: "c.csv"})
		b.ok(err)
		b.equal([]any{jobs[0].State, jobs[0].Error, jobs[0].Counts},
			[]any{job.Failed, "it was stopped", job.Counts{Read: 1, Rejected: 1}})
		b.equal(len(b.places("nightly")), rejectsPage+3)
		b.equal(b.places("b.csv"), "[b.csv:2]")
		b.fails(b.Rejects(b.Context(), Filter{Name: "other"}, nil), "no job", "streamer status")
		b.fails(b.Rejects(b.Context(), Filter{Name: "a.csv"},
			func(r job.Reject) error { return fmt.Errorf("%d bytes", len(r.Text)) }), "65536 bytes")
	})
}

func TestRetentionKeepsWatermarks(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(appending, "old").write("old", "a=1 !.").finish()
		b.start(into(job.Sync), "abandoned").write("abandoned", "b=2")
		b.sql.Run(b, fmt.Sprintf("UPDATE towline_runs SET updated = updated - %[1]d, expires = expires - %[1]d",
			keepJobs.Milliseconds()+1))
		b.equal(b.start(appending, "new").write("new", "!.").finish().Notes, []string{})
		b.equal(b.places(""), "[new:1]")
		b.equal(b.sql.Value(b, "SELECT (SELECT COUNT(*) FROM towline_runs) + (SELECT COUNT(*) FROM towline_blobs)"), 1)
		b.equal(b.open(appending, "old").marks(), []int{2})
		b.equal(b.open(into(job.Sync), "abandoned").marks(), []int{0})
	})
}

// A batch that was loaded before its turn meets no Check, so the compare-and-swap alone guards it.
func TestSealGuardsAnEarlyBatch(t *testing.T) {
	eachDialect(t, func(b bench) {
		a := b.start(appending, "a").write("a", "a=1")
		seal := func(number int64) (job.Position, error) {
			batch := a.batch("a", "x=1")
			batch.Number = number
			f := &fence{session: a.session, batch: &batch}
			err := b.db.Transact(b.Context(), func(tx *db.Tx) error {
				return f.Seal(b.Context(), tx, target.Outcome{Counts: job.Counts{Written: 1}})
			})
			return f.position, err
		}
		// Another writer's copy of batch 1 won, with other counts than the session remembers.
		b.sql.Run(b, "UPDATE towline_runs SET counts = '"+EncodeCounts(job.Counts{Read: 1, Unchanged: 1})+"'")
		remembered := a.session.recall()
		position, err := seal(2)
		b.ok(err)
		b.equal(position, job.Position{Batch: 2, Counts: job.Counts{Read: 2, Written: 1, Unchanged: 1}})

		remembered.position = job.Position{Batch: 1, Counts: position.Counts}
		a.session.remember(remembered)
		_, err = seal(2)
		b.equal(err, errCommitted)

		remembered.position = position
		a.session.remember(remembered)
		b.open(appending, "a")
		_, err = seal(3)
		b.takenOver(err)
	})
}
