package leases

import (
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
	if err != nil && !db.IsMissingTable(err) { // the first release kept no states
		return nil, err
	}
	history, err := c.history(ctx, roster.Now)
	if db.IsMissingTable(err) {
		return nil, nil
	}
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
	notes, err := c.feedNotes(ctx)
	if err != nil && !db.IsMissingTable(err) { // the first release kept no notes
		return nil, err
	}
	history := map[string][]job.FeedRun{}
	return history, c.each(ctx, func(rows *sql.Rows) error {
		var run job.FeedRun
		var name, counts string
		var number, started, ended int64
		err := rows.Scan(&name, &number, &started, &ended, &run.State, &counts, &run.Error)
		if err != nil {
			return err
		}
		run.Error, run.Notes = ledger.MaskStored(run.Error, ""), notes[feedRun{name, number}]
		if ended == 0 {
			ended = now.UnixMilli()
		}
		run.Started, run.Seconds = time.UnixMilli(started), float64(ended-started)/1000
		run.Counts, err = ledger.DecodeCounts(counts)
		history[name] = append(history[name], run)
		return err
	}, `SELECT r.feed, r.number, r.started, r.ended, r.state, r.counts, r.remark
		FROM towline_feeds f JOIN towline_feed_runs r ON r.feed = f.name AND r.number > f.number - ?
		ORDER BY r.number DESC`, shownFeedRuns)
}

// maxFeedNotes bounds the encoded notes of a run, in bytes. They fit a TEXT column.
const maxFeedNotes = 60_000

type feedRun struct {
	feed   string
	number int64
}

func (c conn) feedNotes(ctx context.Context) (map[feedRun][]string, error) {
	notes := map[feedRun][]string{}
	return notes, c.each(ctx, func(rows *sql.Rows) error {
		var run feedRun
		var encoded string
		var texts []string
		err := rows.Scan(&run.feed, &run.number, &encoded)
		if err == nil {
			err = json.Unmarshal([]byte(encoded), &texts)
		}
		notes[run] = texts
		return err
	}, `SELECT n.feed, n.number, n.notes
		FROM towline_feeds f JOIN towline_feed_notes n ON n.feed = f.name AND n.number > f.number - ?`, shownFeedRuns)
}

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
