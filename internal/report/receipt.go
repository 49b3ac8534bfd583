package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/job"
)

// Receipt writes how a run ended, with its error if it has one, and what to do next.
func Receipt(w io.Writer, r job.Receipt, commands job.Commands) {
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
	fmt.Fprintf(&b, "%s  %s %s %s\n", ending(r), Printable(route), took, span(r.Seconds))

	var lines []string
	for _, group := range []figures{recordFigures(r.Counts), changeFigures(r.Counts), callFigures(r.Calls, 0)} {
		if r.DryRun {
			group.foresee()
		}
		if len(group) > 0 {
			lines = append(lines, group.String())
		}
	}
	lines = append(lines, r.Notes...)
	if r.Error != "" {
		lines = append(lines, "error: "+r.Error)
	}
	for _, s := range nextSteps(r, commands) {
		lines = append(lines, s.String())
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

func ending(r job.Receipt) string {
	switch {
	case r.TakenOver:
		return "taken over"
	case r.DryRun:
		return "dry run " + Outcome(r.State, r.Counts)
	}
	return Outcome(r.State, r.Counts)
}

// figure is one count, as the receipt and the page name it.
type figure struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
	Tone  tone   `json:"tone,omitempty"`
}

type figures []figure

func (f *figures) add(name string, count int64) { *f = append(*f, figure{Name: name, Count: count}) }

func (f *figures) addIfAny(name string, count int64) {
	if count != 0 {
		f.add(name, count)
	}
}

// warnIfAny marks the last figure if it counts something.
func (f figures) warnIfAny(count int64) {
	if count != 0 {
		f[len(f)-1].Tone = warn
	}
}

// foreseen names, for a dry run, the figures that would read as if something had been done.
var foreseen = map[string]string{
	"written": "would write", "deleted": "would delete", "rejected": "would reject",
	"created values": "values to create", "skipped deletes": "deletes to skip",
}

// foresee renames the figures of a dry run.
func (f figures) foresee() {
	for i := range f {
		f[i].Name = cmp.Or(foreseen[f[i].Name], f[i].Name)
	}
}

func (f figures) String() string {
	var texts []string
	for _, one := range f {
		texts = append(texts, one.Name+" "+humanize.Comma(one.Count))
	}
	return strings.Join(texts, "   ")
}

// recordFigures accounts for every record that was read.
func recordFigures(c job.Counts) (f figures) {
	f.add("read", c.Read)
	f.addIfAny("resumed", c.Resumed)
	f.addIfAny("retried", c.Retried)
	f.addIfAny("filtered", c.Filtered)
	f.add("written", c.Written)
	f.addIfAny("unchanged", c.Unchanged)
	f.addIfAny("unmatched", c.Unmatched)
	f.addIfAny("deleted", c.Deleted)
	f.add("rejected", c.Rejected)
	f.warnIfAny(c.Rejected)
	return f
}

// changeFigures says more about what a keyed job did to its table.
func changeFigures(c job.Counts) (f figures) {
	if c.Changed+c.Unchanged+c.Deleted > 0 && c.Written > 0 { // else all rows are new, as in a first load
		f.add("new", c.New)
		f.add("changed", c.Changed)
	}
	f.addIfAny("repeated keys", c.Repeated)
	f.addIfAny("created values", c.Created)
	f.addIfAny("skipped deletes", c.SkippedDeletes)
	f.warnIfAny(c.SkippedDeletes)
	return f
}

// callFigures says how the records got their answers from a program.
func callFigures(c job.CallCounts, inFlight int) (f figures) {
	if c != (job.CallCounts{}) {
		f.add("calls made", c.Made)
		f.add("calls reused", c.Reused)
		f.add("calls retried", c.Retried)
	}
	f.addIfAny("in flight", int64(inFlight))
	return f
}
