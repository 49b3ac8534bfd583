package window

import (
	"fmt"
	"time"

	"github.com/towline/towline/internal/job"
)

// Bottleneck names what holds the run back at this moment.
func (w *Window) Bottleneck() (cause job.Bottleneck, detail string) {
	next := w.firstUnready()
	switch {
	case !w.writers.present():
		return job.NoWriter, ""
	case !w.workers.present() && len(w.waiting) > 0:
		return job.NoWorkers, ""
	case w.gathering:
		return job.Planning, ""
	case w.planned > 0 && w.throttled():
		return job.OnRate, ""
	case w.planned > 0, w.writers.tickets() == 0, next == nil && (w.closed || w.full()):
		return job.OnTarget, ""
	case next != nil && len(next.grants) > 0 && w.holdsUp(next.grants[0]):
		return job.SlowItem, fmt.Sprintf("record %d of %s, on %s",
			next.cut.Watermark.Records-int64(next.cut.Records)+1, next.source.Name, next.grants[0].worker.name)
	case len(w.waiting) > 0 && w.workers.tickets() > 0:
		return job.OnRate, ""
	case !w.closed && !w.full() && w.workers.tickets() > 0:
		return job.OnSource, ""
	default:
		return job.OnWorkers, ""
	}
}

// An item is stuck once it has taken this many times what items take, and at least minStuck.
const (
	stuckFactor = 20
	minStuck    = 3 * time.Second
)

// holdsUp reports whether the first unfinished item is what the run waits for. While there is other
// work to hand out, an item that is merely late costs nothing.
func (w *Window) holdsUp(first *grant) bool {
	if w.closed || w.full() {
		return w.late(first)
	}
	usual := w.sizer.usual()
	return usual > 0 && w.now-first.since > max(minStuck, stuckFactor*usual)
}

// Phase says which of a plan's two passes the window is in, if any.
func (w *Window) Phase() job.Phase {
	switch {
	case w.gathering:
		return job.ReadPhase
	case w.planned > 0:
		return job.WritePhase
	}
	return ""
}

// Fraction is how much of the job is committed.
func (w *Window) Fraction() float64 { return w.fraction }

// Members lists the run's workers and writers.
func (w *Window) Members() (workers, writers []job.Member) {
	var best float64
	for _, m := range w.workers.members {
		if m.cost > 0 && (best == 0 || m.cost < best) {
			best = m.cost
		}
	}
	for _, m := range w.workers.members {
		status := m.status()
		status.Straggler = !m.gone && (m.lag > 0 || m.cost > overdueFactor*best)
		for _, g := range m.grants {
			status.Straggler = status.Straggler || w.sizer.usual() > 0 && w.late(g)
		}
		workers = append(workers, status)
	}
	for _, m := range w.writers.members {
		writers = append(writers, m.status())
	}
	return workers, writers
}

func (m *member) status() job.Member {
	return job.Member{Name: m.name, Slots: m.slots, Records: m.records, Gone: m.gone}
}
