package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"

	"github.com/towline/towline/internal/db"
)

func (d *dialect) Alter(ctx context.Context, statements ...string) error {
	session, err := d.pool.Conn(ctx)
	if err != nil {
		return d.db.Translate(err)
	}
	// The session's changed setting must not go back into the pool.
	defer func() { _ = session.Raw(func(any) error { return driver.ErrBadConn }) }()
	statements = append([]string{"SET SESSION lock_wait_timeout = 1"}, statements...)
	return db.WhileInUse(ctx, func() (bool, error) {
		for ; len(statements) > 0; statements = statements[1:] {
			if _, err := session.ExecContext(ctx, statements[0]); err != nil {
				err = d.db.Translate(err)
				return db.Classify(err) == db.Redo && !db.IsReadOnly(err) && session.PingContext(ctx) == nil, err
			}
		}
		return false, nil
	})
}

// Swap renames the tables. That cannot be part of a transaction, so it leaves the retired table.
func (d *dialect) Swap(ctx context.Context, s db.Swap, commit func(func(*db.Tx) (int64, error)) error) error {
	table, retired := syntax.SQL(s.Table), syntax.SQL(s.Retired)
	failure := d.Alter(ctx, "RENAME TABLE "+table+" TO "+retired+", "+syntax.SQL(s.Staged)+" TO "+table)
	var oldRows int64
	if err := d.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+retired).Scan(&oldRows); err != nil {
		return cmp.Or(failure, err)
	}
	return commit(func(*db.Tx) (int64, error) { return oldRows, nil })
}

func (d *dialect) SwappedIndexes(ctx context.Context, q db.Querier, name db.Name) ([]string, error) {
	return db.Texts(ctx, q, `SELECT CONCAT_WS(' ', INDEX_NAME, NON_UNIQUE, COLUMN_NAME, SUB_PART)
		FROM information_schema.STATISTICS`+ofTable+" ORDER BY INDEX_NAME, SEQ_IN_INDEX",
		d.db.Qualified(name).Schema, name.Table)
}
