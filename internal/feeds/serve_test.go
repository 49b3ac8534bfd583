package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/testkit"
)

// runner runs feeds by calling itself.
type runner func(ctx context.Context, feed string, sources []string) error

func (runner) Check(options.Job) error { return nil }

func (r runner) Run(ctx context.Context, o options.Job) (job.Receipt, error) {
	return job.Receipt{State: job.Done, Counts: job.Counts{Read: 7}}, r(ctx, o.Name, o.Sources)
}

func instance(t *testing.T, url, text string, once bool, r runner) *Instance {
	t.Helper()
	file, err := parse("f", []byte(text), env)
	ok(t, err)
	database, err := dialects.Open(db.Options{URL: url})
	ok(t, err)
	t.Cleanup(func() { _ = database.Close() })
	in := New(Options{File: file, DB: database, Runner: r, Log: zerolog.Nop(), Once: once, Adopt: func(*File) {}})
	in.Watched = !once
	// No lease runs out by itself, however slow the machine.
	in.tick, in.term = 50*time.Millisecond, time.Hour
	return in
}

// serve runs an instance until the function that it returns is called.
func serve(t *testing.T, in *Instance) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- in.Serve(ctx) }()
	return func() {
		t.Helper()
		cancel()
		equal(t, <-ended, context.Canceled)
	}
}

func listing(t *testing.T, in *Instance) []job.Feed {
	t.Helper()
	feeds, err := in.leases.Feeds(t.Context())
	ok(t, err)
	return feeds
}

func states(f job.Feed) (states []job.State) {
	for _, run := range f.History {
		states = append(states, run.State)
	}
	return states
}

const (
	clients = "concurrency: 6\nfeeds:\n  c${row.id}:\n    for_each: SELECT id FROM clients\n    schedule: " +
		"'@every 24h'\n    source: x\n"
	victim = "TOWLINE_TEST_VICTIM"
)

// TestVictim is the process that TestSixtyFeedsCompleteOnce kills, with six feeds in hand. The job
// of the first is finished by then.
func TestVictim(t *testing.T) {
	url := os.Getenv(victim)
	if url == "" {
		return
	}
	var in *Instance
	var started atomic.Int32
	in = instance(t, url, clients, false, func(ctx context.Context, feed string, _ []string) error {
		if started.Add(1) == 1 {
			run := job.Run{Job: "j", ID: "r", Name: feed, Target: job.Target{Discard: true}}
			_, err := ledger.New(in.DB).Open(ctx, run, job.Open{})
			ok(t, err)
			ok(t, ledger.New(in.DB).Begin(ctx, run, job.Begin{}))
			_, err = ledger.New(in.DB).Finish(ctx, run, job.Finish{})
			ok(t, err)
			_, err = in.DB.ExecContext(ctx, "INSERT INTO completed VALUES (?)", feed)
			ok(t, err)
			fmt.Println("finished one")
		}
		<-ctx.Done()
		return ctx.Err()
	})
	ok(t, in.Serve(t.Context()))
}

func TestSixtyFeedsCompleteOnce(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		values := make([]string, 60)
		for i := range values {
			values[i] = fmt.Sprintf("(%d)", i)
		}
		database.Run(t, "CREATE TABLE clients (id INT)", "CREATE TABLE completed (feed VARCHAR(9))",
			"INSERT INTO clients VALUES "+strings.Join(values, ","))
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
		command.Env = append(os.Environ(), victim+"="+database.URL)
		process := testkit.Start(t, command)
		process.WaitFor("finished one")

		// With the victim's six, these have room for two more between them.
		var running, crowded atomic.Int32
		var killed atomic.Bool
		run := func(ctx context.Context, feed string, _ []string) error {
			if running.Add(1) > 2 && !killed.Load() {
				crowded.Add(1)
			}
			defer running.Add(-1)
			_, err := database.ExecContext(ctx, "INSERT INTO completed VALUES (?)", feed)
			return err
		}
		text := strings.Replace(clients, "6", "8", 1)
		first, second := instance(t, database.URL, text, false, run), instance(t, database.URL, text, false, run)
		stopFirst, stopSecond := serve(t, first), serve(t, second)
		done := func(n string) func() bool {
			return func() bool {
				return database.Value(t, "SELECT COUNT(*) FROM towline_feed_runs WHERE state = 'done'") == n
			}
		}
		testkit.Eventually(t, "the other feeds", done("54"))
		process.Kill()
		killed.Store(true)
		database.Run(t, "UPDATE towline_feeds SET lease_end = lease_end - 3600000 WHERE holder <> ''")
		testkit.Eventually(t, "the dead instance's feeds", done("60"))
		testkit.Eventually(t, "the page's listing", func() bool {
			feeds, _, _ := first.Status()
			return len(feeds) == 60
		})
		stopFirst()
		stopSecond()

		equal(t, database.Rows(t, "SELECT COUNT(*), COUNT(DISTINCT feed) FROM completed"), "[[60 60]]")
		equal(t, crowded.Load(), 0)
		histories := map[string]int{}
		for _, f := range listing(t, first) {
			histories[fmt.Sprint(states(f), f.Failures, f.Holder, f.Next.After(time.Now().Add(23*time.Hour)))]++
		}
		equal(t, histories, "map[[done interrupted] 0true:6 [done] 0true:54]")
	})
}

