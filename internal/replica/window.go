package replica

import (
	"time"

	"github.com/towline/towline/internal/db"
)

// maxAhead is how many writes a replica may have left to apply when another starts. A few keep it
// busy between its reports; more would only be lag if it slowed down.
const maxAhead = 6

// window decides when a write may start. It does no I/O.
type window struct {
	maxLag time.Duration
	marks  []mark // of the latest tickets, those that the replica has not reached
	issued int64  // the last ticket
	ahead  int64  // how many marks a write may leave unreached
}

// mark is what the replica had received when a write asked to start.
type mark struct {
	received db.LogPositions
	at       time.Time
	backlog  bool // some of it was not yet applied
}

// join returns the ticket of a write that wants to start.
func (w *window) join(s db.ReplicaStatus, now time.Time) int64 {
	w.marks = append(w.marks, mark{received: s.Received, at: now, backlog: !s.Applied.Reach(s.Received)})
	w.issued++
	return w.issued
}

// admits reports whether a ticket's write may start.
func (w *window) admits(ticket int64, s db.ReplicaStatus, now time.Time) bool {
	for ; len(w.marks) > 0; w.marks = w.marks[1:] {
		m := w.marks[0]
		took := now.Sub(m.at)
		// A replica that reports no lag for long has started its source's log anew.
		if !s.Applied.Reach(m.received) && (s.Lag > 0 || took < w.maxLag) {
			break
		}
		switch {
		case !m.backlog:
		case took < w.maxLag/6:
			w.ahead = min(w.ahead+1, maxAhead)
		case took > w.maxLag/4:
			w.ahead /= 2
		}
	}
	reached := w.issued - int64(len(w.marks))
	if ticket > reached && now.Sub(w.marks[0].at) > w.maxLag/4 {
		return false
	}
	return ticket <= reached+w.ahead && s.Lag <= w.maxLag/2
}
