package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/cespare/xxhash/v2"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

func serveCommand() *cobra.Command {
	var o options.Serve
	return withOptions(&cobra.Command{
		Use:   "serve FEEDS.yaml [--dry-run [FEED...]]",
		Short: "Run named feeds on their schedules",
		Long: `Run the feeds in a file on their schedules. Any number of instances may share
one file and one database: a due feed runs on exactly one, and another resumes
it if that one dies. On SIGHUP the file is read again.

Exit status of --once and --dry-run: 0 all landed, 1 a feed failed or is
overdue, 2 a wrong file, 3 a feed finished with rejects.`,
		Example: `  streamer serve feeds.yaml --db mysql://app@db/shop --http :8080
  streamer serve feeds.yaml --db mysql://app@db/shop --once
  streamer serve feeds.yaml --db mysql://app@db/shop --dry-run acme`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.DB = cmp.Or(o.DB, engine.DefaultDatabase)
			if len(args) == 0 || len(args) > 1 && !o.DryRun {
				return job.Usagef("name one feeds file")
			}
			hidden := hiddenVariables{}
			file, err := feeds.Load(args[0], hidden.lookUp)
			if err != nil {
				return err
			}
			log := newLogger(cmd, cmd.ErrOrStderr())
			common := feeds.Options{File: file, Adopt: hidden.hide, Log: log, Once: o.Once, Watched: o.HTTP != ""}
			if o.DryRun {
				return dryRunFeeds(cmd, o, common, args[1:])
			}
			return serve(cmd.Context(), o, common, args[0])
		},
	}, &o)
}

func dryRunFeeds(cmd *cobra.Command, o options.Serve, common feeds.Options, names []string) (err error) {
	common.DB, err = dialects.Open(db.Options{URL: o.DB, PasswordFile: o.DBPasswordFile, ReadOnly: true})
	if err != nil {
		return err
	}
	defer common.DB.Close()
	n, err := engine.OpenNetwork(cmd.Context(), o.Network, "", common.Log)
	if err != nil {
		return err
	}
	defer func() { engine.Warn(common.Log, n.Close(false)) }()
	var preview bytes.Buffer
	common.Runner = &feedRunner{options: o, network: n, log: common.Log, preview: func(p job.Preview) {
		engine.Warn(common.Log, report.Preview(&preview, p))
	}}
	return feeds.New(common).DryRun(cmd.Context(), names, func(feed string, receipt job.Receipt) {
		receipt.DryRun, receipt.Source = true, cmp.Or(receipt.Source, feed)
		report.Receipt(&preview, receipt, job.Commands{})
		fmt.Fprintf(cmd.OutOrStdout(), "== %s\n%s\n", report.Printable(feed), &preview)
		preview.Reset()
	})
}

func serve(ctx context.Context, o options.Serve, common feeds.Options, path string) error {
	log := common.Log
	if !o.Once {
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, syscall.SIGHUP)
		defer signal.Stop(hangUps)
		common.Reload = hangUps
	}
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
		engine.Announce(log, attach)
	}

	stopLedger, err := control.ServeLedger(n.Conn, database, "")
	if err != nil {
		return err
	}
	defer stopLedger()

	runner := &feedRunner{options: o, network: n, log: log}
	common.DB, common.Runner = database, runner
	instance := feeds.New(common)
	board := func() report.Board {
		b := report.Board{Service: true, Jobs: runner.statuses()}
		b.Feeds, b.Outage, b.Faults = instance.Status()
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

// hiddenVariables are a feeds file's credentials, taken out of the environment that programs inherit.
type hiddenVariables map[string]string

func (h hiddenVariables) lookUp(name string) (string, bool) {
	if value, ok := h[name]; ok {
		return value, true
	}
	return os.LookupEnv(name)
}

// hide takes out a file's credentials, and puts back those that its programs name.
func (h hiddenVariables) hide(file *feeds.File) {
	for _, name := range file.Private() {
		h[name], _ = h.lookUp(name)
		_ = os.Unsetenv(name) // the name is valid, since it is set
	}
	for name, value := range h {
		if file.ExecNames(name) {
			_ = os.Setenv(name, value)
		}
	}
}
