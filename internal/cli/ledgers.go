package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/options"
)

// eachLedger opens --db for reading. Without it, a job's ledger may be in the working folder or
// with those of --discard, so it reads each that has such a job, or else the first.
func eachLedger(ctx context.Context, o options.Ledger, filter string, read func(*db.DB) error) error {
	urls := []string{o.DB}
	if o.DB == "" {
		discards, _ := engine.StatePath(engine.DiscardLedger) // without a state folder there is no such file
		urls = slices.DeleteFunc([]string{engine.DefaultDatabase, discards}, func(path string) bool {
			_, err := os.Stat(path)
			return err != nil
		})
	}
	if len(urls) == 0 {
		return fmt.Errorf("there is no %s here; name the job's database with --db", engine.DefaultDatabase)
	}
	var all, knowing []*db.DB
	for _, url := range urls {
		database, err := dialects.Open(db.Options{URL: url, PasswordFile: o.DBPasswordFile, ReadOnly: true})
		if err != nil {
			return err
		}
		defer database.Close()
		if all = append(all, database); len(urls) == 1 {
			break
		}
		jobs, err := ledger.New(database).Jobs(ctx, filter)
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			knowing = append(knowing, database)
		}
	}
	if knowing == nil {
		knowing = all[:1]
	}
	for _, database := range knowing {
		if err := read(database); err != nil {
			return err
		}
	}
	return nil
}
