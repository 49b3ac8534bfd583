package cli

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/report"
)

// listedText is how much of a record a listing shows. The exports have all that is stored.
const listedText = 200

func rejectsCommand() *cobra.Command {
	var o options.Rejects
	return withOptions(&cobra.Command{
		Use:   "rejects [JOB]",
		Short: "List or export the records that could not become rows",
		Long:  "List or export the records that could not become rows, each with its place and reason.\n" + jobHelp,
		Example: "  streamer rejects prices.csv --db mysql://app@db/shop\n" +
			"  streamer rejects products --csv > rejects.csv",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			name, write := strings.Join(args, ""), listReject(out)
			switch {
			case o.JSON && o.CSV, o.Records && (o.JSON || o.CSV):
				return job.Usagef("give one of --json, --csv and --records")
			case o.JSON:
				write = jsonReject(out)
			case o.CSV:
				write = csvReject(out)
			}
			err := withLedgers(cmd, o.Reading, name, func(ledgers []control.Ledger, filter ledger.Filter) error {
				if o.Records {
					return exportRecords(cmd, ledgers, filter, out)
				}
				return eachReject(cmd, ledgers, filter, write)
			})
			return errors.Join(err, out.Flush())
		},
	}, &o)
}

func eachReject(
	cmd *cobra.Command, ledgers []control.Ledger, filter ledger.Filter, write func(job.Reject) error,
) error {
	none := true
	for _, l := range ledgers {
		err := l.Rejects(cmd.Context(), filter, func(r job.Reject) error {
			none = false
			return write(r)
		})
		if err != nil {
			return err
		}
	}
	if none {
		fmt.Fprintln(cmd.ErrOrStderr(), "no rejects")
	}
	return nil
}

func exportRecords(cmd *cobra.Command, ledgers []control.Ledger, filter ledger.Filter, out io.Writer) error {
	var sources []job.Watermark
	for _, l := range ledgers {
		found, err := l.Rejecting(cmd.Context(), filter)
		if err != nil {
			return err
		}
		sources = append(sources, found...)
	}
	file, err := newRecordsFile(out, sources)
	if err == nil {
		err = eachReject(cmd, ledgers, filter, file.write)
	}
	if err != nil {
		return err
	}
	return file.close(cmd.ErrOrStderr())
}

func listReject(w io.Writer) func(job.Reject) error {
	return func(r job.Reject) error {
		text := phrase.Clip(r.Text, listedText)
		_, err := fmt.Fprintf(w, "%s:%d: %s\n    %s\n",
			report.Printable(r.Source), r.Line, report.Printable(r.Reason), report.Printable(text))
		return err
	}
}

func jsonReject(w io.Writer) func(job.Reject) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return func(r job.Reject) error { return encoder.Encode(report.ShowReject(r)) }
}

func csvReject(w io.Writer) func(job.Reject) error {
	out := csv.NewWriter(w)
	rows := [][]string{{"source", "line", "reason", "text"}}
	return func(r job.Reject) error {
		err := out.WriteAll(append(rows, []string{inert(r.Source), strconv.FormatInt(r.Line, 10),
			inert(r.Reason), inert(string(r.Text))}))
		rows = nil
		return err
	}
}

// inert keeps a spreadsheet from taking a text for a formula.
func inert(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}
