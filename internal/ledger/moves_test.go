package ledger

import (
	"testing"

	"github.com/towline/towline/internal/job"
)

func (a *attempt) names() (names []string) {
	for _, s := range a.progress() {
		names = append(names, s.Watermark.Source)
	}
	return names
}

// move opens the job again, with moves.
func (a *attempt) move(moves ...job.Move) *attempt {
	a.Helper()
	open := a.open
	open.Moves = moves
	var err error
	a.opened, err = a.Open(a.Context(), a.run, open)
	a.ok(err)
	return a
}

func TestAMoveIsStoredWithItsBeginAndSafeToRepeat(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(appending, "log@/log").write("log", "a=1 b=2.").finish()
		rotated := []string{"log@/log", "log.1@/log.1"}
		moves := []job.Move{{Source: 0}, {Source: 1, From: "log"}}

		b.open(appending, rotated...).move(moves...) // and is killed
		a := b.open(appending, rotated...)
		b.equal(a.marks(), []int64{2, 0})
		for range 2 {
			a.move(moves...)
			b.equal(a.names(), []string{"log#2", "log"})
			b.equal(a.marks(), []int64{0, 2})
		}
		_, err := b.Open(b.Context(), a.run, a.open) // a late copy of the first
		b.ok(err)
		a.begin(false).write("log#2", "c=3.")
		a.move(moves...).finish()

		a = b.open(appending, rotated...)
		b.equal(a.names(), []string{"log#2", "log"})
		b.equal(a.marks(), []int64{1, 2})
		b.equal(b.sql.Rows(b, "SELECT COUNT(*) FROM towline_sources"), [][]string{{"2"}})
	})
}

func TestAMoveFencesTheRunThatHasTheSource(t *testing.T) {
	eachDialect(t, func(b bench) {
		first := b.start(appending, "old@/old").write("old", "a=1")
		second := b.open(appending, "new@/new")
		b.equal(second.opened.Others, true)
		found, err := b.Search(b.Context(), second.run, job.Search{Folder: "/"})
		b.ok(err)
		b.equal([]string{found[0].Source, found[0].Path}, []string{"old", "/old"})

		first.write("old", "b=2")
		b.equal(second.move(job.Move{From: "old"}).marks(), []int64{2})
		b.fails(first.commit(first.batch("old", "c=3")), "took over")
	})
}

func TestAWatermarkWhoseRowsAreGoneIsNotInherited(t *testing.T) {
	eachDialect(t, func(b bench) {
		b.start(appending, "old@/old").write("old", "a=1.").finish()
		b.sql.Run(b, "DELETE FROM t")
		found, err := b.Search(b.Context(), b.open(appending, "new@/new").run, job.Search{Folder: "/"})
		b.ok(err)
		b.equal(len(found), 0)
	})
}
