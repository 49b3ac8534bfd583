package worker

import (
	"context"
	"slices"
	"sync"
	"time"
)

// slots shares a pool's workers among runs by time, so that a run of slow items does not crowd
// out one of quick items.
type slots struct {
	mu      sync.Mutex
	size    int
	free    int
	waiting []*turn
	floor   time.Duration // the use of the run served last; idleness earns no credit below it
}

// share is one run's use of the slots.
type share struct {
	running int
	used    time.Duration
}

// turn is an item's place in the queue for a slot.
type turn struct {
	share *share
	ready chan struct{}
}

func newSlots(size int) *slots { return &slots{size: size, free: size} }

func (s *slots) busy() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size - s.free
}

// queue takes a place. One run's turns come in the order in which they were taken.
func (s *slots) queue(of *share) *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &turn{share: of, ready: make(chan struct{})}
	of.used = max(of.used, s.floor)
	s.waiting = append(s.waiting, t)
	s.fill()
	return t
}

// use waits for the turn and runs work in its slot, unless ctx ends first.
func (s *slots) use(ctx context.Context, t *turn, work func()) {
	var took time.Duration
	select {
	case <-t.ready:
		start := time.Now()
		work()
		took = time.Since(start)
	case <-ctx.Done():
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting, t); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		return
	}
	t.share.running--
	t.share.used += took
	s.free++
	s.fill()
}

// fill gives each free slot to the run that has the fewest, or else has used them least.
func (s *slots) fill() {
	for s.free > 0 && len(s.waiting) > 0 {
		best := 0
		for i, t := range s.waiting {
			a, b := t.share, s.waiting[best].share
			if a.running < b.running || a.running == b.running && a.used < b.used {
				best = i
			}
		}
		t := s.waiting[best]
		s.waiting = slices.Delete(s.waiting, best, best+1)
		s.free--
		s.floor = max(s.floor, t.share.used)
		t.share.running++
		close(t.ready)
	}
}
