package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/towline/towline/internal/job"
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
func (l *Ledger) Roster(ctx context.Context) (Roster, error) {
	s, err := l.store(ctx)
	if err != nil {
		return Roster{}, err
	}
	var roster Roster
	err = s.creating(ctx, feedTables, func() (err error) {
		if err = s.reader().checkFormat(ctx, false); err == nil {
			roster, err = s.reader().roster(ctx, nil)
		}
		return err
	})
	return roster, err
}

func (c conn) clock(ctx context.Context) (time.Time, error) {
	var now int64
	err := c.row(ctx, "SELECT "+c.db.Now).Scan(&now)
	return time.UnixMilli(now), err
}

// amongOrHeld returns the condition for some feeds and those that are held, or none for all feeds.
func amongOrHeld(among []string) (where string, args []any) {
	for _, name := range among {
		args = append(args, name)
	}
	if args != nil {
		where = " WHERE holder <> '' OR name IN " + marks(len(args))
	}
	return where, args
}

// roster reads every feed or, if among names some, those and the ones that are held. If it is the
// table of states that is missing, the rest is still returned.
func (c conn) roster(ctx context.Context, among []string) (Roster, error) {
	const query = "SELECT name, schedule, target, settings, due, number, failures, holder, lease_end FROM towline_feeds"
	where, args := amongOrHeld(among)
	now, err := c.clock(ctx)
	if err != nil {
		return Roster{}, err
	}
	roster := Roster{Now: now, Feeds: map[string]Feed{}}
	err = c.each(ctx, func(rows *sql.Rows) error {
		var f Feed
		var due, leaseEnd int64
		err := rows.Scan(&f.Name, &f.Schedule, &f.Target, &f.Settings, &due, &f.Runs, &f.Failures, &f.Holder, &leaseEnd)
		f.Due, f.LeaseEnd = time.UnixMilli(due), time.UnixMilli(leaseEnd)
		roster.Feeds[f.Name] = f
		return err
	}, query+where, args...)
	if err != nil {
		return roster, err
	}
	return roster, c.readStates(ctx, roster, among)
}

func (l *Ledger) exclusively(ctx context.Context, f func(conn) error) error {
	s, err := l.store(ctx)
	if err != nil {
		return err
	}
	return s.exclusively(ctx, f)
}

