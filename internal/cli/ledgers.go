package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/control"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/options"
)

// withLedgers calls read with the ledgers that may have a job, and the filter for its name. They are that of
// --db, those of the writers on --nats or --join, or else the working folder's and that of --discard.
func withLedgers(
	cmd *cobra.Command, o options.Reading, name string, read func([]control.Ledger, ledger.Filter) error,
) error {
	var all []control.Ledger
	var err error
	// A flag wins over the other's variable.
	remoteTyped := cmd.Flags().Changed("nats") || cmd.Flags().Changed("join")
	switch {
	case remoteTyped && cmd.Flags().Changed("db"):
		return job.Usagef("give --db to read the database itself, or --nats or --join to ask a writer")
	case remoteTyped || o.DB == "" && o.Cluster != (options.Cluster{}):
		all, err = remoteLedgers(cmd.Context(), o)
	default:
		for _, url := range localLedgers(o.DB) {
			database, err := dialects.Open(db.Options{URL: url, PasswordFile: o.DBPasswordFile, ReadOnly: true})
			if err != nil {
				return err
			}
			defer database.Close()
			all = append(all, control.Local(database))
		}
	}
	if len(all) == 0 {
		return cmp.Or(err, fmt.Errorf("there is no %s here; name the job's database with --db", engine.DefaultDatabase))
	}
	filter := ledger.Filter{Name: name}
	filter.Path, _ = job.RealPath(name) // the file may be gone since
	knowing, err := thoseKnowing(cmd.Context(), all, filter)
	if err != nil {
		return err
	}
	return read(knowing, filter)
}

func localLedgers(url string) []string {
	if url != "" {
		return []string{url}
	}
	discards, _ := engine.StatePath(engine.DiscardLedger) // without a state folder there is no such file
	return slices.DeleteFunc([]string{engine.DefaultDatabase, discards}, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// thoseKnowing returns the ledgers in which a filter names a job or feed. If it names none, it returns the first,
// which then says so.
func thoseKnowing(ctx context.Context, all []control.Ledger, filter ledger.Filter) ([]control.Ledger, error) {
	if len(all) == 1 {
		return all, nil
	}
	var knowing []control.Ledger
	for _, l := range all {
		jobs, feeds, err := l.Status(ctx, filter)
		if err != nil {
			return nil, err
		}
		if len(jobs)+len(feeds) > 0 {
			knowing = append(knowing, l)
		}
	}
	if knowing == nil {
		return all[:1], nil
	}
	return knowing, nil
}
