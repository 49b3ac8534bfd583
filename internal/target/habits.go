package target

import (
	"math"
	"sync"
)

// maxCalm bounds how many batches of new keys it takes to trust the next one again.
const maxCalm = 64

// habits is what recent batches suggest about the next. It picks among ways that are all exact.
type habits struct {
	mu     sync.Mutex
	calm   int // batches in a row that held only new keys
	needed int // how many of those justify inserting without looking
	gap    int // rows between the database's refusals; 0 if there were none
}

func (h *habits) expectNew() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calm >= h.needed
}

func (h *habits) sawNew(only bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calm++; !only {
		h.calm = 0
	}
}

// surprised notes an insert without looking that failed, and so was wasted.
func (h *habits) surprised() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calm, h.needed = 0, min(max(2*h.needed, 1), maxCalm)
}

func (h *habits) gapBetweenFailures() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gap == 0 {
		return math.MaxInt32 / 2
	}
	return h.gap
}

func (h *habits) sawFailures(failures, rows int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gap = 0; failures > 0 {
		h.gap = rows / failures
	}
}
