package job

import (
	"fmt"
	"time"
)

// OverdueAfter is how long a feed may be due without starting, unless its key overdue says otherwise.
const OverdueAfter = time.Hour

// Feed is a feed at one moment, for the page and metrics.
type Feed struct {
	Name      string    `json:"name"`
	Target    string    `json:"target"`   // for people: shop.prices
	Schedule  string    `json:"schedule"` // for people: "0 2 * * * Europe/Berlin"
	Next      time.Time `json:"next,omitzero"`
	Holder    string    `json:"holder,omitempty"`   // the instance that runs it now, if one does
	Failures  int       `json:"failures,omitempty"` // failed runs since the last good one
	Paused    bool      `json:"paused,omitempty"`
	Requested bool      `json:"requested,omitempty"` // streamer feed run waits for an instance
	Overdue   bool      `json:"overdue,omitempty"`
	History   []FeedRun `json:"history"` // a few of the latest runs, newest first
}

// LastGood returns the latest run in the history that succeeded, if there is one.
func (f Feed) LastGood() (FeedRun, bool) {
	for _, r := range f.History {
		if r.State == Done {
			return r, true
		}
	}
	return FeedRun{}, false
}

// FeedRun is one run in a feed's history.
type FeedRun struct {
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	State   State     `json:"state"`
	Counts  Counts    `json:"counts"`
	Error   string    `json:"error,omitempty"`
	Notes   []string  `json:"notes,omitempty"`
}

// Trouble sums up what is wrong with a run. It is empty for one that left the table as its source has it.
func (r FeedRun) Trouble() string {
	switch c := r.Counts; {
	case r.State == Failed:
		return string(Failed)
	case r.State == Done && c.SkippedDeletes > 0:
		return fmt.Sprintf("rejected %d, skipped deletes %d", c.Rejected, c.SkippedDeletes)
	case r.State == Done && c.Rejected > 0:
		return fmt.Sprintf("rejected %d", c.Rejected)
	}
	return ""
}
