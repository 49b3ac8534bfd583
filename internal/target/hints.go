package target

import (
	"sync"
	"sync/atomic"
)

// hints is what recent batches suggest about the next. It only picks among ways that all give the same result.
type hints struct {
	allNew     streak // of batches that held only new keys
	allChanged streak // of batches that held only changed rows
	mostlySame streak // of batches that were mostly unchanged
	probe      sync.Once

	gap         atomic.Int64 // rows between the refusals that writeInRanges last found; 0 if there were none
	duplicates  atomic.Bool  // the database has skipped a new row as a duplicate
	breaksRules atomic.Bool  // it has lately refused a row, and not as a duplicate
	misled      atomic.Bool  // it has taken a row that it was expected to refuse
}

// newHints returns the hints for a run's first batch. An append is expected to have new keys.
func newHints(keyed bool) *hints {
	h := &hints{allChanged: streak{needed: 1}, mostlySame: streak{needed: 1}}
	if keyed {
		h.allNew.needed = 1
	}
	return h
}

// learn takes the fates of a batch that was looked up. The database refused and skipped some of its rows.
func (h *hints) learn(fates []fate, skipped int) {
	n, all := count(fates), int64(len(fates))
	h.allNew.saw(n[inserted]+int64(skipped) == all)
	h.allChanged.saw(n[updated] == all)
	h.mostlySame.saw(2*n[unchanged] >= all)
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
	s.length++
	if !another {
		s.length = 0
	}
}

// surprised notes a wrong guess, whose work was wasted. The next one needs a streak twice as long.
func (s *streak) surprised() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.length, s.needed = 0, min(max(2*s.needed, 1), maxNeeded)
}
