package leases

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

// Feeds lists the feeds by name, each with its latest runs. It writes nothing.
func (s *Store) Feeds(ctx context.Context) ([]job.Feed, error) {
	if exists, err := s.ledger.Exists(ctx); !exists {
		return nil, err
	}
	c := s.reader()
	roster, err := c.roster(ctx, nil)
	if db.IsMissingTable(err) {
		c.firstRelease = true
		roster, err = c.roster(ctx, nil)
	}
	if db.IsMissingTable(err) { // no feed was ever served
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	history, err := c.history(ctx, roster.Now)
	// An instance marks the feeds that are overdue, so there must be a rule for when none is up.
	attended := roster.Advancing()
	for _, f := range roster.Feeds {
		attended = attended || f.LeaseEnd.After(roster.Now)
	}
	var feeds []job.Feed
	for _, name := range slices.Sorted(maps.Keys(roster.Feeds)) {
		f := roster.Feeds[name]
		feed := job.Feed{
			Name: name, Target: f.Target, Schedule: f.Schedule, Failures: f.Failures, History: history[name],
			Paused: f.Paused, Requested: f.Request != nil,
		}
		held := f.LeaseEnd.After(roster.Now)
		if !held && !f.Paused {
			feed.Overdue = f.Overdue || !attended && roster.Now.Sub(f.Due) > job.OverdueAfter
			if f.Due.Before(Never) {
				feed.Next = f.Due
			}
		}
		if held {
			feed.Holder = f.Holder
		} else if f.Holder != "" && len(feed.History) > 0 {
			last := &feed.History[0]
			last.State, last.Error = job.Interrupted, stoppedAnswering(f)
			last.Seconds = f.LeaseEnd.Sub(last.Started).Seconds()
		}
		feeds = append(feeds, feed)
	}
	return feeds, err
}

func stoppedAnswering(f Feed) string { return f.Holder + " stopped answering" }

func (c conn) history(ctx context.Context, now time.Time) (map[string][]job.FeedRun, error) {
	query := "SELECT r.feed, r.started, r.ended, r.state, r.counts, r.remark, " +
		c.optional("SELECT notes FROM towline_feed_notes n WHERE n.feed = r.feed AND n.number = r.number") +
		` FROM towline_feeds f JOIN towline_feed_runs r ON r.feed = f.name AND r.number > f.number - ?
		ORDER BY r.number DESC`
	history := map[string][]job.FeedRun{}
	return history, c.q.Each(ctx, query, []any{shownFeedRuns}, func(rows *sql.Rows) error {
		var run job.FeedRun
		var name, counts string
		var started, ended int64
		err := rows.Scan(&name, &started, &ended, &run.State, &counts, &run.Error, fromJSON{&run.Notes})
		if err != nil {
			return err
		}
		ended = cmp.Or(ended, now.UnixMilli())
		run.Started, run.Seconds = time.UnixMilli(started), float64(ended-started)/1000
		run.Error = ledger.MaskStored(run.Error, "")
		run.Counts, err = ledger.DecodeCounts(counts)
		history[name] = append(history[name], run)
		return err
	})
}

// maxFeedNotes bounds the encoded notes of a run, in bytes. They fit a TEXT column.
const maxFeedNotes = 60_000

// keepNotes stores a run's notes. If they are too long it keeps the last, which tell how the run ended.
func (c conn) keepNotes(ctx context.Context, lease Lease, notes []string) error {
	var kept []string
	var encoded []byte
	for _, note := range slices.Backward(notes) {
		kept = slices.Insert(kept, 0, ledger.Clip(note))
		more, _ := json.Marshal(kept) // strings always encode
		if len(more) > maxFeedNotes {
			break
		}
		encoded = more
	}
	if encoded == nil {
		return nil
	}
	const insert = "INSERT INTO towline_feed_notes (feed, number, notes) VALUES (?, ?, ?)"
	if err := c.exec(ctx, insert, lease.Feed, lease.number, string(encoded)); err != nil {
		return err
	}
	const expire = "DELETE FROM towline_feed_notes WHERE feed = ? AND number <= ?"
	return c.exec(ctx, expire, lease.Feed, lease.number-keepFeedRuns)
}
