package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

const jobHelp = "JOB is the start of a job's id, its --name, its table, one of its sources or their folder.\n" +
	"With --join or --nats in place of --db, a writer reads its ledger for you."

// quietAfter is how long a running job may go without a commit before its line says what that can mean. The ledger
// cannot tell a killed run from a paused or slow one.
const quietAfter = time.Minute

func statusCommand() *cobra.Command {
	var o options.Status
	return withOptions(&cobra.Command{
		Use:   "status [JOB]",
		Short: "Show the jobs and feeds in a database's ledger",
		Long: "Show the jobs and feeds in a database's ledger, latest first.\n" + jobHelp + "\n\n" +
			"Exit status: 0 no trouble, 1 a job or feed failed or a feed is overdue, 3 one has\nrejects.",
		Example: "  streamer status\n  streamer status prices.csv --db mysql://app@db/shop --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var jobs []ledger.Job
			var feeds []job.Feed
			named := strings.Join(args, "")
			err := withLedgers(cmd, o.Reading, named, func(ledgers []control.Ledger, filter ledger.Filter) error {
				for _, l := range ledgers {
					itsJobs, itsFeeds, err := l.Status(cmd.Context(), filter)
					if err != nil {
						return err
					}
					jobs, feeds = append(jobs, itsJobs...), append(feeds, itsFeeds...)
				}
				if len(jobs)+len(feeds) == 0 && named != "" {
					return fmt.Errorf("%s has no job that goes by %q; `streamer status` lists them all",
						ledgers[0].Label, named)
				}
				return nil
			})
			if err != nil {
				return err
			}
			slices.SortStableFunc(jobs, func(a, b ledger.Job) int { return b.Updated.Compare(a.Updated) })
			if o.JSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
					Jobs  []ledger.Job `json:"jobs"`
					Feeds []job.Feed   `json:"feeds"`
				}{append([]ledger.Job{}, jobs...), append([]job.Feed{}, feeds...)})
			} else {
				err = errors.Join(printJobs(cmd.OutOrStdout(), jobs), printFeeds(cmd.OutOrStdout(), feeds))
			}
			return cmp.Or(err, worstTrouble(jobs, feeds))
		},
	}, &o)
}

// worstTrouble returns the exit status for jobs, latest first, and feeds. A job no longer counts once a later
// one of its name has gone into its table, a feed stands for its jobs, and a paused feed is no trouble.
func worstTrouble(jobs []ledger.Job, feeds []job.Feed) error {
	var failed, rejects bool
	isFeed, seen := map[string]bool{}, map[[2]string]bool{}
	for _, f := range feeds {
		isFeed[f.Name] = true
		if f.Paused {
			continue
		}
		failed = failed || f.Failures > 0 || f.Overdue
		good, _ := f.LastGood()
		rejects = rejects || good.Trouble() != ""
	}
	for _, j := range jobs {
		if key := [2]string{j.Name, j.Target}; !isFeed[j.Name] && !seen[key] {
			seen[key] = true
			failed, rejects = failed || j.State == job.Failed, rejects || j.Rejects > 0
		}
	}
	switch {
	case failed:
		return exitError(exitFailed)
	case rejects:
		return exitError(exitRejects)
	}
	return nil
}

func printJobs(w io.Writer, jobs []ledger.Job) error {
	if len(jobs) == 0 {
		_, err := fmt.Fprintln(w, "no jobs yet")
		return err
	}
	var t table
	t.add(nil, "JOB", "NAME", "STATE", "SOURCE", "TARGET", "MODE", "READ", "WRITTEN", "REJECTED", "UPDATED")
	for _, j := range jobs {
		t.add(jobNotes(j), j.ID, cmp.Or(j.Name, "-"), report.Outcome(j.State, j.Counts),
			j.Source, j.Target, string(j.Mode),
			humanize.Comma(j.Counts.Read), humanize.Comma(j.Counts.Written), humanize.Comma(j.Rejects),
			humanize.Time(j.Updated))
	}
	err := t.print(w, terminalWidth(), "MODE", "NAME", "WRITTEN", "SOURCE", "UPDATED", "READ")
	if err == nil && len(jobs) >= ledger.MaxJobs {
		_, err = fmt.Fprintf(w, "only the latest %s jobs are listed; to see an older one: streamer status JOB\n",
			humanize.Comma(ledger.MaxJobs))
	}
	return err
}

// jobNotes returns the lines that go below a job's row.
func jobNotes(j ledger.Job) []string {
	notes := []string{j.Error}
	if j.State == job.Running && time.Since(j.Updated) > quietAfter {
		notes = append(notes, "last heard of "+humanize.Time(j.Updated)+": it is paused or waiting, or was killed",
			"`streamer jobs` lists it if it still runs; if not, run its command again to resume it")
	}
	if c := j.Counts; c.Resumed > 0 || j.Rejects != c.Rejected {
		notes = append(notes, fmt.Sprintf("its last run read %s and rejected %s",
			humanize.Comma(c.Read-c.Resumed), humanize.Comma(c.Rejected)))
	}
	return append(notes, j.Notes...)
}

func printFeeds(w io.Writer, feeds []job.Feed) error {
	if len(feeds) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	var t table
	t.add(nil, "FEED", "LAST RUN", "STATE", "READ", "WRITTEN", "DELETED", "REJECTED", "NEXT RUN")
	for _, f := range feeds {
		last, started := job.FeedRun{State: "-"}, "never"
		if len(f.History) > 0 {
			last, started = f.History[0], humanize.Time(f.History[0].Started)
		}
		var next string
		switch {
		case f.Holder != "":
			next = "running on " + f.Holder
		case f.Requested:
			next = "requested"
		case f.Paused:
			next = "paused"
		case f.Overdue:
			next = "overdue"
		case f.Next.IsZero():
			next = f.Schedule
		default:
			next = f.Next.Local().Format("2006-01-02 15:04 MST")
		}
		remarks := append(strings.Split(last.Error, "\n"), last.Notes...)
		t.add(remarks, f.Name, started, report.Outcome(last.State, last.Counts),
			humanize.Comma(last.Counts.Read), humanize.Comma(last.Counts.Written),
			humanize.Comma(last.Counts.Deleted), humanize.Comma(last.Counts.Rejected), next)
	}
	return t.print(w, terminalWidth(), "DELETED", "WRITTEN", "READ", "LAST RUN")
}
