package live

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/report"
)

// Counts says what became of updates since the process started. Each one that leaves the journal
// is written, merged, stale or rejected.
type Counts struct {
	Accepted     int64 `json:"accepted"`
	Refused      int64 `json:"refused"`
	Written      int64 `json:"written"`
	Merged       int64 `json:"merged"` // needed no write of its own
	Stale        int64 `json:"stale"`  // its version was not the highest
	Rejected     int64 `json:"rejected"`
	Transactions int64 `json:"transactions"`
}

// Status is a writer at one moment.
type Status struct {
	Counts
	Pending      int64          `json:"pending"` // updates in the journal
	JournalBytes int64          `json:"journal_bytes"`
	Waiting      job.Bottleneck `json:"waiting,omitempty"` // on the database, a replica or the journal
	Detail       string         `json:"detail,omitempty"`
	// Troubles says why a table's last flush failed, by its name.
	Troubles map[string]string `json:"troubles,omitempty"`
}

// Status returns where the writer stands.
func (w *Writer) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := Status{Counts: w.counts, JournalBytes: w.journalBytes, Waiting: w.stall, Detail: w.detail,
		Troubles: map[string]string{}}
	for _, q := range w.queues {
		s.Pending += q.waiting.updates
		if q.lastError != "" {
			s.Troubles[w.tableName(q)] = q.lastError
		}
	}
	return s
}

// onJournal holds flushes up too: each one writes to the journal, before and after its commit.
const onJournal job.Bottleneck = "journal"

// noteFlushError notes why a flush failed or, given nil, that it did not.
func (w *Writer) noteFlushError(err error) {
	if _, own := errors.AsType[journalError](err); own {
		w.setStall(onJournal, err)
		return
	}
	w.setStall(job.OnTarget, err)
	w.setStall(onJournal, nil)
}

// setStall notes why no table can be written or, given nil, that this cause is over.
func (w *Writer) setStall(cause job.Bottleneck, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil && w.stall == cause:
		w.Log.Info().Str("on", string(cause)).Msg("no longer waiting")
		w.stall, w.detail = "", ""
	case err != nil:
		if w.stall != cause {
			w.Log.Warn().Str("on", string(cause)).Err(err).Msg("waiting")
		}
		w.stall, w.detail = cause, err.Error()
	}
}

// Health says why the writer can take no updates. A database that is down is no such reason.
func (w *Writer) Health(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closing:
		return errors.New(stopping.Error)
	case w.journalBytes > w.MaxJournal-min(maxBody, w.MaxJournal/8):
		return errors.New("the journal is full")
	}
	return w.broken
}

// Metrics sends the status to Prometheus.
func (w *Writer) Metrics(m report.Metrics) {
	s := w.Status()
	for fate, n := range map[string]int64{
		"accepted": s.Accepted, "refused": s.Refused, "written": s.Written,
		"merged": s.Merged, "stale": s.Stale, "rejected": s.Rejected,
	} {
		m.With("fate", fate).Counter("live_updates_total", "Updates, by what became of them.", n)
	}
	m.Counter("live_transactions_total", "Flushes committed.", s.Transactions)
	m.Gauge("live_pending_updates", "Updates in the journal.", float64(s.Pending))
	m.Gauge("live_journal_bytes", "The room that they take.", float64(s.JournalBytes))
	m.Gauge("live_troubled_tables", "Tables whose last flush failed.", float64(len(s.Troubles)))
	waiting := map[job.Bottleneck]float64{s.Waiting: 1}
	for _, cause := range []job.Bottleneck{job.OnTarget, job.OnReplica, onJournal} {
		m.With("cause", string(cause)).Gauge("live_waiting", "1 while flushes wait on this cause.", waiting[cause])
	}
}
