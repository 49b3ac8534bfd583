package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/ledger"
)

// eachLedger opens --db for reading. Without it, a job's ledger may be in the working folder or
// with those of --discard, so it reads each that has such a job, or else the first.
func eachLedger(ctx context.Context, options database.Options, filter string, read func(*database.DB) error) error {
	urls := []string{options.URL}
	if options.URL == "" {
		discards, _ := statePath(discardLedger) // without a state folder there is no such file
		urls = slices.DeleteFunc([]string{defaultDatabase, discards}, func(path string) bool {
			_, err := os.Stat(path)
			return err != nil
		})
	}
	if len(urls) == 0 {
		return fmt.Errorf("there is no %s here; name the job's database with --db", defaultDatabase)
	}
	var all, knowing []*database.DB
	for _, url := range urls {
		db, err := database.Open(database.Options{URL: url, PasswordFile: options.PasswordFile, ReadOnly: true})
		if err != nil {
			return err
		}
		defer db.Close()
		if all = append(all, db); len(urls) == 1 {
			break
		}
		jobs, err := ledger.New(db).Jobs(ctx, filter)
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			knowing = append(knowing, db)
		}
	}
	if knowing == nil {
		knowing = all[:1]
	}
	for _, db := range knowing {
		if err := read(db); err != nil {
			return err
		}
	}
	return nil
}
