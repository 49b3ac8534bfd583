// Package replica holds writes back so that replicas keep up with them. It may import db,
// db/dialects and job.
//
// Reported lag alone comes too late: a writer five times as fast as its replica has queued five
// seconds of work by the time that one second shows. So a write also waits until the replica has
// applied all but the last few writes before it.
package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
)

const (
	// pollEvery is short beside the time that a replica takes over a batch.
	pollEvery = 50 * time.Millisecond
	// pollWithin is how long a replica may be silent before its lag counts as unknown.
	pollWithin = 3 * time.Second
	// troublePause spaces out the questions to a replica whose lag is unknown.
	troublePause = 500 * time.Millisecond
)

// Options says which replicas to keep in step.
type Options struct {
	URLs         []string
	PasswordFile string
	MaxLag       time.Duration
}

// Guard paces one process's writes. It is safe for concurrent use.
type Guard struct {
	replicas []*replica
	maxLag   time.Duration
}

type replica struct {
	db *db.DB

	mu     sync.Mutex
	window window
}

// Open refuses a server that can never tell its lag. One that is down may come later, and holds
// writes back until then.
func Open(ctx context.Context, options Options) (*Guard, error) {
	if options.MaxLag < time.Second {
		return nil, job.Usagef("--max-lag must be at least 1s, since replicas report whole seconds")
	}
	g := &Guard{maxLag: options.MaxLag}
	for _, url := range options.URLs {
		r, err := open(url, options.PasswordFile)
		if err != nil {
			g.Close()
			return nil, fmt.Errorf("--replica: %w", err)
		}
		r.window.maxLag = options.MaxLag
		g.replicas = append(g.replicas, r)
		_, err = r.ask(ctx)
		if errors.Is(err, db.ErrNoReplica) || db.KindOf(err) != 0 && db.Classify(err) == db.Stop {
			g.Close()
			return nil, fmt.Errorf("--replica %s: %w", r.db.Label(), err)
		}
	}
	return g, nil
}

func open(url, passwordFile string) (*replica, error) {
	database, err := dialects.Open(db.Options{URL: url, PasswordFile: passwordFile, ReadOnly: true, WholeServer: true})
	if err != nil {
		return nil, err
	}
	if _, replicates := database.Dialect.(db.Replicator); !replicates {
		return nil, errors.Join(job.Usagef("a replica is a server, named by its URL"), database.Close())
	}
	return &replica{db: database}, nil
}

// ask returns the replica's status, or why its lag is unknown.
func (r *replica) ask(ctx context.Context) (db.ReplicaStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, pollWithin)
	defer cancel()
	s, err := r.db.Dialect.(db.Replicator).ReplicaStatus(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s", pollWithin)
	}
	return s, err
}

// Close ends the connections.
func (g *Guard) Close() {
	for _, r := range g.replicas {
		_ = r.db.Close() // it only read
	}
}

// Pace returns once every replica has room for one more write, or ctx ends. While it waits, it
// keeps telling stall why.
func (g *Guard) Pace(ctx context.Context, stall func(reason string)) error {
	for _, r := range g.replicas {
		if err := r.await(ctx, g.maxLag, stall); err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) await(ctx context.Context, maxLag time.Duration, stall func(string)) error {
	var ticket int64
	for {
		reason, pause := "", pollEvery
		if s, err := r.ask(ctx); err != nil {
			reason, pause = fmt.Sprintf("the lag of %s is unknown: %v", r.db.Label(), err), troublePause
		} else if !r.admits(&ticket, s) {
			reason = fmt.Sprintf("%s is %s behind, with more to apply; --max-lag is %s", r.db.Label(), s.Lag, maxLag)
		}
		if reason == "" || ctx.Err() != nil {
			return ctx.Err()
		}
		stall(reason)
		if err := job.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// admits gives a write its ticket if it has none yet, and reports whether it may start.
func (r *replica) admits(ticket *int64, s db.ReplicaStatus) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if *ticket == 0 {
		*ticket = r.window.join(s, now)
	}
	return r.window.admits(*ticket, s, now)
}
