package window

import (
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// member is one process's workers, or its writers.
type member struct {
	id, name string
	slots    int
	seq      int64
	heard    time.Duration
	leaving  bool
	gone     bool
	lag      time.Duration // how much longer a worker that was slow to return an item is passed over

	asked   int64 // its highest ticket
	granted int64 // the highest that was answered; each is answered with one thing, for good

	grants  map[int64]*grant // a worker's unfinished items, by ticket
	returns int              // how often a writer handed back its batches
	calls   job.CallStatus
	paused  bool // it starts no calls for now
	halted  bool // a worker starts no more calls
	idle    bool // and has done all that it will
	records int64
	cost    float64 // a worker's seconds for each record, lately
}

// tickets counts those that may be answered. A lagging worker's wait while others are prompt,
// since one item of its would hold up a whole batch.
func (m *member) tickets(othersPrompt bool) int {
	if m.gone || m.leaving || m.lag > 0 && othersPrompt {
		return 0
	}
	return int(m.asked - m.granted)
}

// roster is the members of one role. A gone member stays on it, so that its old tickets are
// never answered twice.
type roster struct {
	members []*member
	byID    map[string]*member
	turn    int
}

// hear takes in a request. It reports whether that is the member's latest: a late one still
// tells what was done, but not what holds now.
func (r *roster) hear(request protocol.Request, now time.Duration) (m *member, latest bool) {
	m = r.byID[request.Member]
	if m == nil {
		if r.byID == nil {
			r.byID = map[string]*member{}
		}
		m = &member{id: request.Member, name: request.Name, grants: map[int64]*grant{}}
		r.byID[m.id] = m
		r.members = append(r.members, m)
	}
	if request.Seq <= m.seq {
		return m, false
	}
	m.seq, m.heard, m.slots = request.Seq, now, request.Slots
	m.asked = max(m.asked, request.Asked)
	m.leaving, m.gone = request.Leaving, false
	return m, true
}

// grant uses up the next ticket of the next member in turn that has one, other than except.
func (r *roster) grant(except *member) (*member, int64) {
	prompt := r.anyPrompt()
	for range r.members {
		r.turn = (r.turn + 1) % len(r.members)
		if m := r.members[r.turn]; m != except && m.tickets(prompt) > 0 {
			m.granted++
			return m, m.granted
		}
	}
	return nil, 0
}

func (r *roster) tickets() (n int) {
	prompt := r.anyPrompt()
	for _, m := range r.members {
		n += m.tickets(prompt)
	}
	return n
}

func (r *roster) mostSlots() (n int) {
	for _, m := range r.members {
		if !m.gone {
			n = max(n, m.slots)
		}
	}
	return n
}

func (r *roster) anyPrompt() bool {
	return slices.ContainsFunc(r.members, func(m *member) bool { return !m.gone && !m.leaving && m.lag == 0 })
}

func (r *roster) present() bool {
	return slices.ContainsFunc(r.members, func(m *member) bool { return !m.gone })
}

// silent returns the members that were last heard before a time, and are not yet gone.
func (r *roster) silent(before time.Duration) (silent []*member) {
	for _, m := range r.members {
		if !m.gone && m.heard < before {
			silent = append(silent, m)
		}
	}
	return silent
}
