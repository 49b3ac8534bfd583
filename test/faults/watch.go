//go:build unix

package main

import (
	"time"

	"github.com/towline/towline/internal/testkit"
)

const (
	// stallAfter is how long a job may make no progress before the storm pauses for it. It is
	// longer than any lease.
	stallAfter = 15 * time.Second
	// hangAfter is how long it may then go on making none.
	hangAfter = time.Minute
	// lookEvery spaces out the looks at a job's progress.
	lookEvery = time.Second
)

// watch tells a job that hangs from one that faults hold up.
type watch struct {
	*trial
	name     string
	progress int
	since    time.Time
	pausing  bool
}

func (tr *trial) newWatch(name string) *watch {
	return &watch{trial: tr, name: name, since: time.Now()}
}

// see takes a number that grows while the job gets on.
func (w *watch) see(t testkit.TB, progress int) {
	switch still := time.Since(w.since); {
	case progress > w.progress:
		w.progress, w.since = progress, time.Now()
		w.release()
	case still > stallAfter+hangAfter:
		t.Fatalf("%s hangs: no progress for %v, the last %v of it with no new fault", w.name, still.Round(time.Second),
			hangAfter)
	case still > stallAfter && !w.pausing:
		w.log.printf("%s has stalled, so the storm pauses", w.name)
		w.pausing = true
		w.stalled.Add(1)
	}
}

// release lets the storm go on.
func (w *watch) release() {
	if w.pausing {
		w.log.printf("%s moves again", w.name)
		w.pausing = false
		w.stalled.Add(-1)
	}
}
