package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/replica"
	"github.com/towline/towline/internal/writer"
)

const (
	// DefaultDatabase is the target when --db is not given.
	DefaultDatabase = "towline.db"
	// DiscardLedger is in the user's state folder, so that a job with no table to keep its ledger
	// beside resumes from any folder.
	DiscardLedger = "discard.db"
	// flushWithin bounds the wait for a program's last messages to leave.
	flushWithin   = time.Second
	defaultMaxLag = 5 * time.Second
)

// Access returns how to reach the user's NATS server, or the one that a join file names.
func Access(o options.Broker, joinFile string) bus.Options {
	return bus.Options{
		URL: o.NATS, JoinFile: joinFile, Token: o.NATSToken, TokenFile: o.NATSTokenFile,
		Creds: o.NATSCreds, CA: o.NATSCA, Cert: o.NATSCert, Key: o.NATSKey,
	}
}

// StatePath names a file in the user's state folder, which it creates.
func StatePath(name string) (string, error) {
	dir := os.Getenv("XDG_STATE_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, ".local", "state")
	}
	dir = filepath.Join(dir, "towline")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

// HangUp closes a connection once its last messages have left.
func HangUp(conn *bus.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	_ = conn.Flush(ctx) // peers that miss a goodbye notice the silence
	conn.Close()
}

// OpenReplicas returns what paces writes, which is nil without --replica, and what ends its connections.
func OpenReplicas(ctx context.Context, o options.Replicas) (pace writer.Pace, stop func(), err error) {
	maxLag := *cmp.Or(o.MaxLag, new(defaultMaxLag))
	if len(o.Replica) == 0 {
		if maxLag != defaultMaxLag || o.ReplicaPasswordFile != "" {
			return nil, nil, job.Usagef("--max-lag and --replica-password-file need --replica")
		}
		return nil, func() {}, nil
	}
	guard, err := replica.Open(ctx,
		replica.Options{URLs: o.Replica, PasswordFile: o.ReplicaPasswordFile, MaxLag: maxLag})
	if err != nil {
		return nil, nil, err
	}
	return guard.Pace, guard.Close, nil
}

// OpenTarget opens a long-lived process's database. One that is down may come later; one that
// refuses the process will not change its mind.
func OpenTarget(ctx context.Context, url, passwordFile string, log zerolog.Logger) (*db.DB, error) {
	if url == "" {
		return nil, job.Usagef("name the database with --db")
	}
	database, err := dialects.Open(db.Options{URL: url, PasswordFile: passwordFile})
	if err != nil {
		return nil, err
	}
	if _, err = database.Server(ctx); err != nil && db.Classify(err) != db.Redo {
		return nil, errors.Join(err, database.Close())
	}
	Warn(log, err)
	return database, nil
}

// Warn logs an error, if there is one, that need not stop the work.
func Warn(log zerolog.Logger, err error) {
	if err != nil {
		log.Warn().Err(err).Msg("going on after an error")
	}
}
