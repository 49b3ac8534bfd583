package report

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/towline/towline/internal/job"
)

// maxScrapes is how many scrapes may run at once. More get 503.
const maxScrapes = 4

// WorkerCounters is what a process's workers have done since it started, and do now.
type WorkerCounters struct {
	Runs, Items, Records int64
	Busy, Slots          int
}

// WriterCounters is what a process's writers have done since it started, and do now.
type WriterCounters struct {
	Runs, Batches, Rows int64
	Busy, Slots         int
}

func metricsHandler(options Options, watch *watcher) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{options, watch}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	})
}

// collector makes its metrics at each scrape, so those of a job that left the board go with it.
type collector struct {
	options Options
	watch   *watcher
}

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := Metrics{out: out}
	if c.options.Metrics != nil {
		c.options.Metrics(m)
	}
	if c.options.Worker != nil {
		w := c.options.Worker()
		m.Counter("worker_runs_total", "Runs that this process's workers have served.", w.Runs)
		m.Counter("worker_items_total", "Items computed.", w.Items)
		m.Counter("worker_records_total", "Records computed, with those computed again.", w.Records)
		m.Gauge("worker_busy_slots", "Workers that have an item now.", float64(w.Busy))
		m.Gauge("worker_slots", "Workers in this process.", float64(w.Slots))
	}
	if c.options.Writer != nil {
		w := c.options.Writer()
		m.Counter("writer_runs_total", "Runs that this process's writers have served.", w.Runs)
		m.Counter("writer_batches_total", "Batches committed.", w.Batches)
		m.Counter("writer_rows_total", "Rows in those batches.", w.Rows)
		m.Gauge("writer_busy_slots", "Writers that have a batch now.", float64(w.Busy))
		m.Gauge("writer_slots", "Writers in this process.", float64(w.Slots))
	}
	v := c.watch.latest.Load()
	if v == nil {
		return
	}
	newest := map[string]jobView{}
	for _, j := range v.Jobs {
		if !j.Started.Before(newest[j.Job].Started) {
			newest[j.Job] = j
		}
	}
	for _, j := range newest {
		// Prometheus keeps the label "job" for itself.
		m.With("id", j.Job).With("source", j.Source).With("target", j.Target).job(j)
	}
	for _, f := range v.Feeds {
		m.With("feed", f.Name).feed(f.Feed)
	}
}

func (m Metrics) job(j jobView) {
	m.With("state", string(j.State)).Gauge("job_state", "1 for the state that the job's latest run is in.", 1)
	m.Counter("job_records_total", "Records that this run has committed.", j.Counts.Read-j.Counts.Resumed)
	m.Counter("job_rejects_total", "Records that this run has rejected.", j.Counts.Rejected)
	for outcome, n := range map[string]int64{
		"written": j.Counts.Written, "unchanged": j.Counts.Unchanged,
		"unmatched": j.Counts.Unmatched, "deleted": j.Counts.Deleted,
	} {
		m.With("outcome", outcome).Counter("job_rows_total", "Rows of this run, by what became of them.", n)
	}
	if j.Fraction >= 0 {
		m.Gauge("job_progress_ratio", "The share of the sources that is committed, if their size is known.", j.Fraction)
	}
	if j.State != job.Running {
		return
	}
	if j.Left > 0 {
		m.Gauge("job_time_left_seconds", "The time left at the current speed.", j.Left)
	}
	m.With("bottleneck", string(j.Bottleneck)).Gauge("job_bottleneck", "1 for what limits the run now.", 1)
	m.Gauge("job_workers", "Workers that serve the run.", float64(slots(j.Workers)))
	m.Gauge("job_writers", "Writers that serve the run.", float64(slots(j.Writers)))
}

func (m Metrics) feed(f job.Feed) {
	m.Gauge("feed_failures", "Failed runs since the feed's last good one.", float64(f.Failures))
	if !f.Next.IsZero() {
		m.Gauge("feed_next_run_timestamp_seconds", "When the feed is next due.", float64(f.Next.Unix()))
	}
	if good, ok := f.LastGood(); ok {
		ended := float64(good.Started.Unix()) + good.Seconds
		m.Gauge("feed_last_success_timestamp_seconds", "When the feed's last good run ended.", ended)
		m.Gauge("feed_last_success_duration_seconds", "How long that run took.", good.Seconds)
	}
}

// Metrics sends metrics that share labels.
type Metrics struct {
	out           chan<- prometheus.Metric
	names, values []string
}

// With adds a label.
func (m Metrics) With(name, value string) Metrics {
	return Metrics{m.out, append(slices.Clip(m.names), name), append(slices.Clip(m.values), Printable(value))}
}

// Counter sends a number that only rises.
func (m Metrics) Counter(name, help string, n int64) {
	m.emit(name, help, prometheus.CounterValue, float64(n))
}

// Gauge sends a number that may also fall.
func (m Metrics) Gauge(name, help string, value float64) {
	m.emit(name, help, prometheus.GaugeValue, value)
}

func (m Metrics) emit(name, help string, kind prometheus.ValueType, value float64) {
	described := prometheus.NewDesc("towline_"+name, help, m.names, nil)
	m.out <- prometheus.MustNewConstMetric(described, kind, value, m.values...)
}
