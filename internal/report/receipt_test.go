package report

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestReceipts(t *testing.T) {
	t.Parallel()
	for want, r := range map[string]job.Receipt{
		`done  access.log → shop.weights in 1m01s
      read 20,000,000   written 20,000,000   rejected 0
`: {State: job.Done, Seconds: 61.2, Source: "access.log", Target: "shop.weights",
			Counts: job.Counts{Read: 20e6, Written: 20e6}},

		`interrupted  a.csv → a after 0.25s
      read 10   resumed 4   filtered 1   written 0   unchanged 3   rejected 2
      a note
      to list the 3 rejects: streamer rejects 5f0c --db a.db
      to resume: streamer run a.csv
`: {
			Job: "5f0c", State: job.Interrupted, Seconds: 0.25, Source: "a.csv", Target: "a", Rejects: 3,
			Notes:  []string{"a note"},
			Counts: job.Counts{Read: 10, Resumed: 4, Filtered: 1, Unchanged: 3, Rejected: 2},
		},

		`dry run done  a.csv → a in 0.25s
      read 4   would write 2   unchanged 1   would delete 1   would reject 1
      new 1   changed 1
`: {
			State: job.Done, DryRun: true, Seconds: 0.25, Source: "a.csv", Target: "a", Rejects: 1,
			Counts: job.Counts{Read: 4, Written: 2, New: 1, Changed: 1, Unchanged: 1, Deleted: 1, Rejected: 1},
		},

		`failed  �[2J .csv → a after 2h03m
      read 0   written 0   rejected 0
      error: the program said:
      �]0;title�
      deal with the error, and then run the job again
`: {State: job.Failed, Seconds: 7400, Source: "\x1b[2J\n.csv", Target: "a",
			Error: "the program said:\r\n\x1b]0;title\a"},
	} {
		var got strings.Builder
		Receipt(&got, r,
			job.Commands{Resume: "streamer run a.csv", Rejects: "streamer rejects " + r.Job + " --db a.db"})
		if got.String() != want {
			t.Errorf("got\n%swant\n%s", &got, want)
		}
	}
}
