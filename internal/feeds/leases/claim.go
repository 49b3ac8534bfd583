package leases

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

// Claim leases the feeds that choose names to holder, for term. No other instance claims between
// the reading of the roster and the leasing. choose may be called more than once. If among names
// some feeds, the roster has only those and the ones that are held.
func (s *Store) Claim(
	ctx context.Context, holder string, term time.Duration, among []string, choose func(Roster) []string,
) ([]Lease, error) {
	var leases []Lease
	err := s.exclusively(ctx, func(c conn) error {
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

func (c conn) claim(ctx context.Context, f Feed, holder string, now time.Time, term time.Duration) (
	Lease, bool, error,
) {
	lease := Lease{Feed: f.Name, State: f.FeedState, number: f.Runs + 1, started: now}
	// An instance that died counts as a failure, in case the feed is what killed it. The
	// condition fails if the old holder has renewed or released its lease since the roster was read.
	if f.Holder != "" {
		f.Failures++
	}
	result, err := c.q.ExecContext(ctx, "UPDATE towline_feeds SET number = ?, failures = ?, holder = ?, "+
		"lease_end = ? WHERE name = ? AND lease_end = ?",
		lease.number, f.Failures, holder, now.Add(term).UnixMilli(), f.Name, f.LeaseEnd.UnixMilli())
	if err != nil {
		return lease, false, err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 0 {
		return lease, false, err
	}
	if f.Holder != "" {
		if lease.Completed, err = c.completed(ctx, f); err != nil {
			return lease, false, err
		}
		err := c.exec(ctx,
			"UPDATE towline_feed_runs SET state = ?, ended = ?, remark = ? WHERE feed = ? AND number = ?",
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
	var started sql.NullInt64
	const query = "SELECT MAX(started) FROM towline_feed_runs WHERE feed = ? AND number = ?"
	if err := c.q.QueryRowContext(ctx, query, f.Name, f.Runs).Scan(&started); err != nil || !started.Valid {
		return nil, err
	}
	return c.ledger.Completed(ctx, c.q, f.Name, time.UnixMilli(started.Int64))
}

// ErrLeaseLost means that another instance has claimed the feed.
var ErrLeaseLost = errors.New("another instance has taken the feed over")

// leased runs f in a transaction while the lease is the feed's latest. f gets the feed's failures,
// and is not called if the lease was released.
func (s *Store) leased(ctx context.Context, lease Lease, f func(c conn, failures int) error) error {
	return s.db.Transact(ctx, func(tx *db.Tx) error {
		c := conn{Store: s, q: tx}
		var failures int
		var holder string
		err := c.q.QueryRowContext(ctx,
			"SELECT failures, holder FROM towline_feeds WHERE name = ? AND number = ?"+c.db.ForUpdate,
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
func (s *Store) Renew(ctx context.Context, lease Lease, term time.Duration) error {
	return s.leased(ctx, lease, func(c conn, _ int) error {
		return c.exec(ctx, "UPDATE towline_feeds SET lease_end = "+c.db.Now+" + ? WHERE name = ?", term.Milliseconds(),
			lease.Feed)
	})
}

// Release ends a lease, and records the run's State, Counts, Error and Notes. next says when the feed
// is due again; it is not asked after an interrupted run, which leaves the feed due.
func (s *Store) Release(
	ctx context.Context, lease Lease, run job.FeedRun, next func(now time.Time, failures int) time.Time,
) error {
	return s.leased(ctx, lease, func(c conn, failures int) error {
		now, err := c.clock(ctx)
		if err != nil {
			return err
		}
		due := now
		switch run.State {
		case job.Done:
			failures, due = 0, next(now, 0)
		case job.Stopped:
			due = next(now, 0)
		case job.Failed:
			failures, due = failures+1, next(now, failures+1)
		}
		err = c.exec(ctx, "UPDATE towline_feeds SET holder = '', lease_end = 0, failures = ?, due = ? WHERE name = ?",
			failures, due.UnixMilli(), lease.Feed)
		if err != nil {
			return err
		}
		err = c.exec(ctx,
			"UPDATE towline_feed_runs SET ended = ?, state = ?, counts = ?, remark = ? WHERE feed = ? AND number = ?",
			now.UnixMilli(), string(run.State), ledger.EncodeCounts(run.Counts), ledger.Clip(run.Error),
			lease.Feed, lease.number)
		if err == nil {
			err = c.settle(ctx, lease, run, now)
		}
		if err != nil {
			return err
		}
		return c.exec(ctx, "DELETE FROM towline_feed_runs WHERE feed = ? AND number <= ?", lease.Feed,
			lease.number-keepFeedRuns)
	})
}
