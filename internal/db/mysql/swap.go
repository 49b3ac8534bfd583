package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"time"

	"github.com/towline/towline/internal/db"
)

// Alter waits for a table a second at a time, since every later query on it queues behind the statement.
func (d *dialect) Alter(ctx context.Context, statements ...string) error {
	session, err := d.pool.Conn(ctx)
	if err != nil {
		return d.db.Translate(err)
	}
	// The session's changed setting must not go back into the pool.
	defer func() { _ = session.Raw(func(any) error { return driver.ErrBadConn }) }()
	statements = append([]string{"SET SESSION lock_wait_timeout = 1"}, statements...)
	for deadline := time.Now().Add(db.AlterPatience); len(statements) > 0; {
		_, err := session.ExecContext(ctx, statements[0])
		switch err := d.db.Translate(err); {
		case err == nil:
			statements = statements[1:]
		case db.Classify(err) != db.Redo || db.IsReadOnly(err) || session.PingContext(ctx) != nil:
			return err
		case time.Now().After(deadline):
			return db.ErrInUse
		default:
			time.Sleep(db.AlterPause)
		}
	}
	return nil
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
