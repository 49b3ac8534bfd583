package database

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

// CurrentOffset returns the offset that a session's time zone has at present.
func CurrentOffset(ctx context.Context, session Querier) (Offset, error) {
	var o Offset
	err := session.QueryRowContext(ctx, "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())").Scan(&o)
	return o, err
}

// parseOffset reads a value of time_zone, and reports whether it is the same offset all year.
func parseOffset(zone string) (Offset, bool) {
	t, err := time.Parse("-07:00", zone)
	_, seconds := t.Zone()
	return Offset(seconds / 60), err == nil || zone == "UTC"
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

// Offset holds the rest of the transaction at the current offset of the server's time zone, and returns that.
// Only the first call can cost round trips, and none does where the zone is an offset anyway.
// If it fails, so does the transaction's next statement.
func (tx *Tx) Offset() Offset {
	c := tx.numbered
	if c.constantZone || c.held || tx.failed != nil {
		return c.offset
	}
	c.held = true
	c.offset, tx.failed = CurrentOffset(tx.ctx, tx)
	if tx.failed == nil {
		_, tx.failed = tx.ExecContext(tx.ctx, "SET "+c.offset.Assignment())
	}
	return c.offset
}

// restoreZone undoes what Offset did to the connection in an earlier transaction.
func (tx *Tx) restoreZone() error {
	c := tx.numbered
	if !c.held {
		return nil
	}
	_, err := tx.ExecContext(tx.ctx, "SET time_zone = ?", c.zone)
	c.held = err != nil
	return err
}