func TestOnceReportsFailures(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		calls := make(chan alert, 10)
		var requests atomic.Int32
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var f alert
			if requests.Add(1) == 1 || json.NewDecoder(r.Body).Decode(&f) != nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			calls <- f
		}))
		defer hook.Close()
		database.Run(t, "CREATE TABLE clients (id VARCHAR(9), zone VARCHAR(9))",
			"INSERT INTO clients VALUES ('good', NULL), ('down', 'UTC'), ('lost', 'Mars'), ('twin', NULL), ('twin', "+
				"NULL)")
		text := `defaults: {schedule: "@every 24h", on_failure: "` + hook.URL + `"}
feeds:
  ${row.id}:
    for_each: SELECT * FROM clients
    timezone: ${row.zone}
    source: https://h/?token=${SUPPLIER_TOKEN}`
		var runs atomic.Int32
		run := func(_ context.Context, feed string, sources []string) error {
			if runs.Add(1); feed == "down" {
				return errors.New(sources[0] + " said <no>")
			}
			return nil
		}
		in := instance(t, database.URL, text, true, run)
		equal(t, in.Serve(t.Context()), "failed: down, lost, twin; `streamer status` says why")
		texts := map[string]string{}
		for len(calls) > 0 {
			f := <-calls
			texts[f.Feed] = fmt.Sprintf("%d %.70s", f.Failures, f.Text)
		}
		equal(t, texts, map[string]string{
			"down": "1 The feed down failed: https://h/?token=${SUPPLIER_TOKEN} said &lt;no&g",
			"lost": `1 The feed lost failed: f:5: "Mars" is not a time zone such as Europe/Be`,
			"twin": "1 The feed twin failed: f:3: two feeds have this name; put columns in th",
		})
		feeds := listing(t, in)
		equal(t, []any{feeds[0].History[0].Error, feeds[1].History[0].Counts.Read},
			[]any{"https://h/?token=${SUPPLIER_TOKEN} said <no>", 7})
		equal(t, database.Value(t, "SELECT f.due - r.ended FROM towline_feeds f JOIN towline_feed_runs r ON r.feed = "+
			"f.name WHERE name = 'down'"), 60000)

		// Of two crons at once, one runs the new row, and one the row that was put right.
		database.Run(t, "DELETE FROM clients WHERE id <> 'good'",
			"INSERT INTO clients VALUES ('new', NULL), ('lost', 'CET')")
		var group errgroup.Group
		for range 2 {
			in := instance(t, database.URL, text, true, run)
			group.Go(func() error { return in.Serve(t.Context()) })
		}
		ok(t, group.Wait())
		equal(t, runs.Load(), 4)
	})
}

