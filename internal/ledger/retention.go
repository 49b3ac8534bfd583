package ledger

import (
	"context"
	"database/sql"
	"time"

	"github.com/towline/towline/internal/job"
)

const (
	// keepJobs is how long a job's last run and its rejects are kept. Watermarks never expire.
	keepJobs = 90 * 24 * time.Hour
	// keepRuns is how long an earlier run is kept. Its row refuses its late messages.
	keepRuns = 7 * 24 * time.Hour
	// maxExpired bounds the runs that one finishing run removes, and so the time that it loses.
	maxExpired = 50
)

// tidy removes what a finished run and expired ones have left.
func (at *runScope) tidy(ctx context.Context) error {
	if at.mode == job.Replace {
		if err := at.swapped.Drop(ctx, at.swapped.Retired()); err != nil {
			return err
		}
	}
	query := "SELECT run, target, area FROM towline_runs " +
		"WHERE expires < " + at.db.Now + " AND updated < " + at.db.Now + " - ? LIMIT ?"
	var expired []expiredRun
	err := at.reader().each(ctx, func(rows *sql.Rows) error {
		var r expiredRun
		err := rows.Scan(&r.id, &r.target, &r.area)
		expired = append(expired, r)
		return err
	}, query, keepRuns.Milliseconds(), maxExpired)
	for i := 0; i < len(expired) && err == nil; i++ {
		err = at.expire(ctx, expired[i])
	}
	return err
}

type expiredRun struct{ id, target, area string }

// expire removes a run, and the rejects and seen keys of the sources that it was the last to open.
func (s store) expire(ctx context.Context, r expiredRun) error {
	rejecting, err := s.reader().texts(ctx, "SELECT id FROM towline_sources WHERE holder = ? AND rejected > 0", r.id)
	if err != nil {
		return err
	}
	err = storedRejects.clear(ctx, s, rejecting, func(ctx context.Context, f func(conn) error) error {
		return s.exclusively(ctx, func(c conn) error {
			// A run that has opened one of the sources since may be storing rejects of its own.
			held, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE holder = ? AND rejected > 0", r.id)
			if err != nil || len(held) != len(rejecting) {
				return err
			}
			return f(c)
		})
	})
	if err != nil {
		return err
	}
	return s.exclusively(ctx, func(c conn) error {
		if err := c.exec(ctx, "DELETE FROM towline_runs WHERE run = ?", r.id); err != nil {
			return err
		}
		if err := c.exec(ctx, "DELETE FROM towline_blobs WHERE owner = ? AND run = ?", reportOwner, r.id); err != nil {
			return err
		}
		passing, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE holder = ? AND pass <> '' LIMIT 1", r.id)
		if err != nil || len(passing) == 0 {
			return err
		}
		return c.dropPass(ctx, r.target, r.area)
	})
}
