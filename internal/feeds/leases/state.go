package leases

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/towline/towline/internal/job"
)

// Never is the Due of a feed that has no time of its own.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// FeedState is what is known of a feed beside its lease. It is stored as JSON, so that it can grow.
type FeedState struct {
	Paused  bool     `json:"paused,omitempty"`
	Request *Request `json:"request,omitempty"`
	// GoodStart and GoodEnd are the times of its last good run.
	GoodStart time.Time `json:"goodStart,omitzero"`
	GoodEnd   time.Time `json:"goodEnd,omitzero"`
	// Trouble sums up what was wrong with its last run, and Overdue says that its next was reported as late.
	Trouble string `json:"trouble,omitempty"`
	Overdue bool   `json:"overdue,omitempty"`
}

// Advancing reports whether a feed has succeeded lately, so that those that wait for room will get their turn.
func (r Roster) Advancing() bool {
	for _, f := range r.Feeds {
		if r.Now.Sub(f.GoodEnd) < job.OverdueAfter {
			return true
		}
	}
	return false
}

// Request asks for one run of a feed, with options for that run alone.
type Request struct {
	MaxDelete     job.Limit `json:"maxDelete,omitzero"`
	AcceptChanges bool      `json:"acceptChanges,omitempty"`
	// After is how many runs had started when it was made. None of those answers it.
	After int64 `json:"after"`
}

// changeState changes the state of a feed whose row the transaction has locked.
func (c conn) changeState(ctx context.Context, feed string, change func(*FeedState)) error {
	var state FeedState
	statement := "UPDATE towline_feed_states SET state = ? WHERE feed = ?"
	err := c.q.QueryRowContext(ctx, "SELECT state FROM towline_feed_states WHERE feed = ?", feed).Scan(fromJSON{&state})
	if errors.Is(err, sql.ErrNoRows) {
		statement = "INSERT INTO towline_feed_states (state, feed) VALUES (?, ?)"
	} else if err != nil {
		return err
	}
	change(&state)
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return c.exec(ctx, statement, string(encoded), feed)
}

// lockFeed calls f in a transaction that has locked a feed's row, with how many runs it has started.
func (s *Store) lockFeed(ctx context.Context, name string, f func(c conn, runs int64) error) error {
	err := s.ledger.Creating(ctx, feedTables, func() error {
		return s.exclusively(ctx, func(c conn) error {
			var runs int64
			err := c.q.QueryRowContext(ctx, "SELECT number FROM towline_feeds WHERE name = ?"+c.db.ForUpdate,
				name).Scan(&runs)
			if err != nil {
				return err
			}
			return f(c, runs)
		})
	})
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("%s has no feed named %q", s.db.Label(), name)
	}
	return err
}

// RequestRun has the next instance that looks run a feed once, whatever else it would wait for.
func (s *Store) RequestRun(ctx context.Context, name string, request Request) error {
	return s.lockFeed(ctx, name, func(c conn, runs int64) error {
		request.After = runs
		return c.changeState(ctx, name, func(s *FeedState) { s.Request = &request })
	})
}

// Pause keeps a feed from starting, and withdraws any request; or else it lets the feed start again.
func (s *Store) Pause(ctx context.Context, name string, paused bool) error {
	return s.lockFeed(ctx, name, func(c conn, _ int64) error {
		resumed := false
		err := c.changeState(ctx, name, func(s *FeedState) {
			resumed, s.Paused = s.Paused && !paused, paused
			if paused {
				s.Request = nil
			}
		})
		if err != nil || !resumed {
			return err
		}
		// The time of the pause does not make it overdue.
		now, err := c.clock(ctx)
		if err != nil {
			return err
		}
		const statement = "UPDATE towline_feeds SET due = ? WHERE name = ? AND due < ?"
		return c.exec(ctx, statement, now.UnixMilli(), name, now.UnixMilli())
	})
}

// MarkOverdue notes that a feed is late, unless it has started since f was read. Of the instances
// that try, one hears that it was the first.
func (s *Store) MarkOverdue(ctx context.Context, f Feed) (first bool, err error) {
	err = s.lockFeed(ctx, f.Name, func(c conn, runs int64) error {
		return c.changeState(ctx, f.Name, func(s *FeedState) {
			first = !s.Overdue && runs == f.Runs
			s.Overdue = s.Overdue || first
		})
	})
	return first && err == nil, err
}

// settle takes a run that has ended into a feed's state, and keeps its notes.
func (c conn) settle(ctx context.Context, lease Lease, run job.FeedRun, now time.Time) error {
	if err := c.keepNotes(ctx, lease, run.Notes); err != nil || run.State == job.Interrupted {
		return err
	}
	return c.changeState(ctx, lease.Feed, func(s *FeedState) {
		s.Trouble, s.Overdue = run.Trouble(), false
		if run.State == job.Done {
			s.GoodStart, s.GoodEnd = lease.started, now
		}
		ran := lease.number
		if lease.Completed != nil { // the run before this one did the work
			ran--
		}
		if s.Request != nil && s.Request.After < ran {
			s.Request = nil
		}
	})
}
