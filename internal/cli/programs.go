package cli

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

// Streamer returns the streamer program.
func Streamer() *cobra.Command {
	root := &cobra.Command{
		Use: "streamer",
		Long: `Towline runs a function over every record of a file or query, and lands the
results in MySQL, MariaDB, PostgreSQL or SQLite: exactly once, in flat memory.
The streamer runs a job, with workers and writers inside it or attached to it.`,
		Example: `  streamer run big.txt
  streamer run prices.csv --db mysql://app:secret@127.0.0.1/shop --table products --key sku
  streamer status`,
	}
	root.AddCommand(runCommand(), jobsCommand(), controlCommand(), statusCommand(), rejectsCommand(),
		serveCommand(), feedCommand())
	return program(root)
}

func checkCluster(o options.Cluster) error {
	if (o.NATS == "") == (o.Join == "") {
		return job.Usagef("give either --join FILE or --nats URL")
	}
	if strings.Contains(o.Join, "://") { // waiting for it would log its secret
		return job.Usagef("--join takes a file; give a URL to --nats")
	}
	return nil
}

// attend serves every job that it hears of, with one of the two pools, until ctx ends.
func attend(
	ctx context.Context, o options.Member, log zerolog.Logger, workers *worker.Pool, writers *writer.Pool,
) error {
	conn, err := bus.Connect(ctx, engine.Access(o.Broker, o.Join), log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer engine.HangUp(conn)
	stopPage, err := engine.ServePage(ctx, o.Page, log, nil, conn, workers, writers)
	if err != nil {
		return err
	}
	defer stopPage()

	var role protocol.Role = workers
	if writers != nil {
		role = writers
		stopLedger, err := control.ServeLedger(conn, writers.Database(), "")
		if err != nil {
			return err
		}
		defer stopLedger()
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

// Worker returns the worker program, which also serves the given Go functions.
func Worker(functions ...job.Code) *cobra.Command {
	var o options.Worker
	root := &cobra.Command{
		Use: "worker (--join FILE | --nats URL)",
		Long: `A worker asks streamers for items, runs their function, and publishes the rows
to writers. It serves every job that it hears of, several at once. On SIGTERM
it finishes what it has and leaves.`,
		Example: `  worker --join job.join
  worker --nats nats://10.0.0.5:4222 --workers 32 --exec 'python3 score.py'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			codes, err := o.Codes()
			if err := errors.Join(err, checkCluster(o.Cluster), engine.CheckCounts(1, o.Workers, nil)); err != nil {
				return err
			}
			pool := worker.NewPool(*cmp.Or(o.Workers, new(runtime.GOMAXPROCS(0))), append(codes, functions...))
			return attend(cmd.Context(), o.Member, newLogger(cmd, cmd.ErrOrStderr()), pool, nil)
		},
	}
	return program(withOptions(root, &o))
}

// Writer returns the writer program.
func Writer() *cobra.Command {
	o := options.Writer{Writers: engine.DefaultWriters}
	root := &cobra.Command{
		Use: "writer (--join FILE | --nats URL) --db URL",
		Long: `A writer asks streamers for batches and writes them to its database, each in
one transaction with its watermarks. It serves every job in that database,
several at once.`,
		Example: `  writer --join job.join --db mysql://app@db/shop --db-password-file /run/secrets/db
  writer --nats nats://10.0.0.5:4222 --db mysql://app:secret@db/shop --writers 4`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(checkCluster(o.Cluster), engine.CheckCounts(1, nil, &o.Writers)); err != nil {
				return err
			}
			log := newLogger(cmd, cmd.ErrOrStderr())
			database, err := engine.OpenTarget(cmd.Context(), o.DB, o.DBPasswordFile, log)
			if err != nil {
				return unlessStopped(cmd.Context(), err)
			}
			defer database.Close()
			pace, stopPacing, err := engine.OpenReplicas(cmd.Context(), o.Replicas)
			if err != nil {
				return unlessStopped(cmd.Context(), err)
			}
			defer stopPacing()
			return attend(cmd.Context(), o.Member, log, nil, writer.NewPool(o.Writers, database, pace))
		},
	}
	root.AddCommand(liveCommand())
	return program(withOptions(root, &o))
}
