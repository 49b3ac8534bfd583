package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
)

func feedCommand() *cobra.Command {
	var o options.FeedRun
	type action func(ctx context.Context, l *leases.Store, feed string) error
	// control makes a command that changes one feed in the ledger, where every instance sees it.
	control := func(name, short, long, done string, change action) *cobra.Command {
		return &cobra.Command{
			Use: name + " NAME", Short: short, Long: short + ".\n" + long, Args: cobra.ExactArgs(1),
			Example: "  streamer feed " + name + " acme --db mysql://app@db/shop",
			RunE: func(cmd *cobra.Command, args []string) error {
				database, err := openFeed(cmd.Context(), o.Feed, args[0])
				if err != nil {
					return err
				}
				defer database.Close()
				if err = change(cmd.Context(), leases.New(database), args[0]); err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), report.Printable(args[0]), done)
				}
				return err
			},
		}
	}
	pause := func(paused bool) action {
		return func(ctx context.Context, l *leases.Store, name string) error { return l.Pause(ctx, name, paused) }
	}
	run := func(ctx context.Context, l *leases.Store, name string) error {
		return l.RequestRun(ctx, name, leases.Request{MaxDelete: o.MaxDelete, AcceptChanges: o.AcceptChanges})
	}
	cmd := &cobra.Command{
		Use: "feed", Short: "Run, pause or resume a feed of streamer serve",
		RunE: func(*cobra.Command, []string) error { return job.Usagef("feed takes run, pause or resume") },
	}
	cmd.AddCommand(
		withOptions(control("run", "Have streamer serve run a feed now",
			"It runs once, whatever its schedule, window, after or pause. This command does\nnot wait for it.",
			"runs as soon as an instance of streamer serve has room; streamer status shows how it goes", run), &o),
		withOptions(control("pause", "Keep a feed from starting", "A run under way goes on to its end.",
			"is paused", pause(true)), &o.Feed),
		withOptions(control("resume", "Let a paused feed start again", "If its time came meanwhile, it runs at once.",
			"is resumed", pause(false)), &o.Feed),
	)
	return cmd
}

// openFeed opens the database for writing, if it has the feed. A wrong --db is left as it was.
func openFeed(ctx context.Context, o options.Feed, name string) (*db.DB, error) {
	access := db.Options{URL: cmp.Or(o.DB, engine.DefaultDatabase), PasswordFile: o.DBPasswordFile, ReadOnly: true}
	reading, err := dialects.Open(access)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	all, err := leases.New(reading).Feeds(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, func(f job.Feed) bool { return f.Name == name }) {
		return nil, fmt.Errorf("%s has no feed named %q; `streamer status` lists those that streamer serve has read",
			reading.Label(), name)
	}
	access.ReadOnly = false
	return dialects.Open(access)
}
