package cli

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

func runCommand() *cobra.Command {
	var o options.Run
	return withOptions(&cobra.Command{
		Use:   "run SOURCE...",
		Short: "Run a job, or resume it",
		Long: `Run a function over every record of files, folders, globs, URLs, standard input
(-) or a query, and land the rows in a table exactly once. Run the same command
again to resume.

Exit status: 0 all landed, 1 failed, 2 wrong usage, 3 finished with rejects,
130 interrupted.`,
		Example: `  streamer run big.txt
  streamer run big.txt --db mysql://app:secret@127.0.0.1/shop
  streamer run prices.csv.gz --db postgres://app@db/shop --table products --key sku
  streamer run prices.csv --key sku --set 'price=round(cost*1.2, 2)' --where 'stock > 0'
  streamer run urls.txt --table pages --exec 'python3 score.py' --workers 64
  streamer run --from mysql://app@db/shop --query 'SELECT * FROM orders' --table orders_copy`,
		RunE: func(cmd *cobra.Command, sources []string) error {
			o.Sources = sources
			return run(cmd, o)
		},
	}, &o)
}

func run(cmd *cobra.Command, o options.Run) error {
	receipt, commands, err := runJob(cmd, o.Job)
	if o.JSON {
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(receipt); err != nil {
			return err
		}
	}
	// A job that could not start has an error to show, and nothing to count or resume.
	if receipt.Job == "" || receipt.State == job.Failed && receipt.Read+receipt.Rejects == 0 {
		return err
	}
	report.Receipt(cmd.ErrOrStderr(), receipt, commands)
	switch {
	case err != nil:
		return exitError(exitStatus(err))
	case receipt.Rejects > 0:
		return exitError(exitRejects)
	}
	return nil
}

// runJob runs a job under its status line.
func runJob(cmd *cobra.Command, o options.Job) (job.Receipt, job.Commands, error) {
	status := func() job.Status { return job.Status{} }
	line := report.NewLine(cmd.ErrOrStderr())
	log := newLogger(cmd, line)
	receipt, err := engine.Engine{
		Resume: func(receipt job.Receipt) string { return again(o, receipt) },
		Log:    log,
		Show:   func(p job.Preview) { engine.Warn(log, report.Preview(cmd.OutOrStdout(), p)) },
		Watch: func(started func() job.Status) func() {
			status = started
			return line.Watch(status)
		},
	}.Run(cmd.Context(), o)
	return receipt, status().Commands, err
}

// again returns the command that resumes this run once it is interrupted.
func again(o options.Job, receipt job.Receipt) string {
	args := append([]string{"streamer"}, os.Args[1:]...)
	if o.Restart && receipt.Read > 0 { // before that, the ledger may still show the earlier run
		args = slices.DeleteFunc(args, func(arg string) bool {
			return arg == "--restart" || strings.HasPrefix(arg, "--restart=")
		})
		if os.Getenv("TOWLINE_RESTART") != "" {
			args = slices.Insert(args, slices.Index(args, "run")+1, "--restart=false")
		}
	}
	return engine.CommandLine(args...)
}
