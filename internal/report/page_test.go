package report

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit/browser"
)

func TestThePageFollowsAJob(t *testing.T) {
	t.Parallel()
	var board atomic.Pointer[Board]
	change := func(edit func(*job.Status)) {
		b := *board.Load()
		b.Jobs = slices.Clone(b.Jobs)
		edit(&b.Jobs[0])
		b.Jobs[0].Counts.Read += 300_000
		b.Jobs[0].Fraction += 0.01
		board.Store(&b)
	}
	board.Store(new(exampleBoard()))
	s := serve(t, Options{Token: browser.Token, Board: func() Board { return *board.Load() }})
	b := browser.Open(t, s.URL())

	b.Enter("wrong")
	b.Shows("#refused")
	b.Enter(browser.Token)
	b.Shows(".job summary", "prices.csv", "shop.prices", "64%")
	b.Shows(".limit", "waiting on the database", "More workers would not help")
	b.Shows(".workers tr", "beta:202", "straggler", "14%")
	b.Shows(".steps", "worker --join /jobs/prices.join")

	change(func(s *job.Status) {
		s.Workers = append(slices.Clone(s.Workers), job.Member{Name: "gamma:303", Slots: 8})
	})
	b.Shows(".workers", "gamma:303", "14 workers")
	change(func(s *job.Status) {
		s.Workers, s.Bottleneck = slices.Clone(s.Workers), job.OnWorkers
		s.Workers[0].Gone = true
	})
	b.Shows(".workers tr", "alpha:101", "gone")
	b.Shows(".limit", "waiting on workers")

	const script = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
	change(func(s *job.Status) {
		s.Detail = script
		s.Rejects = append(slices.Clone(s.Rejects), job.Reject{Source: script, Line: 9, Reason: script, Text: []byte(script + strings.Repeat("\xff", 5000))})
	})
	b.Shows(".rejects li code", script)
	if b.Holds(`window.ran || document.querySelector("main script, main img")`) {
		t.Error("a reject's text became markup")
	}

	b.Shows("#feed-list > :first-child", "south", "failed", "2 failures in a row", "0 2 * * * UTC")
	b.Click(".feed summary")
	b.Shows(".runs", "391,887", "the download ended")
	b.View(1200, "light")
	b.View(1200, "dark")
	b.View(360, "light")

	s.Close()
	b.Shows("#lost")
	b.Shows(".job", "prices.csv")
}
