package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

const (
	defaultDatabase = "towline.db"
	// flushWithin bounds the wait for a program's last messages to leave.
	flushWithin = time.Second
)

func addDatabaseFlags(flags *pflag.FlagSet, options *db.Options, usage string) {
	flags.StringVar(&options.URL, "db", "", usage)
	flags.StringVar(&options.PasswordFile, "db-password-file", "", "a `FILE` that holds the password of --db")
}

func addNATSFlags(flags *pflag.FlagSet, options *bus.Options) {
	flags.StringVar(&options.URL, "nats", "", "your own NATS server's `URL`, or several with commas between")
	flags.StringVar(&options.Token, "nats-token", "", "the `TOKEN` for --nats")
	flags.StringVar(&options.TokenFile, "nats-token-file", "", "a `FILE` that holds that token")
	flags.StringVar(&options.Creds, "nats-creds", "", "a credentials `FILE` for --nats")
	flags.StringVar(&options.CA, "nats-ca", "", "a `FILE` of certificates that vouch for --nats")
	flags.StringVar(&options.Cert, "nats-cert", "", "a client certificate `FILE` for --nats")
	flags.StringVar(&options.Key, "nats-key", "", "the key `FILE` of that certificate")
}

// statePath names a file in the user's state folder, which it creates.
func statePath(name string) (string, error) {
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

func hangUp(conn *bus.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	_ = conn.Flush(ctx) // peers that miss a goodbye notice the silence
	conn.Close()
}

// openTarget opens a long-lived process's database. One that is down may come later; one that
// refuses the process will not change its mind.
func openTarget(ctx context.Context, options db.Options, log zerolog.Logger) (*db.DB, error) {
	if options.URL == "" {
		return nil, job.Usagef("name the database with --db")
	}
	database, err := db.Open(options)
	if err != nil {
		return nil, err
	}
	if _, err = database.Server(ctx); err != nil && db.Classify(err) != db.Redo {
		return nil, errors.Join(err, database.Close())
	}
	warn(log, err)
	return database, nil
}
