package call

import (
	"time"

	"github.com/towline/towline/internal/job"
)

// A group that is not full waits for more records until no item has come for quietLinger, and for
// maxLinger at most.
const (
	quietLinger = 200 * time.Millisecond
	maxLinger   = time.Second
)

// queue holds the calls that wait for a copy of the code.
type queue struct {
	fresh   [][]*call // of each item, those that were never tried
	retries [][]*call // those whose backoff is over
	batches [][]*call // those that go again as they are, and are joined by no others
	size    int

	added       time.Time // when the last item came
	short       time.Time // since when a copy has waited for its group to fill
	probedFresh bool
}

func (q *queue) add(calls []*call, now time.Time) {
	q.added = now
	q.push(&q.fresh, calls)
}

func (q *queue) push(list *[][]*call, calls []*call) {
	if len(calls) > 0 {
		*list = append(*list, calls)
		q.size += len(calls)
	}
}

// due returns when a copy that is free now, and wants least calls, gets its group.
func (q *queue) due(least int, moreComing bool, now time.Time) time.Time {
	if q.size >= least || len(q.batches) > 0 {
		return now
	}
	if q.short.IsZero() {
		q.short = now
	}
	latest, quiet := q.short.Add(maxLinger), q.added.Add(quietLinger)
	if q.short.After(q.added) {
		quiet = q.short.Add(quietLinger)
	}
	if moreComing || quiet.After(latest) {
		return latest
	}
	return quiet
}

// take removes up to n calls, those that were tried before first. In an outage every other group has
// fresh ones, in case the fault lies with the records.
func (q *queue) take(n int, outage bool) (calls []*call) {
	q.short = time.Time{}
	q.probedFresh = outage && !q.probedFresh && len(q.fresh) > 0
	switch {
	case q.probedFresh:
		calls = takeFrom(&q.fresh, nil, n)
	case len(q.batches) > 0:
		calls = takeFrom(&q.batches, nil, len(q.batches[0]))
	default:
		calls = takeFrom(&q.fresh, takeFrom(&q.retries, nil, n), n)
	}
	q.size -= len(calls)
	return calls
}

// takeFrom moves calls from the front of a list until there are n.
func takeFrom(list *[][]*call, calls []*call, n int) []*call {
	for len(calls) < n && len(*list) > 0 {
		first := &(*list)[0]
		count := min(n-len(calls), len(*first))
		calls = append(calls, (*first)[:count]...)
		if *first = (*first)[count:]; len(*first) == 0 {
			*first, *list = nil, (*list)[1:]
		}
	}
	return calls
}

const (
	// groupTime is long enough that handing a group over costs nothing.
	groupTime = 50 * time.Millisecond
	// Code with a setup for each group gets groups of setupFactor times that, up to maxGroupTime.
	setupFactor  = 20
	maxGroupTime = time.Minute
	maxGroup     = 5000
	// growth bounds how far one group's timing is trusted.
	growth = 4
)

// sizer says how many records go to a copy in one Call. Unless a flag says, that is as many as take
// groupTime, starting from one.
type sizer struct {
	fixed    bool
	size     int
	proven   int
	hasSetup bool
}

func newSizer(spec job.Function) sizer {
	return sizer{fixed: spec.InFlight > 0 || spec.Batch > 0 || spec.PerGroup, size: max(spec.Batch, 1)}
}

// least is the size that a group is worth waiting for.
func (s *sizer) least() int {
	if s.fixed || s.hasSetup {
		return s.size
	}
	return 1
}

func (s *sizer) most(slowed bool) int {
	if slowed && !s.fixed {
		return 1
	}
	return s.size
}

func (s *sizer) observe(records int, took, setup time.Duration) {
	if s.fixed {
		return
	}
	s.hasSetup = setup > 0
	s.proven = min(max(s.proven, growth*(records-1), 2), maxGroup)
	each := max(took-setup, 0)/time.Duration(records) + 1
	s.size = int(min(max(min(max(groupTime, setupFactor*setup), maxGroupTime)/each, 1), time.Duration(s.proven)))
}
