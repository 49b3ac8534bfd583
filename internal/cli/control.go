package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

const (
	clusterHelp = "Without --join or --nats, it finds the jobs that you run on this machine with no\n--join-file."
	// pollEvery is how often a job is asked whether it has come to rest. After explainAfter, the
	// command says why it has not.
	pollEvery    = 100 * time.Millisecond
	explainAfter = 2 * time.Second
)

func jobsCommand() *cobra.Command {
	var o options.Jobs
	return withOptions(&cobra.Command{
		Use:     "jobs",
		Short:   "List the jobs that are running now",
		Long:    "List the jobs that are running now, each with its progress and what limits it.\n" + clusterHelp,
		Example: "  streamer jobs\n  streamer jobs --nats tls://nats.example.com --nats-creds towline.creds",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			jobs, err := runningJobs(cmd.Context(), o.Cluster)
			switch {
			case err != nil:
				return err
			case o.JSON:
				listed := map[string][]control.Job{"jobs": append([]control.Job{}, jobs...)}
				return json.NewEncoder(cmd.OutOrStdout()).Encode(listed)
			}
			return printRunning(cmd.OutOrStdout(), jobs)
		},
	}, &o)
}

func printRunning(w io.Writer, jobs []control.Job) error {
	if len(jobs) == 0 {
		_, err := fmt.Fprintln(w, "no job is running; `streamer status` shows past ones")
		return err
	}
	var t table
	t.add(nil, "JOB", "NAME", "SOURCE", "TARGET", "PROGRESS", "READ", "REJECTED", "PROCESS", "NOW")
	for _, j := range jobs {
		notes := []string{j.Detail}
		if c := j.Counts; c.Resumed > 0 {
			notes = append(notes, "resumed; this run has read "+humanize.Comma(c.Read-c.Resumed))
		}
		t.add(notes, j.ID, cmp.Or(j.Name, "-"), j.Source, cmp.Or(j.Target, "-"), progress(j),
			humanize.Comma(j.Counts.Read), humanize.Comma(j.Counts.Rejected), j.Process, report.Cause(j.Bottleneck))
	}
	return t.print(w, terminalWidth(), "PROCESS", "REJECTED", "READ", "TARGET")
}

func progress(j control.Job) string {
	if j.Fraction < 0 {
		return cmp.Or(string(j.Phase), "-")
	}
	return strings.TrimSpace(fmt.Sprintf("%s %d%%", j.Phase, int(100*j.Fraction)))
}

func controlCommand() *cobra.Command {
	var o options.Cluster
	return withOptions(&cobra.Command{
		Use:   "control JOB pause|resume|stop|rate N",
		Short: "Pause, resume, stop or slow a running job",
		Long: `Pause, resume, stop or slow a running job. pause returns once the job holds no
lock or transaction. stop is like Ctrl-C, and returns once the job has ended.
rate sets --rate for the rest of the run, and rate 0 lifts it.
JOB is the start of a job's id, its --name, its table or its source.
` + clusterHelp,
		Example: "  streamer control prices.csv pause\n  streamer control products rate 500 --join job.join",
		RunE: func(cmd *cobra.Command, args []string) error {
			order, err := control.ParseOrder(args[min(1, len(args)):])
			if err != nil {
				return err
			}
			jobs, err := runningJobs(cmd.Context(), o)
			if err != nil {
				return err
			}
			chosen, err := choose(jobs, args[0])
			if err != nil {
				return err
			}
			outcome, err := steer(cmd.Context(), chosen, order, cmd.ErrOrStderr())
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), report.Printable(outcome+"  "+describe(chosen)))
			}
			return err
		},
	}, &o)
}

func describe(j control.Job) string {
	return fmt.Sprintf("%s → %s on %s", j.Source, cmp.Or(j.Target, "no table"), j.Process)
}

// choose returns the one job that a name stands for. It never guesses between two.
func choose(jobs []control.Job, name string) (control.Job, error) {
	named := control.Named(jobs, name)
	switch len(named) {
	case 0:
		return control.Job{}, fmt.Errorf("no running job goes by %q; `streamer jobs` lists them", name)
	case 1:
		return named[0], nil
	}
	var lines []string
	for _, j := range named {
		lines = append(lines, "  "+j.Run+"  "+describe(j))
	}
	return control.Job{}, job.Usagef("%d jobs go by %q; name one by the id of its run:\n%s",
		len(named), name, strings.Join(lines, "\n"))
}

// steer gives an order, waits until it has taken effect, and says how the job stands then.
func steer(ctx context.Context, j control.Job, order control.Order, waiting io.Writer) (string, error) {
	j, err := j.Give(ctx, order)
	if err != nil {
		return "", err
	}
	stopping, explained := order.Action == control.Stop, false
	unsettled := func() bool { return stopping || order.Action == control.Pause && j.Bottleneck == job.Pausing }
	for began := time.Now(); err == nil && j.State == job.Running && unsettled(); {
		if !explained && time.Since(began) > explainAfter {
			explained = true
			fmt.Fprintln(waiting, report.Printable("waiting: "+cmp.Or(j.Detail, "the job lands what it has begun")))
		}
		if err = job.Sleep(ctx, pollEvery); err == nil {
			j, err = j.Refresh(ctx)
		}
	}
	switch {
	case stopping && (j.State == job.Interrupted || errors.Is(err, control.ErrGone)):
		return "stopped", nil
	case err != nil:
		return "", err
	case j.State != job.Running:
		return "", fmt.Errorf("job %s has ended meanwhile, as %s", j.ID, j.State)
	case j.Bottleneck == job.Paused || j.Bottleneck == job.Pausing:
		return report.Cause(j.Bottleneck) + atMost(j), nil
	case order.Action == control.Pause:
		return "", fmt.Errorf("job %s was resumed or stopped before it had paused", j.ID)
	}
	return "running" + atMost(j), nil
}

func atMost(j control.Job) string {
	if j.RateLimit == 0 {
		return ""
	}
	return ", at most " + humanize.Commaf(j.RateLimit) + " records a second"
}
