package db

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// retryFor outlasts a restart with crash recovery, or a failover.
	retryFor = 10 * time.Minute
	// Pauses start short, since most conflicts are over at once, and stay short enough to notice
	// soon that a server is back.
	firstPause = 10 * time.Millisecond
	lastPause  = time.Second
	// maxGroupRefusals takes about ten seconds to reach. By then a member that has left its group says that it
	// is read-only, and one that still refuses finds the transaction too large.
	maxGroupRefusals = 20
)

// Retry calls f until it ends in anything but a Redo outcome, for at most ten minutes. Unless it
// is nil, wait hears each error after the first, and nil once the retrying is over.
func Retry(ctx context.Context, wait func(error), f func() error) error {
	var since time.Time
	refusals := 0
	for attempt, delay := 0, firstPause; ; attempt, delay = attempt+1, min(2*delay, lastPause) {
		err := Explain(f())
		if Number(err) == groupRefused {
			refusals++
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err == nil || Classify(err) != Redo:
			return err
		case attempt == 0:
			since = time.Now()
		case time.Since(since) > retryFor, refusals == maxGroupRefusals:
			// Not wrapped, so that no caller retries it in turn.
			return fmt.Errorf("gave up on the database after %s: %s", time.Since(since).Round(time.Second), err.Error())
		case wait != nil:
			if attempt == 1 {
				defer wait(nil)
			}
			wait(err)
		}
		if !pause(ctx, delay/2+rand.N(delay/2)) {
			return ctx.Err()
		}
	}
}

// pause sleeps, and reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Transact runs f in a transaction and commits it, redoing both as Retry does. A COMMIT whose
// answer was lost is redone too, so f must be safe to repeat.
func (db *DB) Transact(ctx context.Context, f func(*Tx) error) error {
	return Retry(ctx, nil, func() error {
		tx, err := db.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // a failed rollback drops the connection, which ends the transaction too
		if err := f(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}
