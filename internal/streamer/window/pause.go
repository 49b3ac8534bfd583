package window

import "slices"

// Pause stops the making of batches and the handing out of items, or lets them go on. The batches
// that exist are still committed, since their writers hold locks until then.
func (w *Window) Pause(paused bool) {
	w.paused = paused
	w.advance()
}

// SetRate changes the limit on records a second. 0 lifts it.
func (w *Window) SetRate(rate float64) {
	w.config.Rate, w.allowance = rate, 0
	w.advance()
}

// Rate returns the limit on records a second, or 0.
func (w *Window) Rate() float64 { return w.config.Rate }

// Writing reports whether any batch has yet to be committed.
func (w *Window) Writing() bool { return len(w.batches) > 0 }

// Calling reports whether any worker of a paused run has calls in flight, or may still start one.
func (w *Window) Calling() bool {
	return !w.config.Pure && slices.ContainsFunc(w.workers.members, func(m *member) bool {
		return !m.gone && len(m.grants) > 0 && (!m.paused || m.calls.InFlight > 0)
	})
}

// heldBack reports whether an item must wait. A batch may need one again whose worker has left.
func (w *Window) heldBack(it *item) bool {
	if w.paused {
		return it.batch == nil
	}
	return w.throttled()
}
