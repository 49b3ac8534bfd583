package db

import (
	"cmp"
	"context"
	"fmt"
)

// Save marks the state that Undo returns to. It costs nothing if the transaction is in the state last marked.
func (tx *Tx) Save(ctx context.Context) error {
	if tx.saved && !tx.dirty {
		return nil
	}
	if tx.saved && tx.db.StacksSavepoints {
		if _, err := tx.Run(ctx, "RELEASE SAVEPOINT towline_rows", nil); err != nil {
			return err
		}
	}
	_, err := tx.Run(ctx, "SAVEPOINT towline_rows", nil)
	tx.saved, tx.dirty = true, false
	return err
}

// Undo takes back all since Save, if cause has the outcome Reject. It returns cause, unless it fails itself.
func (tx *Tx) Undo(ctx context.Context, cause error) error {
	if !IsReject(cause) || !tx.dirty {
		return cause
	}
	if _, err := tx.Run(ctx, "ROLLBACK TO SAVEPOINT towline_rows", nil); err != nil {
		return fmt.Errorf("undo rows after %q: %w", Message(cause), err)
	}
	tx.dirty = false
	return cause
}

// Try runs f, and leaves no trace of its one statement if the database turns it down.
func (tx *Tx) Try(ctx context.Context, f func() error) error {
	if tx.db.UndoesStatements {
		return f()
	}
	return tx.within(ctx, "towline_try", f, IsAnswer)
}

// within runs f under a savepoint, and returns to that after an error which undoes it.
func (tx *Tx) within(ctx context.Context, savepoint string, f func() error, undoes func(error) bool) error {
	if _, err := tx.Run(ctx, "SAVEPOINT "+savepoint, nil); err != nil {
		return err
	}
	failure := f()
	if undoes(failure) {
		if _, err := tx.Run(ctx, "ROLLBACK TO SAVEPOINT "+savepoint, nil); err != nil {
			return err
		}
	} else if failure != nil {
		return failure
	}
	_, err := tx.Run(ctx, "RELEASE SAVEPOINT "+savepoint, nil)
	return cmp.Or(err, failure)
}

// TryEach is Try for n statements that the database is expected to refuse, under one savepoint. It hands the result
// of each to judge, and stops at that one's first error, after which the caller must Undo or roll back.
func (tx *Tx) TryEach(ctx context.Context, n int, f func(i int) error, judge func(i int, result error) error) error {
	run := func(statement string) (err error) {
		if n > 0 && !tx.db.UndoesStatements {
			_, err = tx.Run(ctx, statement, nil)
		}
		return err
	}
	if err := run("SAVEPOINT towline_try"); err != nil {
		return err
	}
	for i := range n {
		if err := judge(i, f(i)); err != nil {
			return err
		}
		if err := run("ROLLBACK TO SAVEPOINT towline_try"); err != nil {
			return err
		}
	}
	return run("RELEASE SAVEPOINT towline_try")
}

// Atomically runs f, and takes back all that it did if its error has the outcome Reject. f may use Save, Undo and
// Try, but not Atomically.
func (tx *Tx) Atomically(ctx context.Context, f func() error) error {
	tx.saved = false // releasing an earlier savepoint would release this one
	defer func() { tx.saved = false }()
	return tx.within(ctx, "towline_records", f, IsReject)
}
