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

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

func serveCommand() *cobra.Command {
	var o options.Serve
	return withOptions(&cobra.Command{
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
			return serve(cmd, o, args[0])
		},
	}, &o)
}

func serve(cmd *cobra.Command, o options.Serve, path string) error {
	ctx, log := cmd.Context(), newLogger(cmd, cmd.ErrOrStderr())
	file, err := loadFeeds(path)
	if err != nil {
		return err
	}
	o.DB = cmp.Or(o.DB, engine.DefaultDatabase)
	database, err := engine.OpenTarget(ctx, o.DB, o.DBPasswordFile, log)
	if err != nil {
		return err
	}
	defer database.Close()

	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	n, err := engine.OpenNetwork(ctx, o.Network, fmt.Sprintf("serve-%016x", xxhash.Sum64String(absolute)), log)
	if err != nil {
		return err
	}
	defer func() { engine.Warn(log, n.Close(false)) }()
	if attach := n.Attach(job.Code{}); attach != "" && !o.Once {
		log.Info().Msg(report.HowToAttach(attach))
	}

	runner := &feedRunner{options: o, network: n, log: log}
	instance := feeds.New(feeds.Options{File: file, DB: database, Runner: runner, Log: log, Once: o.Once})
	board := func() report.Board {
		b := report.Board{Service: true, Jobs: runner.statuses(), Feeds: instance.Feeds()}
		b.Outage, b.Faults = instance.Trouble()
		return b
	}
	stopPage, err := engine.ServePage(ctx, o.Page, log, board, n.Conn, nil, nil)
	if err != nil {
		return err
	}
	defer stopPage()

	err = instance.Serve(ctx)
	if !o.Once && errors.Is(err, context.Canceled) {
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
