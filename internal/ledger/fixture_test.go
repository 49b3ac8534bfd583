package ledger

import (
	"os"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// TestFormat1 goes on with the jobs in a ledger as the first release left it.
func TestFormat1(t *testing.T) {
	dump, err := os.ReadFile("testdata/format1.sql")
	if err != nil {
		t.Fatal(err)
	}
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		db.Run(t, strings.Split(strings.TrimSuffix(string(dump), ";\n"), ";\n")...)
		b := bench{T: t, Ledger: connect(t, db.URL), sql: db}

		jobs, err := b.Jobs(b.Context(), Filter{Name: "log"})
		b.ok(err)
		b.equal([]any{len(jobs), jobs[0].State, jobs[0].Counts},
			[]any{1, job.Done, job.Counts{Read: 2, Written: 1, Rejected: 1}})
		b.equal(b.places(""), "[a.csv:2]")

		appended := b.open(job.Target{Table: "log", Mode: job.Append}, "moved.csv@/data/a.csv")
		mark := appended.progress()[0].Watermark
		b.equal([]any{appended.opened.Finished, mark.Source, mark.Records, mark.Done, string(mark.State),
			string(mark.Kept)},
			`[true a.csv 2 true {"at":1} groups]`)

		b.start(deleting(job.Sync, "1"), "f").write("f", "c=3.").finish()
		b.holds("a=1 b=2 c=3")
		b.start(job.Target{Table: "swapped", Mode: job.Replace}, "g").write("g", "y=2.").finish()
		b.equal(db.Rows(t, "SELECT * FROM swapped ORDER BY 1"), "[[x 1] [y 2]]")
	})
}
