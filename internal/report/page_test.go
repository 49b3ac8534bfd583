package report

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/testkit/browser"
)

// changingBoard is a board that a test edits while it is served.
type changingBoard struct {
	mu    sync.Mutex
	board Board
}

func (c *changingBoard) read() Board {
	c.mu.Lock()
	defer c.mu.Unlock()
	return secret.MaskAll(c.board) // a deep copy
}

func (c *changingBoard) change(edit func(*Board)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.board)
}

func (c *changingBoard) changeJob(edit func(*job.Status)) {
	c.change(func(b *Board) { edit(&b.Jobs[0]) })
}

func TestThePageFollowsAJobToItsReceipt(t *testing.T) {
	t.Parallel()
	board := &changingBoard{board: Board{Jobs: []job.Status{exampleJob()}}}
	s := serve(t, Options{Token: browser.Token, Board: board.read})
	b := browser.Open(t, s.URL())

	b.Enter("wrong")
	b.Shows("#refused")
	b.Enter(browser.Token)
	b.Shows(".job summary", "prices.csv", "shop.prices", "64%")
	b.Shows(".phases [aria-current]", "write")
	b.Shows(".phases", "19,999,998 to write", "7 missing")
	b.Shows(".limit", "waiting on the database", "More workers would not help")
	b.Shows(".workers tr", "beta:202", "straggler", "14%")
	b.Shows(".steps", "worker --join /jobs/prices.join", "to list the 93 rejects", "--db /jobs/a.db")

	board.changeJob(func(s *job.Status) {
		s.Workers, s.Bottleneck = append(s.Workers, job.Member{Name: "gamma:303", Slots: 8}), job.OnWorkers
		s.Workers[0].Gone = true
	})
	b.Shows(".workers", "gamma:303", "10 workers")
	b.Shows(".workers tr", "alpha:101", "gone")
	b.Shows(".limit", "waiting on workers")

	board.changeJob(func(s *job.Status) {
		s.Bottleneck, s.Commands.Unpause = job.Paused, "streamer control 5f0c resume"
		s.Calls = job.CallCounts{Made: 6284, Retried: 527}
	})
	b.Shows(".alert .warn", "paused", "holds no lock")
	b.Shows(".steps", "streamer control 5f0c resume")
	b.Shows(".figures", "6,284", "calls retried", "527")
	if b.Holds(`document.querySelector(".workers").textContent.includes("straggler")`) {
		t.Error("a worker is blamed for a pause")
	}

	const script = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
	board.changeJob(func(s *job.Status) {
		s.Bottleneck, s.Detail = job.OnTarget, script
		s.Rejects = append(s.Rejects, job.Reject{
			Source: script, Line: 9, Reason: "a\u202eb is not a number", Text: []byte(script + strings.Repeat("\xff",
				5000)),
		})
	})
	b.Shows(".alert .bad", script, "Nothing is lost")
	b.Shows(".rejects li", script, "a\ufffdb is not a number")
	if b.Holds(`window.ran || document.querySelector("main script, main img")`) {
		t.Error("a reject's text became markup")
	}
	b.View(1200, "light")
	b.View(390, "dark")

	b.AwaitsEnd()
	b.Frozen(func() {
		board.changeJob(func(s *job.Status) {
			s.State, s.Counts.Read = job.Interrupted, 12_900_000
			s.Receipt = &job.Receipt{State: s.State, Seconds: 97, Counts: s.Counts, Notes: []string{"a note"}}
		})
		s.Close()
	})
	b.Shows(".job", "interrupted", "12,900,000", "a note", "to resume, with each *** filled in", "streamer run https")
	if title := b.Title(); !strings.HasPrefix(title, "interrupted") || b.Holds(`lost.checkVisibility()`) {
		t.Errorf("the page of a job that has ended is called %q, or says that it is offline", title)
	}
}

func TestThePagePutsAServicesTroubleFirst(t *testing.T) {
	t.Parallel()
	board := &changingBoard{board: exampleBoard()}
	board.change(func(b *Board) {
		for _, run := range []string{"a", "b", "c", "d", "e"} {
			b.Jobs = append(b.Jobs,
				job.Status{Run: run, Source: run, State: job.Done, Receipt: &job.Receipt{State: job.Done}})
		}
	})
	s := serve(t, Options{Token: browser.Token, Board: board.read})
	b := browser.Open(t, s.URL())
	b.Enter(browser.Token)

	b.Shows("#feed-list > :first-child", "south", "failed", "2 failures in a row", "0 2 * * * UTC")
	if title := b.Title(); !strings.HasPrefix(title, "1 feed failing") {
		t.Errorf("the tab is called %q", title)
	}
	b.Click(".feed summary")
	b.Shows(".runs", "391,887", "the download ended")
	b.View(1200, "dark")
	b.View(390, "light")
	if !b.Holds(`[...document.querySelectorAll(".feed .error")].every(e => e.innerText.includes("bytes\nNothing") &&
		e.scrollHeight <= e.clientHeight && e.getBoundingClientRect().right <= innerWidth)`) {
		t.Error("on a phone, an error is cut or has lost its line break")
	}
	if !b.Holds(`document.querySelector(".feed .error").getBoundingClientRect().bottom + scrollY < innerHeight`) {
		t.Error("a failing feed is not on the first screen")
	}

	b.Holds(`document.querySelector(".feed:nth-child(2) summary").focus()`)
	board.change(func(b *Board) {
		b.Feeds[0].History[0].Counts.SkippedDeletes = 4
		b.Feeds[1].Failures, b.Feeds[1].History = 0, b.Feeds[1].History[2:]
		b.Feeds[2].History = slices.Clone(b.Feeds[1].History)
		b.Feeds[2].History[0].Counts.Rejected = 3
		b.Outage = "no feed can start"
	})
	b.Shows("#feed-list > :nth-child(1):has(.badge.warn)", "north", "done, deletes skipped", "skipped deletes 4")
	b.Shows("#feed-list > :nth-child(2):has(.badge.warn)", "west", "done, 3 rejects")
	if !b.Holds(`document.activeElement.matches("summary") && document.activeElement.textContent.includes("north")`) {
		t.Error("a row lost the focus as it moved")
	}
	b.Shows("#trouble", "no feed can start")
	b.Shows("#link.bad")
	b.View(1200, "light")

	b.Holds(`filter.value = "east", filter.oninput()`)
	b.Shows("#unmatched")

	b.Holds(`sessionStorage.setItem("token", "outdated")`)
	b.Shows("#login")
	if b.Holds(`document.querySelector(".job, .feed") || document.title !== "Towline"`) {
		t.Error("a locked page still has its data")
	}
	b.Enter(browser.Token)
	b.Shows("#trouble")
	s.Close()
	b.Shows("#lost")
	b.Shows(".job", "prices.csv")
}
