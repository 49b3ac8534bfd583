package db

import (
	"cmp"
	"context"
)

// Atomically runs f, and takes back all that it did if its error has the outcome Reject. f may use Save, Undo and
// Try, but not Atomically.
func (tx *Tx) Atomically(ctx context.Context, f func() error) error {
	if _, err := tx.Run(ctx, "SAVEPOINT towline_records", nil); err != nil {
		return err
	}
	tx.saved = false // releasing an earlier savepoint would release this one
	failure := f()
	tx.saved = false
	if IsReject(failure) {
		if _, err := tx.Run(ctx, "ROLLBACK TO SAVEPOINT towline_records", nil); err != nil {
			return err
		}
	} else if failure != nil {
		return failure
	}
	_, err := tx.Run(ctx, "RELEASE SAVEPOINT towline_records", nil)
	return cmp.Or(err, failure)
}
