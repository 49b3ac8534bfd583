package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
)

// Feeds lists the feeds by name, each with its latest runs. It writes nothing.
func (l *Ledger) Feeds(ctx context.Context) ([]job.Feed, error) {
	c, ok, err := l.existing(ctx)
	if !ok {
		return nil, err
	}
	roster, err := c.roster(ctx, nil)
	var history map[string][]job.FeedRun
	if err == nil {
		history, err = c.history(ctx, roster.Now)
	}
	if absent(err) {
		return nil, nil
	}
	var feeds []job.Feed
	for _, name := range slices.Sorted(maps.Keys(roster.Feeds)) {
		f := roster.Feeds[name]
		feed := job.Feed{Name: name, Target: f.Target, Schedule: f.Schedule, Next: f.Due, Failures: f.Failures, History: history[name]}
		if f.LeaseEnd.After(roster.Now) {
			feed.Holder, feed.Next = f.Holder, time.Time{}
		} else if f.Holder != "" && len(feed.History) > 0 {
			last := &feed.History[0]
			last.State, last.Error, last.Seconds = job.Interrupted, stoppedAnswering(f), f.LeaseEnd.Sub(last.Started).Seconds()
		}
		feeds = append(feeds, feed)
	}
	return feeds, err
}

func stoppedAnswering(f Feed) string { return f.Holder + " stopped answering" }

func (c conn) history(ctx context.Context, now time.Time) (map[string][]job.FeedRun, error) {
	history := map[string][]job.FeedRun{}
	return history, c.each(ctx, func(rows *sql.Rows) error {
		var run job.FeedRun
		var name, counts string
		var started, ended int64
		err := rows.Scan(&name, &started, &ended, &run.State, &counts, &run.Error)
		if err != nil {
			return err
		}
		run.Error = maskStored(run.Error, "")
		if ended == 0 {
			ended = now.UnixMilli()
		}
		run.Started, run.Seconds = time.UnixMilli(started), float64(ended-started)/1000
		run.Counts, err = decodeCounts(counts)
		history[name] = append(history[name], run)
		return err
	}, `SELECT r.feed, r.started, r.ended, r.state, r.counts, r.remark
		FROM towline_feeds f JOIN towline_feed_runs r ON r.feed = f.name AND r.number > f.number - ?
		ORDER BY r.number DESC`, shownFeedRuns)
}
