package streamer

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
)

// A paused run starts nothing: no item, batch, call of the user's code or call on a writer. What is under
// way ends by itself, and the run is pausing until then. It keeps its members, its plan and its place.

// Pause pauses the job's run, or lets it go on. One that is ending is not paused.
func (j *Job) Pause(paused bool) {
	j.steer(func(h *hub) {
		h.paused = paused && !h.ending
		h.window.Pause(h.paused)
		h.meter.readings = nil
		h.measure(0)
	})
}

// SetRate changes --rate for the rest of the job's run.
func (j *Job) SetRate(rate float64) { j.steer(func(h *hub) { h.window.SetRate(rate) }) }

// Note adds a note to the receipt of the job's run.
func (j *Job) Note(text string) { j.steer(func(h *hub) { h.keep(text, false) }) }

// steer changes a run that has started.
func (j *Job) steer(change func(*hub)) {
	if h := j.hub.Load(); h != nil {
		h.update(func() { change(h) })
	}
}

// stopPausing lets a run that must end land its work, and record its end.
func (h *hub) stopPausing() {
	h.update(func() {
		h.paused, h.ending = false, true
		h.window.Pause(false)
	})
}

// awaitResume waits while the run is paused.
func (h *hub) awaitResume(ctx context.Context) error {
	return h.await(ctx, func() bool { return !h.paused })
}

// busySource is a source that reads ahead by itself, and may hold something in its database while it does.
type busySource interface{ Busy() bool }

// pauseState says how far a paused run has come to rest, and what it still waits for.
func (h *hub) pauseState(inputs []*input) (state job.Bottleneck, detail string) {
	busy := func(in *input) bool {
		s, can := in.source.(busySource)
		return can && s.Busy()
	}
	switch {
	case h.window.Writing() || len(h.calls.replies) > 0:
		for _, w := range h.writers.present() {
			if w.Detail != "" {
				return job.Pausing, w.Detail
			}
		}
		return job.Pausing, "the database has work to finish"
	case h.window.Calling():
		return job.Pausing, "calls are in flight"
	case slices.ContainsFunc(inputs, busy):
		return job.Pausing, "the query is still being fetched"
	}
	return job.Paused, ""
}
