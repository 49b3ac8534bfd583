package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/report"
)

type serveFlags struct {
	db      db.Options
	network networkFlags
	page    pageFlags
	once    bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve FEEDS.yaml",
		Short: "Run named feeds on their schedules",
		Long: `Run the feeds in a file on their schedules. Any number of instances may share
one file and one database: a due feed runs on exactly one, and another resumes
it if that one dies.`,
		Example: `  streamer serve feeds.yaml --db mysql://app@db/shop --http :8080
  streamer serve feeds.yaml --db mysql://app@db/shop --once`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return job.Usagef("name one feeds file")
			}
			return f.serve(cmd, args[0])
		},
	}
	cmd.Flags().SortFlags = false
	addDatabaseFlags(cmd.Flags(), &f.db, "the `DATABASE` of the leases and the history, and of feeds that name no other (default "+defaultDatabase+")")
	cmd.Flags().BoolVar(&f.once, "once", false, "run what is due and exit, for cron")
	f.page.add(cmd.Flags(), "the live page, /metrics and /healthz")
	f.network.add(cmd.Flags())
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, path string) error {
	ctx, log := cmd.Context(), newLogger(cmd, cmd.ErrOrStderr())
	file, err := loadFeeds(path)
	if err != nil {
		return err
	}
	f.db.URL = cmp.Or(f.db.URL, defaultDatabase)
	database, err := openTarget(ctx, f.db, log)
	if err != nil {
		return err
	}
	defer database.Close()

	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	n, err := f.network.open(ctx, fmt.Sprintf("serve-%016x", xxhash.Sum64String(absolute)), log)
	if err != nil {
		return err
	}
	defer func() { warn(log, n.close(false)) }()
	if attach := n.attach(""); attach != "" && !f.once {
		log.Info().Msg("to attach a worker: " + attach)
	}

	runner := &feedRunner{db: f.db, network: n, log: log}
	instance := feeds.New(feeds.Options{File: file, DB: database, Runner: runner, Log: log, Once: f.once})
	stopPage, err := f.page.serve(ctx, log, report.Options{
		Board: func() report.Board { return report.Board{Jobs: runner.statuses(), Feeds: instance.Feeds()} },
	}, n.conn, nil, nil)
	if err != nil {
		return err
	}
	defer stopPage()

	err = instance.Serve(ctx)
	if !f.once && errors.Is(err, context.Canceled) {
		return nil // being told to stop is how a service ends
	}
	return err
}

// loadFeeds reads a feeds file, and takes its credentials out of the environment that programs inherit.
func loadFeeds(path string) (*feeds.File, error) {
	taken := map[string]string{}
	file, err := feeds.Load(path, func(name string) (string, bool) {
		if value, ok := taken[name]; ok {
			return value, true
		}
		return os.LookupEnv(name)
	})
	if err != nil {
		return nil, err
	}
	for _, name := range file.Private() {
		taken[name] = os.Getenv(name)
		err = errors.Join(err, os.Unsetenv(name))
	}
	return file, err
}
