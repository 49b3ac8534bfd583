package protocol

import (
	"slices"
	"time"
)

// maxAhead bounds how many tickets a slot asks ahead, however far away the streamer is.
const maxAhead = 7

// Tickets is a member's side of the pull: what it has asked for and not yet got.
// It does no I/O, and its zero value is ready.
type Tickets struct {
	asked int64
	open  []int64 // rising

	roundTrip time.Duration // to the streamer
	took      time.Duration // by recent work
}

// Ask opens tickets until the member's slots will be busy, given how many answers it has in
// hand. Where a round trip is long against the work, that takes more tickets than slots; slow
// work is never asked for ahead, since it would wait here while other members idle.
func (t *Tickets) Ask(slots, inHand int) (asked bool) {
	want := slots
	if t.took > 0 {
		want += int(float64(slots)*min(float64(t.roundTrip)/float64(t.took), maxAhead) + 0.5)
	}
	for len(t.open)+inHand < want {
		t.asked++
		t.open = append(t.open, t.asked)
		asked = true
	}
	return asked
}

// Take closes a ticket. It reports false for a ticket that was answered before.
func (t *Tickets) Take(ticket int64) bool {
	i, open := slices.BinarySearch(t.open, ticket)
	if open {
		t.open = slices.Delete(t.open, i, i+1)
	}
	return open
}

// OpenBefore reports whether an earlier ticket is still open.
func (t *Tickets) OpenBefore(ticket int64) bool { return len(t.open) > 0 && t.open[0] < ticket }

// Worked notes how long an answer kept a slot busy.
func (t *Tickets) Worked(took time.Duration) { t.took = max(took, (3*t.took+took)/4) }

// Echoed takes in the answer to a heartbeat.
func (t *Tickets) Echoed(echo *Echo, now time.Duration) {
	// Queueing only ever adds to a round trip, so a short one is believed at once.
	trip := now - echo.Clock
	if t.roundTrip > 0 {
		trip = min(trip, t.roundTrip+t.roundTrip/4)
	}
	t.roundTrip = trip
	for _, ticket := range echo.Void {
		t.Take(ticket)
	}
}

// Fill writes the tickets into a request; into a heartbeat, the open ones too.
func (t *Tickets) Fill(r *Request) {
	r.Asked = t.asked
	if r.Clock != 0 {
		r.Open = slices.Clone(t.open)
	}
}
