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
	fmt.Fprintf(&b, "%s  %s %s %s\n", r.State, Printable(route), took, span(r.Seconds))

	var counts []string
	for _, c := range []struct {
		name   string
		n      int64
		always bool
	}{
		{"read", r.Read, true}, {"resumed", r.Resumed, false}, {"filtered", r.Filtered, false},
		{"written", r.Written, true}, {"unchanged", r.Unchanged, false}, {"unmatched", r.Unmatched, false},
		{"deleted", r.Deleted, false}, {"rejected", r.Rejected, true},
	} {
		if c.always || c.n != 0 {
			counts = append(counts, c.name+" "+humanize.Comma(c.n))
		}
	}
	lines := append([]string{strings.Join(counts, "   ")}, r.Notes...)
	if r.Error != "" {
		lines = append(lines, "error: "+r.Error)
	}
	if r.Rejects > 0 {
		what := "reject"
		if r.Rejects > 1 {
			what = plural(r.Rejects, what)
		}
		lines = append(lines, fmt.Sprintf("to list the %s: %s", what, list))
	}
	switch r.State {
	case job.Interrupted:
		lines = append(lines, again)
	case job.Failed:
		lines = append(lines, "deal with the error, and then run the job again")
	}
	for line := range strings.SplitSeq(strings.Join(lines, "\n"), "\n") {
		b.WriteString(strings.TrimRight(indent+Printable(line), " ") + "\n")
	}
	_, _ = io.WriteString(w, b.String()) // there is nowhere left to report a failure
}
