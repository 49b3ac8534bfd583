package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/job"
)

// previewWidth is the most characters of a value that a dry run shows.
const previewWidth = 24

// Preview writes what a dry run found. Columns run down the page, so that a wide table fits.
func Preview(w io.Writer, p job.Preview) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(t, "source\t%s\n", Printable(p.Source))
	if p.Summary != "" {
		fmt.Fprintf(t, "format\t%s\n", Printable(p.Summary))
	}
	mode := string(p.Mode)
	if len(p.Key) > 0 {
		mode += ", key " + Printable(strings.Join(p.Key, ", "))
	}
	fmt.Fprintf(t, "mode\t%s\nwould\t%s\n\n", mode, p.Action)

	if len(p.Columns) > 0 {
		fmt.Fprintln(t, "COLUMN\tFIELD\tFIRST VALUES")
	}
	for _, c := range p.Columns {
		fmt.Fprintf(t, "%s\t%s", Printable(cmp.Or(c.Name, "-")), Printable(cmp.Or(c.Field, "-")))
		for _, value := range c.Values {
			if runes := []rune(value); len(runes) > previewWidth {
				value = string(runes[:previewWidth-1]) + "…"
			}
			fmt.Fprintf(t, "\t%s", Printable(value))
		}
		fmt.Fprintln(t)
	}
	writeExamples(t, p)
	if p.DDL != "" {
		fmt.Fprintln(t)
		for line := range strings.SplitSeq(p.DDL+";", "\n") {
			fmt.Fprintln(t, Printable(line))
		}
	}
	return t.Flush()
}

// writeExamples writes how many rows have each fate, with the first few.
func writeExamples(w io.Writer, p job.Preview) {
	c := p.Counts
	if len(p.Examples) > 0 {
		fmt.Fprintln(w)
	}
	for _, group := range []struct {
		fate job.Fate
		rows int64
	}{
		{job.New, c.New}, {job.Changed, c.Changed}, {job.Unchanged, c.Unchanged},
		{job.Unmatched, c.Unmatched}, {job.Deleted, c.Deleted}, {job.Rejected, c.Rejected},
	} {
		if group.rows > 0 {
			fmt.Fprintf(w, "%s %s\n", group.fate, humanize.Comma(group.rows))
		}
		for _, e := range p.Examples {
			if e.Fate == group.fate {
				fmt.Fprintf(w, "  %s\n", Printable(strings.Trim(e.Place+": "+e.Text, ": ")))
			}
		}
	}
}
