package feeds

import (
	"errors"
	"fmt"
	"time"

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
)

// event is what a webhook is told of.
type event string

const (
	failed         event = "failed"
	stale          event = "stale"
	rejects        event = "rejects"
	skippedDeletes event = "skipped_deletes"
	overdue        event = "overdue"
	recovered      event = "recovered"
)

// alert is the body of a webhook's request.
type alert struct {
	Text     string     `json:"text"` // what chat services show
	Event    event      `json:"event"`
	Feed     string     `json:"feed"`
	Error    string     `json:"error"`
	Failures int        `json:"failures"` // in a row
	Next     time.Time  `json:"next,omitzero"`
	Counts   job.Counts `json:"counts"`
	Notes    []string   `json:"notes,omitempty"`
}

// eventOf returns what there is to tell of a run, if anything, given the feed's state before it. Each
// failure is told, since failures back off. Rejects are told when their count changes.
func eventOf(run job.FeedRun, cause error, before leases.FeedState) event {
	switch trouble := run.Trouble(); {
	case run.State == job.Failed && errors.Is(cause, job.ErrStale):
		return stale
	case run.State == job.Failed:
		return failed
	case run.State != job.Done || trouble == before.Trouble && !before.Overdue:
		return ""
	case trouble == "":
		return recovered
	case run.Counts.SkippedDeletes > 0:
		return skippedDeletes
	}
	return rejects
}

func (a alert) sentence() string {
	start := "The feed " + a.Feed
	listed := "; to list the rejects: streamer rejects " + phrase.ShellWord(a.Feed)
	switch a.Event {
	case stale:
		return start + " has a stale source: " + a.Error
	case overdue:
		return start + " is overdue: " + a.Error
	case rejects:
		return fmt.Sprintf("%s rejected %d of its records%s", start, a.Counts.Rejected, listed)
	case skippedDeletes:
		return fmt.Sprintf("%s deleted nothing because of rejects, though its source lacks %d of its rows%s",
			start, a.Counts.SkippedDeletes, listed)
	case recovered:
		return start + " has recovered"
	}
	return start + " failed: " + a.Error
}
