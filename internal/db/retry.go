package db

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/towline/towline/internal/job"
)

const (
	// retryFor outlasts a restart with crash recovery, or a failover.
	retryFor = 10 * time.Minute
	// Pauses start short, since most conflicts are over at once, and stay short enough to notice
	// soon that a server is back.
	firstPause = 10 * time.Millisecond
	lastPause  = time.Second
)

// Retry calls f until it ends in anything but a Redo outcome, for at most ten minutes. Unless it
// is nil, wait hears each error after the first, and nil once the retrying is over.
func Retry(ctx context.Context, wait func(error), f func() error) error {
	var since time.Time
	limited := 0
	for attempt, delay := 0, firstPause; ; attempt, delay = attempt+1, min(2*delay, lastPause) {
		err, spent := f(), false
		if e, ok := errors.AsType[*Error](err); ok && e.MaxTries > 0 {
			limited++
			spent = limited == e.MaxTries
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err == nil || Classify(err) != Redo:
			return err
		case attempt == 0:
			since = time.Now()
		case time.Since(since) > retryFor, spent:
			// Not wrapped, so that no caller retries it in turn.
			waited := time.Since(since).Round(time.Second)
			return fmt.Errorf("gave up on the database after %s: %s", waited, err.Error())
		case wait != nil:
			if attempt == 1 {
				defer wait(nil)
			}
			wait(err)
		}
		if err := job.Sleep(ctx, delay/2+rand.N(delay/2)); err != nil {
			return err
		}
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
		defer tx.Rollback()
		if err := f(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

// Limits of Schema.Alter.
const (
	// alterPatience is how long it waits for other sessions to let go of a table.
	alterPatience = time.Minute
	// alterPause lets through the queries that queued up behind it.
	alterPause = 250 * time.Millisecond
)

// WhileInUse serves Schema.Alter. It repeats a try that waits for a table only briefly, since every later query on that
// table queues behind it.
func WhileInUse(ctx context.Context, try func() (inUse bool, err error)) error {
	for deadline := time.Now().Add(alterPatience); time.Now().Before(deadline); {
		if inUse, err := try(); !inUse {
			return err
		}
		if err := job.Sleep(ctx, alterPause); err != nil {
			return err
		}
	}
	return fmt.Errorf("another session has kept the table in use for %s; end its query or transaction, "+
		"then run the same command again", alterPatience)
}
