package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Alter waits for a table a second at a time, since every later query on it queues behind the statement. The lock
// keeps two processes from making one table at once, which IF NOT EXISTS does not.
func (d *dialect) Alter(ctx context.Context, statements ...string) error {
	text := "SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock(hashtext('towline tables'));" +
		strings.Join(statements, ";")
	for deadline := time.Now().Add(db.AlterPatience); ; {
		if _, err := d.db.ExecContext(ctx, text); code(err) != lockNotAvailable {
			return err
		}
		if time.Now().After(deadline) {
			return db.ErrInUse
		}
		if err := job.Sleep(ctx, db.AlterPause); err != nil {
			return err
		}
	}
}

// Swap copies the rows. Renaming would leave the table's views, grants, policies and publications with the old
// one, and TRUNCATE would hold up its readers and show some of them no rows.
func (d *dialect) Swap(ctx context.Context, s db.Swap, commit func(func(*db.Tx) (int64, error)) error) error {
	return commit(func(tx *db.Tx) (oldRows int64, err error) {
		described, err := d.db.DescribeIn(ctx, tx, s.Table)
		if err != nil {
			return 0, err
		}
		table, staged := syntax.SQL(s.Table), syntax.SQL(s.Staged)
		var names []string
		for at, c := range described.Columns {
			if !c.Generated {
				names = append(names, syntax.Quote(c.Name))
			}
			if sequence := described.Storage[at].Sequence; sequence != "" {
				highest := "(SELECT max(" + syntax.Quote(c.Name) + ") FROM " + staged + ")"
				if err := advance(ctx, tx, sequence, highest); err != nil {
					return 0, err
				}
			}
		}
		// Others may read the old rows until the commit, but not write.
		statements := fmt.Sprintf(`SET LOCAL enable_seqscan = on; LOCK %[1]s IN EXCLUSIVE MODE; LOCK %[2]s;
			DELETE FROM %[1]s; INSERT INTO %[1]s (%[3]s) OVERRIDING SYSTEM VALUE SELECT %[3]s
				FROM %[2]s; DROP TABLE %[2]s`,
			table, staged, strings.Join(names, ", "))
		err = tx.Raw(ctx, func(raw driver.Conn) error {
			c := raw.(*conn)
			defer func(usual time.Duration) { c.timeout = usual }(c.timeout)
			c.timeout = 0 // it takes as long as the table is large
			tags, err := c.run(ctx, statements)
			for _, tag := range tags {
				if tag.Delete() {
					oldRows = tag.RowsAffected()
				}
			}
			return err
		})
		return oldRows, err
	})
}

func (*dialect) SwappedIndexes(context.Context, db.Querier, db.Name) ([]string, error) {
	return nil, nil
}
