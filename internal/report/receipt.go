package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/job"
)

// Receipt writes how a run ended, with its error if it has one. again says how to resume it, and
// is shown only after an interruption: a failure's next step is in its error. list is the command
// that lists its rejects. Neither may hold a secret.
func Receipt(w io.Writer, r job.Receipt, again, list string) {
	const indent = "      "
	var b strings.Builder
	took := "after"
	if r.State == job.Done {
		took = "in"
	}
	route := r.Source
	if r.Target != "" {
		route += " → " + r.Target
	}
	fmt.Fprintf(&b, "%s  %s %s %s\n", Outcome(r.State, r.Counts), Printable(route), took, span(r.Seconds))

	lines := append([]string{countsLine(r.Counts)}, r.Notes...)
	if r.Error != "" {
		lines = append(lines, "error: "+r.Error)
	}
	if r.Rejects > 0 && !r.DryRun {
		what := "reject"
		if r.Rejects > 1 {
			what = plural(r.Rejects, what)
		}
		lines = append(lines, fmt.Sprintf("to list the %s: %s", what, list))
	}
	switch {
	case r.DryRun:
	case r.State == job.Interrupted:
		lines = append(lines, again)
	case r.State == job.Limited:
		lines = append(lines, "to go on, run the same command without --limit or --retry-rejects")
	case r.State == job.Failed:
		lines = append(lines, "deal with the error, and then run the job again")
	}
	for line := range strings.SplitSeq(strings.Join(lines, "\n"), "\n") {
		b.WriteString(strings.TrimRight(indent+Printable(line), " ") + "\n")
	}
	_, _ = io.WriteString(w, b.String()) // there is nowhere left to report a failure
}

// Outcome names how a run stands. One that skipped deletes has left the table unlike its source.
func Outcome(state job.State, counts job.Counts) string {
	if state == job.Done && counts.SkippedDeletes > 0 {
		return "done, deletes skipped"
	}
	return string(state)
}

func countsLine(c job.Counts) string {
	var counts []string
	add := func(name string, n int64, always bool) {
		if always || n != 0 {
			counts = append(counts, name+" "+humanize.Comma(n))
		}
	}
	add("read", c.Read, true)
	add("resumed", c.Resumed, false)
	add("retried", c.Retried, false)
	add("filtered", c.Filtered, false)
	add("written", c.Written, true)
	add("unchanged", c.Unchanged, false)
	add("unmatched", c.Unmatched, false)
	add("deleted", c.Deleted, false)
	add("rejected", c.Rejected, true)
	line := strings.Join(counts, "   ")

	counts = nil
	if c.Changed+c.Unchanged+c.Deleted > 0 && c.Written > 0 { // else all rows are new, as in a first load
		add("new", c.New, true)
		add("changed", c.Changed, true)
	}
	add("repeated keys", c.Repeated, false)
	add("skipped deletes", c.SkippedDeletes, false)
	return strings.TrimSpace(line + "\n" + strings.Join(counts, "   "))
}
