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

// labelledLedger is a ledger, with its database's name for people.
type labelledLedger struct {
	control.Ledger
	label string
}

// withLedgers calls read with the ledgers that may have a job: that of --db, those of the writers on
// --nats or --join, or else the working folder's and that of --discard.
func withLedgers(cmd *cobra.Command, o options.Reading, filter string, read func([]labelledLedger) error) error {
	var all []labelledLedger
	var err error
	// A flag wins over the other's variable.
	remoteTyped := cmd.Flags().Changed("nats") || cmd.Flags().Changed("join")
	switch {
	case remoteTyped && cmd.Flags().Changed("db"):
		return job.Usagef("give --db to read the database itself, or --nats or --join to ask a writer")
	case remoteTyped || o.DB == "" && o.Cluster != (options.Cluster{}):
		var c cluster
		defer c.close()
		all, err = c.ledgers(cmd.Context(), o)
	default:
		for _, url := range localLedgers(o.DB) {
			database, err := dialects.Open(db.Options{URL: url, PasswordFile: o.DBPasswordFile, ReadOnly: true})
			if err != nil {
				return err
			}
			defer database.Close()
			all = append(all, labelledLedger{control.Local(database), database.Label()})
		}
	}
	if len(all) == 0 {
		return cmp.Or(err, fmt.Errorf("there is no %s here; name the job's database with --db", engine.DefaultDatabase))
	}
	if all, err = thoseKnowing(cmd.Context(), all, filter); err != nil {
		return err
	}
	return read(all)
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

// thoseKnowing returns the ledgers that have such a job or feed, or else the first, which then says so.
func thoseKnowing(ctx context.Context, all []labelledLedger, filter string) (knowing []labelledLedger, err error) {
	if len(all) == 1 {
		return all, nil
	}
	for _, l := range all {
		jobs, feeds, err := l.named(ctx, filter)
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

// named returns the jobs and the feeds that a filter names.
func (l labelledLedger) named(ctx context.Context, filter string) ([]ledger.Job, []job.Feed, error) {
	jobs, err := l.Jobs(ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	feeds, err := l.Feeds(ctx)
	return jobs, slices.DeleteFunc(feeds, func(f job.Feed) bool { return filter != "" && f.Name != filter }), err
}