// Enroll adds feeds, or keeps them from expiring. It takes a feed's Name, Schedule, Target and
// Settings. It takes Due only if the feed is new, its Schedule changed, or it is failing and its
// Settings changed. Roster must have been called before.
func (l *Ledger) Enroll(ctx context.Context, feeds []Feed) error {
	return l.exclusively(ctx, func(c conn) error {
		now, err := c.clock(ctx)
		if err != nil {
			return err
		}
		rows := make([][]any, len(feeds))
		for i, f := range feeds {
			rows[i] = []any{f.Name, f.Due.UnixMilli(), now.UnixMilli(), clip(f.Schedule), clip(f.Target), f.Settings}
		}
		err = c.insert(ctx, "INSERT INTO towline_feeds (name, due, enrolled, schedule, target, settings)", rows,
			c.onDuplicate("name", `due = CASE WHEN towline_feeds.schedule <> new(schedule)
				OR towline_feeds.failures > 0 AND towline_feeds.settings <> new(settings)
				THEN new(due) ELSE towline_feeds.due END,
				enrolled = new(enrolled), schedule = new(schedule), target = new(target), settings = new(settings)`))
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

// Claim leases the feeds that choose names to holder, for term. No other instance claims between
// the reading of the roster and the leasing. choose may be called more than once. If among names
// some feeds, the roster has only those and the ones that are held.
func (l *Ledger) Claim(ctx context.Context, holder string, term time.Duration, among []string, choose func(Roster) []string) ([]Lease, error) {
	var leases []Lease
	err := l.exclusively(ctx, func(c conn) error {
		leases = nil
		roster, err := c.roster(ctx, among)
		if err != nil {
			return err
		}
		for _, name := range choose(roster) {
			lease, ok, err := c.claim(ctx, roster.Feeds[name], holder, roster.Now, term)
			if err != nil {
				return err
			}
			if ok {
				leases = append(leases, lease)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return leases, nil
}

func (c conn) claim(ctx context.Context, f Feed, holder string, now time.Time, term time.Duration) (Lease, bool, error) {
	lease := Lease{Feed: f.Name, State: f.FeedState, number: f.Runs + 1, started: now}
	// An instance that died counts as a failure, in case the feed is what killed it. The
	// condition fails if the old holder has renewed or released its lease since the roster was read.
	if f.Holder != "" {
		f.Failures++
	}
	changed, err := c.change(ctx, "UPDATE towline_feeds SET number = ?, failures = ?, holder = ?, lease_end = ? WHERE name = ? AND lease_end = ?",
		lease.number, f.Failures, holder, now.Add(term).UnixMilli(), f.Name, f.LeaseEnd.UnixMilli())
	if err != nil || changed == 0 {
		return lease, false, err
	}
	if f.Holder != "" {
		if lease.Completed, err = c.completed(ctx, f); err != nil {
			return lease, false, err
		}
		err := c.exec(ctx, "UPDATE towline_feed_runs SET state = ?, ended = ?, remark = ? WHERE feed = ? AND number = ?",
			string(job.Interrupted), f.LeaseEnd.UnixMilli(), stoppedAnswering(f), f.Name, f.Runs)
		if err != nil {
			return lease, false, err
		}
	}
	err = c.exec(ctx, "INSERT INTO towline_feed_runs (feed, number, started, state, remark) VALUES (?, ?, ?, ?, '')",
		f.Name, lease.number, now.UnixMilli(), string(job.Running))
	return lease, err == nil, err
}

// completed returns the counts of a job by the feed's name that finished within its last run.
func (c conn) completed(ctx context.Context, f Feed) (*job.Counts, error) {
	var ids []string
	err := c.q.Try(ctx, func() (err error) {
		ids, err = c.texts(ctx, `SELECT r.run FROM towline_feed_runs f
			JOIN towline_runs r ON r.name = f.feed AND r.started >= f.started
			WHERE f.feed = ? AND f.number = ? AND r.state = 'done'`, f.Name, f.Runs)
		return err
	})
	if absent(err) || err == nil && len(ids) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r, err := c.run(ctx, ids[0])
	return new(r.counts()), err
}

// ErrLeaseLost means that another instance has claimed the feed.
var ErrLeaseLost = errors.New("another instance has taken the feed over")

// leased runs f in a transaction while the lease is the feed's latest. f gets the feed's failures,
// and is not called if the lease was released.
func (l *Ledger) leased(ctx context.Context, lease Lease, f func(c conn, failures int) error) error {
	s, err := l.store(ctx)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(c conn) error {
		var failures int
		var holder string
		err := c.row(ctx, "SELECT failures, holder FROM towline_feeds WHERE name = ? AND number = ?"+c.db.ForUpdate,
			lease.Feed, lease.number).Scan(&failures, &holder)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrLeaseLost
		}
		if err != nil || holder == "" {
			return err
		}
		return f(c, failures)
	})
}

// Renew makes a lease last for term from now.
func (l *Ledger) Renew(ctx context.Context, lease Lease, term time.Duration) error {
	return l.leased(ctx, lease, func(c conn, _ int) error {
		return c.exec(ctx, "UPDATE towline_feeds SET lease_end = "+c.db.Now+" + ? WHERE name = ?", term.Milliseconds(), lease.Feed)
	})
}

// Release ends a lease, and records the run's State, Counts, Error and Notes. next says when the feed
// is due again; it is not asked after an interrupted run, which leaves the feed due.
func (l *Ledger) Release(ctx context.Context, lease Lease, run job.FeedRun, next func(now time.Time, failures int) time.Time) error {
	return l.leased(ctx, lease, func(c conn, failures int) error {
		now, err := c.clock(ctx)
		if err != nil {
			return err
		}
		due := now
		switch run.State {
		case job.Done:
			failures, due = 0, next(now, 0)
		case job.Failed:
			failures, due = failures+1, next(now, failures+1)
		}
		err = c.exec(ctx, "UPDATE towline_feeds SET holder = '', lease_end = 0, failures = ?, due = ? WHERE name = ?",
			failures, due.UnixMilli(), lease.Feed)
		if err != nil {
			return err
		}
		err = c.exec(ctx, "UPDATE towline_feed_runs SET ended = ?, state = ?, counts = ?, remark = ? WHERE feed = ? AND number = ?",
			now.UnixMilli(), string(run.State), encodeCounts(run.Counts), clip(run.Error), lease.Feed, lease.number)
		if err == nil {
			err = c.settle(ctx, lease, run, now)
		}
		if err != nil {
			return err
		}
		return c.exec(ctx, "DELETE FROM towline_feed_runs WHERE feed = ? AND number <= ?", lease.Feed, lease.number-keepFeedRuns)
	})
}
