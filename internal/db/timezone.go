package db

import (
	"context"
	"fmt"
	"time"
)

// Offset is how many minutes a session's clock is ahead of UTC.
//
// A server reads and shows a TIMESTAMP as local time in the session's zone. Where that zone has daylight saving,
// one hour a year stands for two instants. So a session that moves TIMESTAMP values swaps the zone for its current
// offset: NOW() stays what the application gets, and each local time is exactly one instant.
type Offset int

const selectOffset = "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())"

// CurrentOffset returns the offset that a session's time zone has at present.
func CurrentOffset(ctx context.Context, session Querier) (Offset, error) {
	var o Offset
	err := session.QueryRowContext(ctx, selectOffset).Scan(&o)
	return o, err
}

// Assignment returns the part of a SET statement that puts a session at the offset.
func (o Offset) Assignment() string {
	sign := "+"
	if o < 0 {
		sign = "-"
	}
	minutes := max(o, -o)
	return fmt.Sprintf("time_zone = '%s%02d:%02d'", sign, minutes/60, minutes%60)
}

// AppendLocal appends a TIMESTAMP in UTC as a session at the offset spells it. The zero date stays as it is.
func (o Offset) AppendLocal(dst, utc []byte) []byte {
	if o == 0 || len(utc) < len(time.DateTime) {
		return append(dst, utc...)
	}
	seconds, fraction := utc[:len(time.DateTime)], utc[len(time.DateTime):]
	t, err := time.Parse(time.DateTime, string(seconds))
	if err != nil {
		return append(dst, utc...)
	}
	dst = t.Add(time.Duration(o)*time.Minute).AppendFormat(dst, time.DateTime)
	return append(dst, fraction...)
}

// AppendUTC is the reverse of AppendLocal.
func (o Offset) AppendUTC(dst, local []byte) []byte { return (-o).AppendLocal(dst, local) }

// sessionZone is what a writing connection has learned of its time zone.
type sessionZone struct {
	name     string // the time_zone that the server gave it
	constant bool   // that zone is the same offset all year
	held     bool   // the offset has replaced the zone
	offset   Offset // in either case
}

// Offset holds the rest of the transaction at the current offset of the server's time zone, and returns that.
// Only the first call can cost round trips; where the zone is an offset anyway, only a connection's first.
// If it fails, so does the transaction's next statement.
func (tx *Tx) Offset() Offset {
	zone := &tx.numbered.zone
	if !zone.constant && !zone.held && tx.failed == nil {
		tx.failed = tx.holdOffset(zone)
	}
	return zone.offset
}

func (tx *Tx) holdOffset(zone *sessionZone) error {
	const query = selectOffset + `, @@time_zone,
		LEFT(@@time_zone, 1) IN ('+', '-') OR IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) = 'UTC'`
	err := tx.QueryRowContext(tx.ctx, query).Scan(&zone.offset, &zone.name, &zone.constant)
	if err != nil || zone.constant {
		return err
	}
	zone.held = true
	_, err = tx.ExecContext(tx.ctx, "SET "+zone.offset.Assignment())
	return err
}

// restoreZone undoes what Offset did to the connection in an earlier transaction.
func (tx *Tx) restoreZone() error {
	zone := &tx.numbered.zone
	if !zone.held {
		return nil
	}
	_, err := tx.ExecContext(tx.ctx, "SET time_zone = ?", zone.name)
	zone.held = err != nil
	return err
}
