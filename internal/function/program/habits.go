package program

import "time"

// manner is a way of getting answers out of a program. A program that holds them back under one
// gets the next.
type manner int

const (
	overPipe     manner = iota // the fastest, for a program that flushes
	overTerminal               // makes buffered output flush at each line
	byClosing                  // a process for each stretch, for a program that reads all its input first
)

const (
	// firstPatience is how long a silent program that cannot be watched may keep its input open.
	// Closing that does no harm beyond a restart.
	firstPatience = time.Second
	// provenPatience is the same for one that has answered as it went, and so has most likely
	// met a slow record.
	provenPatience = 10 * time.Second
	// retrialFactor spaces the trials of a program that was only guessed to hold answers back,
	// so that they take a small part of the time.
	retrialFactor = 30
)

// habits is what has been learnt about how the program answers.
type habits struct {
	manner   manner
	proven   bool  // it has answered a whole stretch with its input open
	legible  bool  // it was seen to go back to its input after the last stretch
	unseen   int   // how many stretches running it was not
	plain    bool  // it was, with no thread on the side, so it takes one record after the other
	lifespan int64 // the records after which a process has ended by itself; 0 if none has
	endsWith int   // the status that followed its answer to one record and the end of its input
	patience time.Duration
	retrial  time.Time     // when to try an open input again; zero is never
	quickest time.Duration // the shortest life of a process that answered
	fewest   int           // the records of the smallest stretch that one answered
}

func (h *habits) closeAlways() { h.manner, h.retrial = byClosing, time.Time{} }

// next returns the manner for a new process.
func (h *habits) next(now time.Time) manner {
	if !h.retrial.IsZero() && now.After(h.retrial) {
		h.manner, h.retrial = overTerminal, time.Time{}
	}
	return h.manner
}

func (h *habits) streamed() { h.proven, h.patience = true, max(h.patience, provenPatience) }

// settled learns whether the program was seen back at its input after it had answered.
func (h *habits) settled(seen, plain bool) {
	if h.legible, h.plain, h.unseen = seen, plain, h.unseen+1; seen {
		h.unseen = 0
	}
}

// nudged learns from a stretch whose answers came only after the input was closed: the program
// had been silent for waited, and then took rest. Unless it was seen starving, it may only have
// been slow, so it gets more time than it took. That bounds the restarts of a slow program by
// the logarithm of its slowest record.
func (h *habits) nudged(now time.Time, starved bool, waited, rest time.Duration) {
	if !starved && rest > waited/10 {
		h.patience = max(h.patience, 2*(waited+rest))
	}
	if !starved && (h.proven || rest > waited/2) {
		h.patience = max(h.patience, 2*waited)
		return
	}
	h.proven = false
	if h.manner++; h.manner == byClosing && !starved {
		h.retrial = now.Add(retrialFactor * h.patience)
		h.patience = max(h.patience, 2*waited) // a record may take just over it each time
	}
}

// lived learns from a process that lived for one stretch, and returns how much of that went into
// starting and ending it. A short life holds little else. Until lives of different lengths are
// known, half is a guess that makes the next item larger but not huge.
func (h *habits) lived(life time.Duration, records int) time.Duration {
	if h.quickest == 0 {
		h.quickest, h.fewest = life, records
	}
	h.quickest, h.fewest = min(h.quickest, life), min(h.fewest, records)
	if records == h.fewest {
		return life / 2
	}
	perRecord := (life - h.quickest) / time.Duration(records-h.fewest)
	return max(0, h.quickest-perRecord*time.Duration(h.fewest))
}
