package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/streamer"
)

// announceAfter is how long a job runs before it is worth saying how to attach a worker.
const announceAfter = time.Second

type runFlags struct {
	jobFlags
	network networkFlags
	page    pageFlags
	json    bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run SOURCE...",
		Short: "Run a job, or resume it",
		Long: `Run a function over every record of files, folders, globs, URLs, standard input
(-) or a query, and land the rows in a table exactly once. Run the same command
again to resume.

Exit status: 0 all landed, 1 failed, 2 wrong usage, 3 finished with rejects,
130 interrupted.`,
		Example: `  streamer run big.txt
  streamer run big.txt --db mysql://app:secret@127.0.0.1/shop
  streamer run prices.csv.gz --db mysql://app@db/shop --table products --key sku
  streamer run prices.csv --key sku --set 'price=round(cost*1.2, 2)' --where 'stock > 0'
  streamer run urls.txt --table pages --exec 'python3 score.py' --workers 64
  streamer run --from mysql://app@db/shop --query 'SELECT * FROM orders' --table orders_copy`,
		RunE: f.run,
	}
	var g groups
	f.add(&g)
	f.network.add(g.group("Cluster"))
	output := g.group("Output")
	f.page.add(output, "the live page, /metrics and /healthz")
	output.BoolVar(&f.json, "json", false, "end standard output with the receipt as one line of JSON")
	g.attach(cmd)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, sources []string) error {
	started := time.Now()
	receipt, err := f.runJob(cmd, sources)
	receipt.Seconds = time.Since(started).Seconds()
	ran := receipt.State != ""
	if !ran {
		receipt.State, receipt.Error = job.Failed, err.Error()
		if errors.Is(err, context.Canceled) {
			receipt.State, receipt.Error = job.Interrupted, ""
		}
	}
	receipt = secret.MaskAll(receipt)
	if f.json {
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(receipt); err != nil {
			return err
		}
	}
	// A job that could not start has an error to show, and nothing to count or resume.
	if !ran || receipt.State == job.Failed && receipt.Read+receipt.Rejects == 0 {
		return err
	}
	report.Receipt(cmd.ErrOrStderr(), receipt, f.again(receipt, sources), f.listRejects(receipt))
	switch {
	case err != nil:
		return exitError(exitStatus(err))
	case receipt.Rejects > 0:
		return exitError(exitRejects)
	}
	return nil
}

func (f *runFlags) runJob(cmd *cobra.Command, sources []string) (receipt job.Receipt, err error) {
	var t *task
	line := report.NewLine(cmd.ErrOrStderr(), func() job.Status { return t.job.Status() })
	log := newLogger(cmd, line)
	ctx := log.WithContext(cmd.Context()) // for sources, which say when they try again
	if t, err = f.newTask(ctx, sources, f.network.nats.URL != ""); err != nil {
		return receipt, err
	}
	defer t.close()

	n, err := f.network.open(ctx, t.name(), log)
	if err != nil {
		return receipt, err
	}
	defer func() {
		unbegun := receipt.State == job.Failed && receipt.Read == 0 && !n.inherited
		warn(log, n.close(receipt.State == job.Done || unbegun))
	}()
	stopPage, err := f.page.serve(ctx, log, report.Options{
		Board: func() report.Board { return report.Board{Jobs: []job.Status{t.job.Status()}} },
	}, n.conn, t.workers, t.writers)
	if err != nil {
		return receipt, err
	}
	defer stopPage()

	showing, stopShowing := context.WithCancel(context.WithoutCancel(ctx))
	var shown sync.WaitGroup
	defer shown.Wait()
	defer stopShowing()
	shown.Go(func() { line.Run(showing) })
	options := streamer.Options{
		Conn: n.conn, Log: log, Attach: n.attach(t.exec), Last: n.passing && n.server != nil,
		Show: func(p job.Preview) { warn(log, report.Preview(cmd.OutOrStdout(), secret.MaskAll(p))) },
	}
	if options.Attach != "" {
		after := announceAfter
		if t.workers == nil || !n.passing {
			after = 0
		}
		defer time.AfterFunc(after, func() { log.Info().Msg("to attach a worker: " + options.Attach) }).Stop()
	}
	return t.run(ctx, options)
}

// name tells a task's join file from that of the same job run into another database. A dry run
// has none, and so leaves alone any real run beside it.
func (t *task) name() string {
	if t.flags.spec.DryRun {
		return ""
	}
	if t.db == nil {
		return t.job.ID
	}
	return fmt.Sprintf("%s-%04x", t.job.ID, uint16(xxhash.Sum64String(t.db.Label())))
}

// again says how to resume this run once it is interrupted.
func (f *runFlags) again(receipt job.Receipt, sources []string) string {
	args := append([]string{"streamer"}, os.Args[1:]...)
	if f.spec.Restart && receipt.Read > 0 { // before that, the ledger may still show the earlier run
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--restart" || strings.HasPrefix(arg, "--restart=") })
		if os.Getenv(variable("restart")) != "" {
			args = slices.Insert(args, slices.Index(args, "run")+1, "--restart=false")
		}
	}
	command, step := commandLine(args...), "to resume"
	if slices.Contains(sources, "-") {
		step += ", given the same input"
	}
	if strings.Contains(command, secret.Stars) {
		step += ", with each " + secret.Stars + " filled in"
	}
	return step + ": " + command
}

// listRejects returns the command that lists a run's rejects. It names the ledger, unless the
// default or a variable does.
func (f *runFlags) listRejects(receipt job.Receipt) string {
	args := []string{"streamer", "rejects", receipt.Job}
	for _, flag := range [][2]string{{"db", f.db.URL}, {"db-password-file", f.db.PasswordFile}} {
		if name, value := flag[0], flag[1]; value != "" && value != defaultDatabase && value != os.Getenv(variable(name)) {
			args = append(args, "--"+name, value)
		}
	}
	return commandLine(args...)
}

func warn(log zerolog.Logger, err error) {
	if err != nil {
		log.Warn().Msg(err.Error())
	}
}
