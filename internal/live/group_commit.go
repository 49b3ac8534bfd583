package live

import (
	"net/http"
	"time"
)

// groupCommitWait bounds the wait for more requests to share a sync.
const groupCommitWait = 2 * time.Millisecond

// journalRequests writes requests to the journal, one group to a sync, until no more can arrive.
func (w *Writer) journalRequests() {
	g := groupCommit{arrivals: w.arrivals}
	var parts []*part
	for group := g.next(); len(group) > 0; group = g.next() {
		for _, r := range group {
			parts = append(parts, r.parts...)
		}
		w.journaled(group, w.journal.add(parts, w.enqueue))
		clear(parts)
		parts = parts[:0]
	}
}

// groupCommit groups requests. A sync costs as much as many requests do, so it waits for half of the
// callers: the other half is served meanwhile. One or two callers never wait.
type groupCommit struct {
	arrivals <-chan *request
	callers  int // the largest group since a wait was last in vain
}

// next returns the next group, or none once arrivals is closed.
func (g *groupCommit) next() []*request {
	r, open := <-g.arrivals
	if !open {
		return nil
	}
	group := append(make([]*request, 0, g.callers), r)
	var late <-chan time.Time
	for len(group) < g.callers/2 {
		if late == nil {
			late = time.After(groupCommitWait)
		}
		select {
		case r, open := <-g.arrivals:
			if !open {
				return group
			}
			group = append(group, r)
		case <-late:
			g.callers = 0
		}
	}
	for range len(g.arrivals) {
		group = append(group, <-g.arrivals)
	}
	g.callers = max(g.callers, len(group))
	return group
}

// retryJournal tries a journal whose last write failed. No caller would, once a balancer has seen Health fail.
func (w *Writer) retryJournal() error {
	w.mu.Lock()
	broken := w.broken
	w.mu.Unlock()
	if broken == nil {
		return nil
	}
	err := w.journal.probe()
	w.journaled(nil, err)
	return err
}

// journaled answers the requests of one write to the journal.
func (w *Writer) journaled(group []*request, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil && w.broken == nil:
		w.Log.Error().Err(err).Msg("updates are refused")
	case err == nil && w.broken != nil:
		w.Log.Info().Msg("updates are taken again")
	}
	w.broken = err
	for _, r := range group {
		for _, p := range r.parts {
			if err != nil {
				w.release(p.queue, p.load().bytes)
				w.counts.Refused += p.count
				r.answer, r.committed = *failure(http.StatusServiceUnavailable, "%v", err), nil
			}
		}
		close(r.journaled)
	}
}
