package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
)

// Alter takes a lock that keeps two processes from making one table at once, which IF NOT EXISTS does not.
func (d *dialect) Alter(ctx context.Context, statements ...string) error {
	text := "SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock(hashtext('towline tables'));" +
		strings.Join(statements, ";")
	return db.WhileInUse(ctx, func() (bool, error) {
		_, err := d.db.ExecContext(ctx, text)
		return code(err) == lockNotAvailable, err
	})
}

// Swap copies the rows. Renaming would leave the table's views, grants, policies and publications with the old
// one, and TRUNCATE would hold up its readers and show some of them no rows.
func (d *dialect) Swap(ctx context.Context, s db.Swap, commit func(func(*db.Tx) (int64, error)) error) error {
	return commit(func(tx *db.Tx) (oldRows int64, err error) {
		table, staged := syntax.SQL(s.Table), syntax.SQL(s.Staged)
		names, order, err := d.prepareCopy(ctx, tx, s)
		if err != nil {
			return 0, err
		}
		// Others may read the old rows until the commit, but not write.
		statements := fmt.Sprintf(`SET LOCAL enable_seqscan = on; LOCK %[1]s IN EXCLUSIVE MODE; LOCK %[2]s;
			DELETE FROM %[1]s; INSERT INTO %[1]s (%[3]s) OVERRIDING SYSTEM VALUE SELECT %[3]s
				FROM %[2]s %[4]s; DROP TABLE %[2]s`,
			table, staged, strings.Join(names, ", "), order)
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

// prepareCopy returns the columns that a swap copies, and moves the target's identities past the staged rows. A user
// who may not do so has staged no numbers of their own, as Restrict saw to. The target then numbers the rows anew.
func (d *dialect) prepareCopy(ctx context.Context, tx *db.Tx, s db.Swap) (names []string, order string, err error) {
	target, err := d.db.DescribeIn(ctx, tx, s.Table)
	if err != nil {
		return nil, "", err
	}
	staged, err := d.db.DescribeIn(ctx, tx, s.Staged)
	if err != nil {
		return nil, "", err
	}
	for at, c := range target.Columns {
		name, sequence, kept := syntax.Quote(c.Name), target.Storage[at].Sequence, !c.Generated
		// A serial's sequence serves both tables, and has been moved already.
		if at < len(staged.Storage) && sequence != "" && staged.Storage[at].Sequence != sequence {
			const mayMove = "SELECT has_sequence_privilege(?, 'UPDATE')"
			if err = tx.QueryRowContext(ctx, mayMove, staged.Storage[at].Sequence).Scan(&kept); err == nil && kept {
				err = advance(ctx, tx, sequence, "(SELECT max("+name+") FROM "+syntax.SQL(s.Staged)+")")
			}
			if err != nil {
				return nil, "", err
			}
			if !kept {
				order = "ORDER BY " + name
			}
		}
		if kept {
			names = append(names, name)
		}
	}
	return names, order, nil
}
