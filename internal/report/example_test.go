package report

import (
	"time"

	"github.com/towline/towline/internal/job"
)

// exampleBoard has one of everything that the page and metrics show.
func exampleBoard() Board {
	return Board{Service: true, Jobs: []job.Status{exampleJob()}, Feeds: exampleFeeds()}
}

func exampleJob() job.Status {
	return job.Status{
		Job: "5f0c1d2e3a4b6978", Run: "00000000000000a1", Source: "prices.csv", Target: "shop.prices", Unit: "records",
		State: job.Running, Started: time.Now().Add(-95 * time.Second), Fraction: 0.64, Bottleneck: job.OnTarget,
		Counts: job.Counts{Read: 12_800_000, Written: 12_799_998, Rejected: 2}, StoredRejects: 93,
		Phase: job.WritePhase, Plan: &job.PlanSummary{Write: 19_999_998, Rejected: 2, Missing: 7},
		Workers: []job.Member{
			{Name: "alpha:101", Slots: 4, Records: 11_000_000},
			{Name: "beta:202", Slots: 2, Records: 1_800_000, Straggler: true},
		},
		Writers: []job.Member{{Name: "alpha:101", Slots: 4, Records: 12_800_000}},
		Rejects: []job.Reject{
			{Source: "prices.csv", Line: 8812, Reason: `price "12,5O" is not a number`, Text: []byte(`A-1,"12,5O"`)},
		},
		Commands: job.Commands{
			Attach: "worker --join /jobs/prices.join", Rejects: "streamer rejects 5f0c --db /jobs/a.db",
			Resume: "streamer run https://example.test/***/prices.csv",
		},
	}
}

func exampleFeeds() []job.Feed {
	now := time.Now()
	good := job.FeedRun{State: job.Done, Counts: job.Counts{Read: 400_000, Written: 8_113, Unchanged: 391_887}}
	var nights []job.FeedRun
	for i := range 9 {
		good.Started, good.Seconds = now.Add(-time.Duration(3+24*i)*time.Hour), float64(30+i*7%20)
		nights = append(nights, good)
	}
	failed := job.FeedRun{
		Started: now.Add(-10 * time.Minute), Seconds: 3, State: job.Failed,
		Error: "south.csv: the download ended after 1,024 of 9,000 bytes\nNothing was written",
	}
	return []job.Feed{
		{Name: "north", Target: "shop.north", Schedule: "0 2 * * * Europe/Berlin", Next: now.Add(21 * time.Hour),
			History: nights},
		{
			Name: "south", Target: "shop.south", Schedule: "0 2 * * * UTC", Next: now.Add(5 * time.Minute),
			Failures: 2, History: append([]job.FeedRun{failed, failed}, nights[1:]...),
		},
		{Name: "west", Target: "shop.west", Schedule: "@hourly", Holder: "gamma:303"},
	}
}
