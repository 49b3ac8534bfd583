package leases

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

const (
	// MaxFeedName is the most characters in a feed's name: what any MySQL can index.
	MaxFeedName = 190
	// keepFeedRuns is how many runs of a feed its history holds: three months of nights.
	keepFeedRuns = 100
	// shownFeedRuns is how many of them Feeds returns.
	shownFeedRuns = 10
	// keepFeeds is how long a feed outlives the last time that an instance enrolled it.
	keepFeeds = 35 * 24 * time.Hour
)

// feedTables are created by the first feed, so that a plain job does not wait for them.
var feedTables = []string{
	`towline_feed_states (feed VARCHAR(190) NOT NULL PRIMARY KEY, state TEXT NOT NULL)`,
	`towline_feed_notes (
		feed VARCHAR(190) NOT NULL,
		number BIGINT NOT NULL,
		notes TEXT NOT NULL,
		PRIMARY KEY (feed, number))`,
	`towline_feeds (
		name VARCHAR(190) NOT NULL PRIMARY KEY,
		due BIGINT NOT NULL,
		enrolled BIGINT NOT NULL,
		number BIGINT NOT NULL DEFAULT 0,
		failures INT NOT NULL DEFAULT 0,
		holder VARCHAR(255) NOT NULL DEFAULT '',
		lease_end BIGINT NOT NULL DEFAULT 0,
		settings CHAR(32) NOT NULL,
		schedule TEXT NOT NULL,
		target TEXT NOT NULL)`,
	`towline_feed_runs (
		feed VARCHAR(190) NOT NULL,
		number BIGINT NOT NULL,
		started BIGINT NOT NULL,
		ended BIGINT NOT NULL DEFAULT 0,
		state VARCHAR(16) NOT NULL,
		counts VARCHAR(400) NOT NULL DEFAULT '',
		remark TEXT NOT NULL,
		PRIMARY KEY (feed, number))`,
}

// Feed is what instances share about a feed. Its times are by the database's clock.
type Feed struct {
	Name     string
	Schedule string // for people, and to notice that it changed
	Target   string // for people
	Settings string // a digest of up to 32 characters, to notice that they changed
	Due      time.Time
	Runs     int64 // how many have started
	Failures int   // since the last good run
	// Holder is the instance that has its lease, or had it when it died.
	Holder   string
	LeaseEnd time.Time
	FeedState
}

// Roster is every feed at one moment.
type Roster struct {
	Now   time.Time
	Feeds map[string]Feed
}

// Lease is the right to do one run of a feed.
type Lease struct {
	Feed    string
	State   FeedState // as it was claimed
	number  int64
	started time.Time
	// Completed is set if the instance that died had finished the job, which leaves only its
	// counts to record.
	Completed *job.Counts
}

// Roster reads the feeds and the database's clock.
func (s *Store) Roster(ctx context.Context) (roster Roster, err error) {
	err = s.ledger.Creating(ctx, feedTables, func() (err error) {
		roster, err = s.reader().roster(ctx, nil)
		return err
	})
	return roster, err
}

func (c conn) clock(ctx context.Context) (time.Time, error) {
	var now int64
	err := c.q.QueryRowContext(ctx, "SELECT "+c.db.Now).Scan(&now)
	return time.UnixMilli(now), err
}

// roster reads every feed or, if among names some, those and the ones that are held.
func (c conn) roster(ctx context.Context, among []string) (Roster, error) {
	query := "SELECT name, schedule, target, settings, due, number, failures, holder, lease_end, " +
		c.optional("SELECT state FROM towline_feed_states WHERE feed = name") + " FROM towline_feeds"
	var args []any
	for _, name := range among {
		args = append(args, name)
	}
	if args != nil {
		query += " WHERE holder <> '' OR name IN (?" + strings.Repeat(", ?", len(args)-1) + ")"
	}
	now, err := c.clock(ctx)
	if err != nil {
		return Roster{}, err
	}
	roster := Roster{Now: now, Feeds: map[string]Feed{}}
	return roster, c.q.Each(ctx, query, args, func(rows *sql.Rows) error {
		var f Feed
		var due, leaseEnd int64
		err := rows.Scan(&f.Name, &f.Schedule, &f.Target, &f.Settings, &due, &f.Runs, &f.Failures, &f.Holder,
			&leaseEnd, fromJSON{&f.FeedState})
		f.Due, f.LeaseEnd = time.UnixMilli(due), time.UnixMilli(leaseEnd)
		roster.Feeds[f.Name] = f
		return err
	})
}

// Enroll adds feeds, or keeps them from expiring. It takes a feed's Name, Schedule, Target and
// Settings. It takes Due only if the feed is new, its Schedule changed, or it is failing and its
// Settings changed. Roster must have been called before.
func (s *Store) Enroll(ctx context.Context, feeds []Feed) error {
	return s.exclusively(ctx, func(c conn) error {
		now, err := c.clock(ctx)
		if err != nil {
			return err
		}
		rows := make([][]any, len(feeds))
		for i, f := range feeds {
			rows[i] = []any{f.Name, f.Due.UnixMilli(), now.UnixMilli(), ledger.Clip(f.Schedule), ledger.Clip(f.Target),
				f.Settings}
		}
		err = s.ledger.Upsert(ctx, c.q, "INSERT INTO towline_feeds (name, due, enrolled, schedule, target, settings)",
			rows,
			"name", `due = CASE WHEN towline_feeds.schedule <> new(schedule)
				OR towline_feeds.failures > 0 AND towline_feeds.settings <> new(settings)
				THEN new(due) ELSE towline_feeds.due END,
				enrolled = new(enrolled), schedule = new(schedule), target = new(target), settings = new(settings)`)
		if err != nil {
			return err
		}
		oldest := now.Add(-keepFeeds).UnixMilli()
		for _, table := range []string{"towline_feed_runs", "towline_feed_notes", "towline_feed_states"} {
			const expired = " WHERE feed IN (SELECT name FROM towline_feeds WHERE enrolled < ?)"
			if err := c.exec(ctx, "DELETE FROM "+table+expired, oldest); err != nil {
				return err
			}
		}
		return c.exec(ctx, "DELETE FROM towline_feeds WHERE enrolled < ?", oldest)
	})
}
