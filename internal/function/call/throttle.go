package call

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A record's backoff doubles between these, unless the code says how long to wait.
	firstBackoff = 500 * time.Millisecond
	lastBackoff  = 30 * time.Second
	// maxOutage outlasts a daily quota. It also bounds the wait that the code may ask for.
	maxOutage = 25 * time.Hour

	// outageRecords is how many records must fail, with no success of any call that began after them,
	// before the fault is taken not to be theirs. It is an outage to the user after outageAfter.
	outageRecords = 3
	outageAfter   = 2 * time.Second

	// The pool slows down when more than congested of about the last recentCalls ask for a retry. A
	// lower mark would be passed by chance where some calls always fail.
	congested   = 2.0 / 3
	recentCalls = 20
	// After that each success gives back this much of a call in flight; after an outage, a whole one.
	recovery = 1.0 / 8
	// With one call in flight and recentCalls failures running, the pauses double between these.
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
)

// retryState is the history of a call that was asked to be repeated.
type retryState struct {
	tries   int
	counted int   // retries that failed through no outage or congestion, and count against --retries
	first   int64 // the number of its first failed try, or of the last of the batch that it is half of
	cuts    int   // the throttle's, at its last
	suspect bool  // a call that began after its first failure has succeeded
}

// throttle decides how many groups may run, and whose fault a retry is. It reads no clock. Tries are
// numbered from 1 in the order in which they begin.
type throttle struct {
	most        int
	limit       float64
	others      float64 // the share that most workers have given up
	step        float64 // by which a success raises the limit
	pause       time.Duration
	pausedUntil time.Time

	numbered    int64
	lastSuccess int64                // the highest number that has succeeded
	failures    [outageRecords]int64 // the highest numbers of first failures, rising
	failingFrom time.Time            // when the present outage began
	retryShare  float64
	streak      int
	cuts        int
	cutAt       int64 // tries up to this number began before the last cut
}

func newThrottle(most int) throttle { return throttle{most: most, limit: float64(most)} }

// number returns the number of the first of n tries that begin now.
func (t *throttle) number(n int) int64 {
	t.numbered += int64(n)
	return t.numbered - int64(n) + 1
}

func (t *throttle) allowed(now time.Time) int {
	if now.Before(t.pausedUntil) {
		return 0
	}
	return max(int(min(t.limit, math.Ceil((1-t.others)*float64(t.most)))), 1)
}

// slowed returns the share of its concurrency that the pool has given up by itself.
func (t *throttle) slowed(now time.Time) float64 {
	if now.Before(t.pausedUntil) || t.pause > 0 {
		return 1
	}
	return 1 - t.limit/float64(t.most)
}

func (t *throttle) outage() bool { return t.failures[0] > t.lastSuccess }

func (t *throttle) outageLength(now time.Time) time.Duration {
	if !t.outage() {
		return 0
	}
	return now.Sub(t.failingFrom)
}

func (t *throttle) lasting(now time.Time) bool { return t.outageLength(now) >= outageAfter }

func (t *throttle) succeeded(number int64) {
	t.lastSuccess = max(t.lastSuccess, number)
	t.retryShare -= t.retryShare / recentCalls
	t.streak, t.pause = 0, 0
	t.limit = min(t.limit+t.step, float64(t.most))
}

// retry takes in a try that is to be repeated, while so many groups are running. It returns how long
// the call waits.
func (t *throttle) retry(s *retryState, number int64, running int, after time.Duration, now time.Time) time.Duration {
	after = min(after, maxOutage)
	if s.tries++; s.tries == 1 {
		s.first = cmp.Or(s.first, number)
		t.noteFirstFailure(s, now)
	}
	s.suspect = s.suspect || t.lastSuccess > s.first
	if s.tries == 1 || !s.suspect && t.outage() {
		t.slowDown(number, running, after, now)
	}
	if s.tries > 1 && s.cuts == t.cuts && !t.outage() {
		s.counted++
	}
	s.cuts = t.cuts

	wait := after
	if wait <= 0 {
		wait = min(firstBackoff<<min(s.tries-1, 10), lastBackoff)
	}
	return wait + rand.N(min(wait, lastBackoff)/4+1) // so that those which failed together do not return together
}

func (t *throttle) noteFirstFailure(s *retryState, now time.Time) {
	if s.suspect || s.first < t.failures[0] {
		return
	}
	if !t.outage() {
		t.failingFrom = now
	}
	t.failures[0] = s.first
	slices.Sort(t.failures[:])
}

// slowDown halves the limit if most calls fail, once for all the tries that were under way together.
func (t *throttle) slowDown(number int64, running int, after time.Duration, now time.Time) {
	t.retryShare += (1 - t.retryShare) / recentCalls
	t.streak++
	if t.retryShare <= congested || number <= t.cutAt {
		return
	}
	t.step = recovery
	if t.limit < 2 && t.streak >= recentCalls {
		t.step, t.pause = 1, min(max(2*t.pause, firstPause), lastPause)
	}
	t.limit = max(min(t.limit, float64(running))/2, 1)
	t.cuts++
	t.cutAt, t.pausedUntil = t.numbered, now.Add(max(after, t.pause))
}
