package cli

import (
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

// Streamer returns the streamer program.
func Streamer() *cobra.Command {
	root := &cobra.Command{
		Use: "streamer",
		Long: `Towline runs a function over every record of a file or query, and lands the
results in MySQL, MariaDB or SQLite: exactly once, in flat memory. The streamer
runs a job, with workers and writers inside it or attached to it.`,
		Example: `  streamer run big.txt
  streamer run prices.csv --db mysql://app:secret@127.0.0.1/shop --table products --key sku
  streamer status`,
	}
	root.AddCommand(runCommand(), statusCommand(), rejectsCommand(), serveCommand())
	return program(root)
}

// memberFlags are the flags that workers and writers share.
type memberFlags struct {
	nats bus.Options
	page pageFlags
}

func (f *memberFlags) add(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.nats.JoinFile, "join", "", "the join `FILE` that a streamer wrote")
	addNATSFlags(cmd.Flags(), &f.nats)
	f.page.add(cmd.Flags(), "/metrics and /healthz")
}

func (f *memberFlags) check() error {
	if (f.nats.URL == "") == (f.nats.JoinFile == "") {
		return job.Usagef("give either --join FILE or --nats URL")
	}
	if strings.Contains(f.nats.JoinFile, "://") { // waiting for it would log its secret
		return job.Usagef("--join takes a file; give a URL to --nats")
	}
	return nil
}

// attend serves every job that it hears of, with one of the two pools, until ctx ends.
func (f *memberFlags) attend(ctx context.Context, log zerolog.Logger, workers *worker.Pool, writers *writer.Pool) error {
	conn, err := bus.Connect(ctx, f.nats, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer hangUp(conn)
	stopPage, err := f.page.serve(ctx, log, report.Options{}, conn, workers, writers)
	if err != nil {
		return err
	}
	defer stopPage()

	var role protocol.Role = workers
	if writers != nil {
		role = writers
	}
	log.Info().Msg("ready for jobs")
	return protocol.Attend(ctx, conn, role, "", log)
}

// unlessStopped drops the error of a start that a signal cut short. Being told to stop is how a
// long-lived process ends.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // that is its purpose
	}
	return err
}

// Worker returns the worker program.
func Worker() *cobra.Command {
	var f memberFlags
	var workers int
	var commands []string
	root := &cobra.Command{
		Use: "worker (--join FILE | --nats URL)",
		Long: `A worker asks streamers for items, runs their function, and publishes the rows
to writers. It serves every job that it hears of, several at once. On SIGTERM
it finishes what it has and leaves.`,
		Example: `  worker --join job.join
  worker --nats nats://10.0.0.5:4222 --workers 32 --exec 'python3 score.py'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("workers") {
				workers = runtime.GOMAXPROCS(0)
			}
			if err := errors.Join(f.check(), checkCount("workers", workers, 1, maxWorkers)); err != nil {
				return err
			}
			return f.attend(cmd.Context(), newLogger(cmd, cmd.ErrOrStderr()), worker.NewPool(workers, commands), nil)
		},
	}
	root.Flags().IntVar(&workers, "workers", 0, "run `N` workers (default: one for each core)")
	root.Flags().StringArrayVar(&commands, "exec", nil, "a `COMMAND` that jobs may have this worker run, exactly as they spell it (repeats)")
	f.add(root)
	return program(root)
}

// Writer returns the writer program.
func Writer() *cobra.Command {
	var f memberFlags
	var options db.Options
	var replicas replicaFlags
	var writers int
	root := &cobra.Command{
		Use: "writer (--join FILE | --nats URL) --db URL",
		Long: `A writer asks streamers for batches and writes them to its database, each in
one transaction with its watermarks. It serves every job in that database,
several at once.`,
		Example: `  writer --join job.join --db mysql://app@db/shop --db-password-file /run/secrets/db
  writer --nats nats://10.0.0.5:4222 --db mysql://app:secret@db/shop --writers 4`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(f.check(), checkCount("writers", writers, 1, maxWriters)); err != nil {
				return err
			}
			log := newLogger(cmd, cmd.ErrOrStderr())
			database, err := openTarget(cmd.Context(), options, log)
			if err != nil {
				return unlessStopped(cmd.Context(), err)
			}
			defer database.Close()
			pace, stopPacing, err := replicas.open(cmd.Context())
			if err != nil {
				return unlessStopped(cmd.Context(), err)
			}
			defer stopPacing()
			return f.attend(cmd.Context(), log, nil, writer.NewPool(writers, database, pace))
		},
	}
	addDatabaseFlags(root.Flags(), &options, "the `DATABASE` to write to: mysql://user:password@host:3306/db, or an SQLite file")
	root.Flags().IntVar(&writers, "writers", defaultWriters, "run `N` writers for each job")
	replicas.add(root.Flags())
	root.AddCommand(liveCommand())
	f.add(root)
	return program(root)
}
