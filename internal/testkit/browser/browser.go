// Package browser drives the live page in Chromium, for tests.
package browser

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/towline/towline/internal/testkit"
)

// Token is a token to give the server. A request with it in its URL fails the test.
const Token = "s3cret"

// Tab is a page in Chromium. A script's error, a breach of the page's policy or a request to
// anywhere but the server fails its test.
type Tab struct {
	t        *testing.T
	ctx      context.Context
	answered *sync.Map // the names of the files whose headers have come
}

// Open shows url until the test ends.
func Open(t *testing.T, url string) Tab {
	t.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && program == "" {
			program = found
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
	answered := new(sync.Map)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the page threw %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				t.Errorf("the browser says: %s", e.Entry.Text)
			}
		case *network.EventResponseReceived:
			answered.Store(path.Base(e.Response.URL), true)
		case *network.EventRequestWillBeSent:
			own := strings.HasPrefix(e.Request.URL, url) || strings.HasPrefix(e.Request.URL, "data:")
			if !own || strings.Contains(e.Request.URL, Token) {
				t.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	}))
	t.Cleanup(cancel)
	b := Tab{t, ctx, answered}
	b.must(chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800), chromedp.Navigate(url)))
	return b
}

// Holds reports whether a JavaScript expression is true in the page.
func (b Tab) Holds(expression string) bool {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
	b.must(err)
	return result
}

func (b Tab) evaluate(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
	b.must(err)
	return result
}

// faintTexts is an expression that lists the texts which are hard to read on their background.
//
//go:embed contrast.js
var faintTexts string

// Title returns the tab's title.
func (b Tab) Title() string {
	b.t.Helper()
	return b.evaluate("document.title")
}

// AwaitsEnd waits until the server has the page's request for the last sample.
func (b Tab) AwaitsEnd() {
	b.t.Helper()
	testkit.Eventually(b.t, "the page to ask for the end", func() bool {
		_, asked := b.answered.Load("last.json")
		return asked
	})
}

// Frozen runs f while the page runs no script, as browsers do to a tab in the background.
func (b Tab) Frozen(f func()) {
	b.t.Helper()
	set := func(state page.SetWebLifecycleStateState) {
		_, err := chromedp.Call(b.ctx, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
		b.must(err)
	}
	set(page.SetWebLifecycleStateStateFrozen)
	f()
	set(page.SetWebLifecycleStateStateActive)
}

// Shows waits until a visible element has all the texts.
func (b Tab) Shows(selector string, texts ...string) {
	b.t.Helper()
	condition := "e.checkVisibility()"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.textContent.includes(%q)", text)
	}
	testkit.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, texts), func() bool {
		return b.Holds(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s)", selector, condition))
	})
}

// View sets the window and the theme, and leaves a screenshot where go test -artifacts keeps it.
func (b Tab) View(width int64, theme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	b.must(err)
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
	testkit.Eventually(b.t, "the page to fit its window", func() bool {
		return b.Holds(`document.documentElement.scrollWidth <= innerWidth &&
			[...document.querySelectorAll(".chart")]
				.every(e => !e.checkVisibility() || e.clientWidth == e.firstChild.clientWidth)`)
	})
	if faint := b.evaluate(faintTexts); faint != "" {
		b.t.Errorf("in the %s theme, these have a contrast under 4.5:1: %s", theme, faint)
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	b.must(err)
	b.must(os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprintf("%s-%d.png", theme, width)), picture, 0o600))
}

// Click clicks the first element that matches.
func (b Tab) Click(selector string) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(selector))))
}

// Enter gives the page a token, once it asks for one.
func (b Tab) Enter(token string) {
	b.t.Helper()
	b.Shows("#login")
	b.must(chromedp.Do(b.ctx, chromedp.SetValue(chromedp.CSS("#token"), token)))
	b.Click("#login button")
}

func (b Tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
