package window

import (
	"cmp"
	"slices"

	"github.com/towline/towline/internal/job"
)

// Repeats says whether a stopped run may have made some calls of any item.
func (w *Window) Repeats(may bool) { w.repeats = may }

// Calls sums up the workers' calls. Slowed is what at least half of several workers have given up, and all
// are to.
func (w *Window) Calls() (sum job.CallStatus) {
	var slowed []float64
	for _, m := range w.workers.members {
		sum.CallCounts = sum.Plus(m.calls.CallCounts)
		if m.gone {
			continue
		}
		sum.InFlight += m.calls.InFlight
		sum.Advice = cmp.Or(sum.Advice, m.calls.Advice)
		if m.calls.Retry != "" && !sum.Outage {
			sum.Retry, sum.Outage = m.calls.Retry, m.calls.Outage
		}
		slowed = append(slowed, m.calls.Slowed)
	}
	if slices.Sort(slowed); len(slowed) > 1 {
		sum.Slowed = slowed[len(slowed)/2]
	}
	return sum
}

// HasWorkers reports whether any worker serves the run.
func (w *Window) HasWorkers() bool { return w.workers.present() }

// Halted reports whether no more items will be handed out.
func (w *Window) Halted() bool { return w.halted }

// HaltHeard reports whether every worker that has items knows to start no more calls.
func (w *Window) HaltHeard() bool {
	return !slices.ContainsFunc(w.workers.members, func(m *member) bool { return len(m.grants) > 0 && !m.halted })
}

// idle reports whether every worker of a halted run has done all that it will.
func (w *Window) idle() bool {
	return !slices.ContainsFunc(w.workers.members, func(m *member) bool { return len(m.grants) > 0 && !m.idle })
}
