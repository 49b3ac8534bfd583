package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/testkit"
)

// scripted is a Runner that also chooses the receipt.
type scripted func(context.Context, options.Job) (job.Receipt, error)

func (scripted) Check(options.Job) error { return nil }

func (s scripted) Run(ctx context.Context, o options.Job) (job.Receipt, error) { return s(ctx, o) }

// webhook returns a URL, and a function that takes the events that it has got.
func webhook(t *testing.T) (url string, take func() []string) {
	alerts := make(chan alert, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var a alert
		_ = json.NewDecoder(r.Body).Decode(&a) // a wrong body shows as an empty alert
		alerts <- a
	}))
	t.Cleanup(server.Close)
	return server.URL, func() (events []string) {
		for len(alerts) > 0 {
			a := <-alerts
			events = append(events, a.Feed+" "+string(a.Event))
		}
		return events
	}
}

func TestTheWebhookTellsOfTroubleAndRecovery(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		url, events := webhook(t)
		for _, night := range []struct {
			counts      job.Counts
			err         error
			told, ended string
		}{
			{told: "[]", ended: "<nil>"},
			{counts: job.Counts{Rejected: 2}, told: "[a rejects]", ended: "finished with rejects: a"},
			{counts: job.Counts{Rejected: 2}, told: "[]", ended: "finished with rejects: a"},
			{counts: job.Counts{Rejected: 2, SkippedDeletes: 5}, told: "[a skipped_deletes]",
				ended: "finished with rejects: a"},
			{err: fmt.Errorf("a.csv: %w", job.ErrStale), told: "[a stale]", ended: "failed: a"},
			{err: errors.New("no"), told: "[a failed]", ended: "failed: a"},
			{told: "[a recovered]", ended: "<nil>"},
			{told: "[]", ended: "<nil>"},
		} {
			in := instance(t, database.URL, oneFeed+"    on_failure: "+url+"\n    header: 'Key: ${SUPPLIER_TOKEN}'",
				true, nil)
			in.Runner = scripted(func(context.Context, options.Job) (job.Receipt, error) {
				return job.Receipt{State: job.Done, Counts: night.counts,
					Notes: []string{"one\nnote", "hunter2"}}, night.err
			})
			ended := fmt.Sprint(in.Serve(t.Context()))
			equal(t, ended[:min(len(ended), len(night.ended))], night.ended)
			equal(t, events(), night.told)
			equal(t, listing(t, in)[0].History[0].Notes, "[one\nnote ${SUPPLIER_TOKEN}]")
			database.Run(t, "UPDATE towline_feeds SET due = 0")
		}
	})
}

func TestAFeedThatWaitsTooLongIsOverdueOnce(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		url, events := webhook(t)
		var order []string
		var in *Instance
		once := func() error {
			text := oneFeed + "  b: {source: b, schedule: '@every 24h', after: a, on_failure: '" + url + "'}"
			in = instance(t, database.URL, text, true, func(_ context.Context, feed string, _ []string) error {
				order = append(order, feed)
				return nil
			})
			return in.Serve(t.Context())
		}
		ok(t, once())
		// Coming up late is no trouble in itself.
		database.Run(t, "UPDATE towline_feeds SET due = 0", "DELETE FROM towline_feed_states")
		equal(t, listing(t, in)[1].Overdue, true)
		ok(t, once())
		equal(t, []any{order, events()}, "[[a b a b] []]")

		database.Run(t, "UPDATE towline_feeds SET due = 0", "DELETE FROM towline_feed_states")
		ok(t, in.leases.Pause(t.Context(), "a", true))
		for _, told := range []string{"[b overdue]", "[]"} {
			equal(t, once(), "overdue: b; `streamer status` says why")
			equal(t, events(), told)
		}
		ok(t, in.leases.Pause(t.Context(), "a", false))
		ok(t, once())
		equal(t, []any{order, events(), listing(t, in)[1].Overdue}, "[[a b a b a b] [b recovered] false]")
	})
}

func TestARequestsOptionsLastUntilARunHasEndedWithThem(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		var limits []string
		once := func(during func(in *Instance, stop func())) *Instance {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			in := instance(t, database.URL, oneFeed+"    max-delete: 1\n", true, nil)
			in.Runner = scripted(func(ctx context.Context, o options.Job) (job.Receipt, error) {
				limits = append(limits, o.MaxDelete.String())
				if during != nil {
					during(in, stop)
				}
				return job.Receipt{State: job.Done}, ctx.Err()
			})
			if err := in.Serve(ctx); ctx.Err() == nil {
				ok(t, err)
			}
			return in
		}
		once(func(in *Instance, _ func()) {
			request := leases.Request{MaxDelete: job.Limit{Given: true, Value: 7}}
			if err := in.leases.RequestRun(t.Context(), "a", request); err != nil {
				t.Error(err)
			}
		})
		once(func(_ *Instance, stop func()) { stop() })
		once(nil)
		in := once(nil)
		equal(t, limits, "[1 7 7]")

		ok(t, in.leases.RequestRun(t.Context(), "a", leases.Request{}))
		ok(t, in.leases.Pause(t.Context(), "a", true))
		once(nil)
		equal(t, limits, "[1 7 7]")
	})
}

func TestTheFirstReleasesFeedsAreListedAndControlled(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		in := instance(t, database.URL, oneFeed, true, func(context.Context, string, []string) error { return nil })
		ok(t, in.Serve(t.Context()))
		database.Run(t, "DROP TABLE towline_feed_states", "DROP TABLE towline_feed_notes")
		equal(t, states(listing(t, in)[0]), "[done]")
		ok(t, in.leases.Pause(t.Context(), "a", true))
		equal(t, listing(t, in)[0].Paused, true)
	})
}
