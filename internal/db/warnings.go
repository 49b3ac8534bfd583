package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
)

// unsafeForBinlog is a warning about the statement, not about its rows.
const unsafeForBinlog = 1592

// CheckWarnings returns a RowError unless the last statement gave just as many warnings as expected.
func (tx *Tx) CheckWarnings(ctx context.Context, expected int64) error {
	// ProxySQL may answer this itself, with the text "0". The two later statements always reach the server.
	count, known, err := tx.readCount(ctx, "SHOW COUNT(*) WARNINGS")
	if err != nil || known && count == expected {
		return err
	}
	reason := "the server warned that it altered a value"
	err = tx.Read(ctx, "SHOW WARNINGS LIMIT 8", nil, func(v []driver.Value) {
		if code, _ := v[1].(int64); code == unsafeForBinlog {
			expected++
		} else {
			reason = fmt.Sprintf("%s", v[2])
		}
	})
	if err == nil && !known {
		count, known, err = tx.readCount(ctx, "SELECT @@warning_count") // last, since MySQL then forgets the list
	}
	switch {
	case err != nil:
		return err
	case !known:
		return errNoWarnings
	case count != expected:
		return &RowError{Reason: reason}
	}
	return nil
}

var errNoWarnings = errors.New("a proxy hides the server's warnings, so an altered value would go unnoticed; " +
	"connect to the server itself")

func (tx *Tx) readCount(ctx context.Context, query string) (count int64, isNumber bool, err error) {
	err = tx.Read(ctx, query, nil, func(v []driver.Value) { count, isNumber = v[0].(int64) })
	return count, isNumber, err
}
