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
	j.control(func(c *coordinator) {
		c.paused = paused && !c.ending
		c.window.Pause(c.paused)
		c.meter.readings = nil
		c.measure(0)
	})
}

// SetRate changes --rate for the rest of the job's run.
func (j *Job) SetRate(rate float64) { j.control(func(c *coordinator) { c.window.SetRate(rate) }) }

// Note adds a note to the receipt of the job's run.
func (j *Job) Note(text string) { j.control(func(c *coordinator) { c.notes.add(text) }) }

// control changes a run that has started.
func (j *Job) control(change func(*coordinator)) {
	if c := j.coord.Load(); c != nil {
		c.update(func() { change(c) })
	}
}

// stopPausing lets a run that must end land its work, and record its end.
func (c *coordinator) stopPausing() {
	c.update(func() {
		c.paused, c.ending = false, true
		c.window.Pause(false)
	})
}

// awaitResume waits while the run is paused.
func (c *coordinator) awaitResume(ctx context.Context) error {
	return c.await(ctx, func() bool { return !c.paused })
}

// busySource is a source that reads ahead by itself, and may hold something in its database while it does.
type busySource interface{ Busy() bool }

// pauseState says how far a paused run has come to rest, and what it still waits for.
func (c *coordinator) pauseState(inputs []*input) (state job.Bottleneck, detail string) {
	busy := func(in *input) bool {
		s, can := in.source.(busySource)
		return can && s.Busy()
	}
	switch {
	case c.window.Writing() || len(c.calls.replies) > 0:
		for _, w := range c.writers.present() {
			if w.Detail != "" {
				return job.Pausing, w.Detail
			}
		}
		return job.Pausing, "the database has work to finish"
	case c.window.Calling():
		return job.Pausing, "calls are in flight"
	case slices.ContainsFunc(inputs, busy):
		return job.Pausing, "the query is still being fetched"
	}
	return job.Paused, ""
}
