package mysql

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"strconv"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

const selectOffset = "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())"

// assignment returns the part of a SET statement that puts a session at an offset.
func assignment(o db.Offset) string {
	sign := "+"
	if o < 0 {
		sign = "-"
	}
	minutes := max(o, -o)
	return fmt.Sprintf("time_zone = '%s%02d:%02d'", sign, minutes/60, minutes%60)
}

func (*dialect) HoldOffset(ctx context.Context, q db.Querier) (offset db.Offset, seasonal bool, err error) {
	const query = selectOffset + `,
		(UNIX_TIMESTAMP(MAKEDATE(YEAR(NOW()), 183)) - UNIX_TIMESTAMP(MAKEDATE(YEAR(NOW()), 1))) % 86400 <> 0`
	if err = q.QueryRowContext(ctx, query).Scan(&offset, &seasonal); err == nil {
		_, err = q.ExecContext(ctx, "SET "+assignment(offset))
	}
	return offset, seasonal, err
}

// sessionZone is what a writing connection has learned of its time zone.
type sessionZone struct {
	name     string    // the time_zone that the server gave it
	constant bool      // that zone is the same offset all year
	held     bool      // the offset has replaced the zone
	offset   db.Offset // in either case
}

// offsetOf holds the rest of a transaction at the current offset of the server's time zone, and returns that.
// Only the first call can cost round trips; where the zone is an offset anyway, only a connection's first.
func offsetOf(tx *db.Tx) (db.Offset, error) {
	zone := &tx.Conn().(*writingConn).zone
	if zone.constant || zone.held {
		return zone.offset, nil
	}
	const query = selectOffset + `, @@time_zone,
		LEFT(@@time_zone, 1) IN ('+', '-') OR IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) = 'UTC'`
	err := tx.QueryRowContext(tx.Context(), query).Scan(&zone.offset, &zone.name, &zone.constant)
	if err == nil && !zone.constant {
		zone.held = true
		_, err = tx.ExecContext(tx.Context(), "SET "+assignment(zone.offset))
	}
	return zone.offset, err
}

// restore undoes what offsetOf did to the connection in an earlier transaction.
func (z *sessionZone) restore(ctx context.Context, tx *db.Tx) error {
	if !z.held {
		return nil
	}
	_, err := tx.ExecContext(ctx, "SET time_zone = ?", z.name)
	z.held = err != nil
	return err
}

// appendLocal appends a TIMESTAMP's cell as the statement's session spells it.
func appendLocal(dst []byte, s *db.Statement, utc []byte) []byte {
	var offset db.Offset
	if s.Err == nil {
		offset, s.Err = offsetOf(s.Tx)
	}
	return offset.AppendLocal(dst, utc)
}

func (*dialect) Argument(q db.Querier, t column.Type, data []byte) (any, error) {
	tx, inTx := q.(*db.Tx)
	if !inTx || t.Kind != column.Timestamp { // other sessions are in UTC
		return string(data), nil
	}
	offset, err := offsetOf(tx)
	return string(offset.AppendLocal(nil, data)), err
}

// decodeTimestamp returns the cell of a result of UNIX_TIMESTAMP.
func decodeTimestamp(_ *column.Type, value driver.Value, scratch []byte) row.Cell {
	if value == nil {
		return row.Cell{State: row.Null}
	}
	seconds, _ := value.(int64)
	var fraction []byte
	if digits, ok := value.([]byte); ok {
		whole, _, _ := bytes.Cut(digits, []byte("."))
		seconds, _ = strconv.ParseInt(string(whole), 10, 64)
		fraction = digits[len(whole):]
	}
	data := append(scratch[:0], "0000-00-00 00:00:00"...)
	if seconds != 0 {
		data = time.Unix(seconds, 0).UTC().AppendFormat(data[:0], time.DateTime)
	}
	return row.Cell{State: row.Present, Data: append(data, fraction...)}
}