func TestServeRefusesAWrongFile(t *testing.T) {
	database := testkit.NewDatabase(t, testkit.SQLite)
	for text, want := range map[string]string{
		oneFeed + "    colour: red\n":                            `f:5: a feed has no option "colour"`,
		oneFeed + "    after: b\n":                               `f:2: after names "b", and there is no such feed`,
		oneFeed + "    after: b\n  b: {source: b, after: a}":     "f:2: after goes in a circle: a after b after a",
		oneFeed + "    after: a\n":                               "f:2: after goes in a circle: a after a",
		clients:                                                  "f:4: for_each: ",
		strings.Replace(clients, "id FROM clients", "1 AS k", 1): `f:3: for_each gives no column "id"; it gives k`,
	} {
		err := instance(t, database.URL, text, false, nil).Serve(t.Context())
		if !job.IsUsage(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARunEndsWithItsInstanceOrItsLease(t *testing.T) {
	database := testkit.NewDatabase(t, testkit.MariaDB)
	events := make(chan string, 4)
	wait := func(ctx context.Context, _ string, _ []string) error {
		events <- "started"
		<-ctx.Done()
		events <- "ended"
		return ctx.Err()
	}
	stop := serve(t, instance(t, database.URL, oneFeed, false, wait))
	equal(t, <-events, "started")
	stop()
	equal(t, <-events, "ended")

	// The next instance goes on at once, and renews its lease until another takes the feed.
	in := instance(t, database.URL, oneFeed, false, wait)
	in.term = 300 * time.Millisecond
	defer serve(t, in)()
	equal(t, <-events, "started")
	granted := database.Value(t, "SELECT lease_end FROM towline_feeds")
	testkit.Eventually(t, "a renewal", func() bool {
		return database.Value(t, "SELECT lease_end FROM towline_feeds") != granted
	})
	testkit.Eventually(t, "a claim", func() bool {
		claimed, err := in.leases.Claim(t.Context(), "other", time.Hour, nil, func(leases.Roster) []string {
			return []string{"a"}
		})
		ok(t, err)
		return len(claimed) == 1
	})
	equal(t, <-events, "ended")
	f := listing(t, in)[0]
	equal(t, []any{f.Holder, states(f)}, "[other [running interrupted interrupted]]")
}

func TestAChangedScheduleAndOldHistory(t *testing.T) {
	database := testkit.NewDatabase(t, testkit.SQLite)
	once := func(text string) []job.Feed {
		in := instance(t, database.URL, text, true, func(context.Context, string, []string) error { return nil })
		ok(t, in.Serve(t.Context()))
		return listing(t, in)
	}
	yearly := strings.Replace(oneFeed, "@daily", "@every 8760h", 1)
	first := once(yearly)[0]
	equal(t, once(yearly)[0], first)
	if changed := once(strings.Replace(oneFeed, "@daily", "@every 1h", 1))[0]; len(changed.History) != 1 ||
		time.Until(changed.Next) > time.Hour {
		t.Fatalf("after a change of schedule: %+v", changed)
	}

	// A failing feed waits, unless its settings change.
	database.Run(t, "UPDATE towline_feeds SET failures = 1")
	hourly := strings.Replace(oneFeed, "@daily", "@every 1h", 1)
	equal(t, len(once(hourly)[0].History), 1)
	equal(t, len(once(hourly + "    key: sku\n")[0].History), 2)

	database.Run(t, "UPDATE towline_feeds SET number = 100, due = 0")
	once(yearly)
	equal(t, database.Rows(t, "SELECT number FROM towline_feed_runs ORDER BY 1"), "[[2] [101]]")
	database.Run(t, "UPDATE towline_feeds SET enrolled = 0")
	once(strings.Replace(yearly, "a:", "b:", 1))
	equal(t, database.Rows(t, "SELECT name FROM towline_feeds UNION ALL SELECT feed FROM towline_feed_runs"),
		"[[b] [b]]")
}

func TestOnceOutlastsAShortOutage(t *testing.T) {
	proxy := testkit.NewProxy(t, testkit.NewDatabase(t, testkit.AnyServer).URL)
	complained := make(chan struct{}, 1)
	in := instance(t, proxy.URL, "feeds: {a: {source: a.csv, schedule: '@daily'}}", true,
		func(context.Context, string, []string) error {
			proxy.Refuse()
			defer proxy.Heal()
			select {
			case <-complained:
				return nil
			case <-time.After(time.Minute):
				return errors.New("the instance stopped looking for due feeds")
			}
		})
	in.Log = zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "trying on") && len(complained) == 0 {
			complained <- struct{}{}
		}
	}))
	ok(t, in.Serve(t.Context()))
}
