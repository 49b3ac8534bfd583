package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// tellOverdue tells, once, of each feed that has been due for too long. Feeds are not judged while they
// queue for room, unless the queue has been stuck for long.
func (in *Instance) tellOverdue(ctx context.Context, roster leases.Roster) error {
	// Those that fell due while no instance was up first get their chance to run.
	in.caughtUp = in.caughtUp || len(in.queue)+len(in.running) == 0 || time.Since(in.started) > job.OverdueAfter
	if !in.caughtUp || len(in.queue) > 0 && (in.room(roster) > 0 || roster.Advancing()) {
		return nil
	}
	in.tally.overdue = nil
	for _, f := range in.feeds {
		state, since := roster.Feeds[f.name], in.dueSince(f, roster)
		if state.Paused || in.running[f.name] || in.tried[f.name] || roster.Now.Sub(since) <= f.overdue {
			continue
		}
		in.tally.overdue = append(in.tally.overdue, f.name)
		if state.Overdue {
			continue
		}
		first, err := in.leases.MarkOverdue(ctx, state)
		if err != nil {
			return err
		} else if !first {
			continue
		}
		why := "for room to run; concurrency sets how many feeds run at once"
		if awaited := in.awaited(f, since, roster); awaited != nil {
			why = "for the success of " + phrase.List(awaited)
		} else if !f.schedule.open(roster.Now) {
			why = "for its window"
		}
		why = fmt.Sprintf("it has waited since %s %s", since.In(f.schedule.zone).Format("2006-01-02 15:04 MST"), why)
		in.Log.Warn().Str("feed", f.name).Str("detail", why).Msg("overdue")
		in.notify(ctx, f, alert{Event: overdue, Error: why, Failures: state.Failures, Next: since})
	}
	return nil
}

// ErrRejects is the error of feeds that all finished, some with rejects.
var ErrRejects = errors.New("finished with rejects")

// tally names the feeds that had trouble.
type tally struct{ failed, overdue, rejecting []string }

func (t *tally) add(feed string, run job.FeedRun) {
	if run.State == job.Failed {
		t.failed = append(t.failed, feed)
	} else if run.Trouble() != "" {
		t.rejecting = append(t.rejecting, feed)
	}
}

// err names the feeds with the worst trouble, and ends with advice.
func (t *tally) err(advice string) error {
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	}
	switch {
	case t.failed != nil:
		return fmt.Errorf("failed: %s%s", list(t.failed), advice)
	case t.overdue != nil:
		return fmt.Errorf("overdue: %s%s", list(t.overdue), advice)
	case t.rejecting != nil:
		return fmt.Errorf("%w: %s%s", ErrRejects, list(t.rejecting), advice)
	}
	return nil
}
