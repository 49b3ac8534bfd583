package report

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// tab is a page in Chromium. A script's error, a breach of the page's policy or a request to
// anywhere but the server fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	t.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && program == "" {
			program = path
		}
	}
	if program == "" {
		t.Fatal("this test needs Chromium on PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the page threw %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				t.Errorf("the browser says: %s", e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, url) && !strings.HasPrefix(e.Request.URL, "data:") || strings.Contains(e.Request.URL, "s3cret") {
				t.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	}))
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800), chromedp.Navigate(url)))
	return tab{t, ctx}
}

func (b tab) holds(expression string) bool {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
	must(b.t, err)
	return result
}

// shows waits until a visible element has all the texts.
func (b tab) shows(selector string, texts ...string) {
	b.t.Helper()
	condition := "e.checkVisibility()"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.textContent.includes(%q)", text)
	}
	testkit.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, texts), func() bool {
		return b.holds(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s)", selector, condition))
	})
}

// view sets the window and the theme, and leaves a screenshot where go test -artifacts keeps it.
func (b tab) view(width int64, theme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	must(b.t, err)
	must(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
	testkit.Eventually(b.t, "the page to fit its window", func() bool {
		return b.holds(`document.documentElement.scrollWidth <= innerWidth && document.querySelector(".uplot").clientWidth == document.querySelector(".chart").clientWidth`)
	})
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprintf("%s-%d.png", theme, width)), picture, 0o600))
}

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
	s := serve(t, Options{Token: secret, Board: func() Board { return *board.Load() }})
	b := openTab(t, s.URL())

	enter := func(token string) {
		must(t, chromedp.Do(b.ctx, chromedp.SetValue(chromedp.CSS("#token"), token), chromedp.Click(chromedp.CSS("#login button"))))
	}
	b.shows("#login")
	enter("wrong")
	b.shows("#refused")
	enter(secret)
	b.shows(".job summary", "prices.csv", "shop.prices", "64%")
	b.shows(".limit", "waiting on the database", "More workers would not help")
	b.shows(".workers tr", "beta:202", "straggler", "14%")
	b.shows(".attach", "worker --join prices.join")

	change(func(s *job.Status) {
		s.Workers = append(slices.Clone(s.Workers), job.Member{Name: "gamma:303", Slots: 8})
	})
	b.shows(".workers", "gamma:303", "14 workers")
	change(func(s *job.Status) {
		s.Workers, s.Bottleneck = slices.Clone(s.Workers), job.OnWorkers
		s.Workers[0].Gone = true
	})
	b.shows(".workers tr", "alpha:101", "gone")
	b.shows(".limit", "waiting on workers")

	const script = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
	change(func(s *job.Status) {
		s.Detail = script
		s.Rejects = append(slices.Clone(s.Rejects), job.Reject{Source: script, Line: 9, Reason: script, Text: []byte(script + strings.Repeat("\xff", 5000))})
	})
	b.shows(".rejects li code", script, "…")
	if b.holds(`window.ran || document.querySelector("main script, main img")`) {
		t.Error("a reject's text became markup")
	}

	b.shows("#feed-list > :first-child", "south", "failed", "2 failures in a row", "0 2 * * * UTC")
	must(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(".feed summary"))))
	b.shows(".runs", "391,887", "the download ended")
	b.view(1200, "light")
	b.view(1200, "dark")
	b.view(360, "light")

	s.Close()
	b.shows("#lost")
	b.shows(".job", "prices.csv")
}
