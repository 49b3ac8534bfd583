package target

import (
	"math"
	"sync"
	"sync/atomic"
)

// habits is what recent batches suggest about the next. It picks among ways that are all exact.
type habits struct {
	fresh   streak       // of batches that held only new keys
	changed streak       // of batches that held only changed rows
	sorted  streak       // of batches that were mostly unchanged, and so worth reading as a range
	gap     atomic.Int64 // rows between the database's refusals; 0 if there were none
	// refusesUpdates says that the database has refused one, so that the next are lenient.
	refusesUpdates atomic.Bool
}

func (h *habits) gapBetweenFailures() int {
	if gap := h.gap.Load(); gap > 0 {
		return int(gap)
	}
	return math.MaxInt32 / 2
}

func (h *habits) sawFailures(failures, rows int) {
	if failures == 0 {
		h.gap.Store(0)
	} else {
		h.gap.Store(int64(rows / failures))
	}
}

// maxNeeded bounds how long a streak must be before it is trusted again.
const maxNeeded = 64

// streak counts batches of one sort in a row.
type streak struct {
	mu     sync.Mutex
	length int
	needed int // the length that justifies a guess
}

func (s *streak) trusted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.length >= s.needed
}

func (s *streak) saw(another bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.length++; !another {
		s.length = 0
	}
}

// surprised notes a wrong guess, whose writes were wasted.
func (s *streak) surprised() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.length, s.needed = 0, min(max(2*s.needed, 1), maxNeeded)
}
