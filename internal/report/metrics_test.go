package report

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

// scrape returns the metrics of a program that has everything.
func scrape() string {
	b, now := exampleBoard(), time.Now()
	earlier := job.Status{Job: b.Jobs[0].Job, Run: "earlier", Source: "prices.csv", Target: "shop.prices",
		State: job.Failed}
	b.Jobs = append(b.Jobs, earlier, job.Status{Job: "odd", Source: "a\"\xff\n", State: job.Done, Fraction: -1})
	var w watcher
	w.sample(b, now)
	b.Jobs[0].Fraction = 0.7
	w.sample(b, now.Add(time.Second))
	reply := httptest.NewRecorder()
	metricsHandler(Options{
		Worker: func() WorkerCounters { return WorkerCounters{Runs: 1, Items: 2, Records: 3, Busy: 4, Slots: 5} },
		Writer: func() WriterCounters { return WriterCounters{Runs: 6, Batches: 7, Rows: 8, Busy: 9, Slots: 10} },
	}, &w).ServeHTTP(reply, httptest.NewRequest("GET", "/metrics", nil))
	return reply.Body.String()
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	const labels = `id="5f0c1d2e3a4b6978",source="prices.csv",target="shop.prices"`
	metrics := scrape()
	for _, want := range []string{
		"towline_worker_items_total 2", "towline_worker_busy_slots 4", "towline_writer_rows_total " +
			"8", "towline_writer_slots 10",
		"towline_job_records_total{" + labels + "} 1.28e+07",
		"towline_job_workers{" + labels + "} 6",
		`towline_job_bottleneck{bottleneck="database",` + labels + "} 1",
		`towline_job_state{id="odd",source="a\"� ",state="done",target=""} 1`,
		`towline_feed_failures{feed="south"} 2`,
	} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("no %s", want)
		}
	}
	if strings.Contains(metrics, `state="failed"`) || strings.Contains(metrics, `towline_job_progress_ratio{id="odd"`) {
		t.Errorf("shows an earlier run, or progress with no total:\n%s", metrics)
	}
}

func TestTheDashboardAndTheManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	names := regexp.MustCompile(`\b(towline|go)_[a-z_]+|process_resident_[a-z_]+`)
	served := names.FindAllString(scrape(), -1)
	dashboard, err := os.ReadFile("../../deploy/grafana/towline.json")
	must(t, err)
	manual, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	charted, documented := names.FindAllString(string(dashboard), -1), names.FindAllString(string(manual), -1)
	if !json.Valid(dashboard) || len(charted) == 0 {
		t.Fatal("the dashboard is not JSON, or charts nothing")
	}
	for _, name := range slices.Concat(charted, documented) {
		if !slices.Contains(served, name) {
			t.Errorf("%s is not served", name)
		}
	}
	for _, name := range served {
		if strings.HasPrefix(name, "towline_") && !slices.Contains(documented, name) {
			t.Errorf("%s is not in the manual", name)
		}
	}
}
