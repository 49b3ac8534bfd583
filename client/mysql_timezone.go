package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"strings"
	"time"
)

// holdOffset swaps a session's time zone for its current offset, until restore is called. NOW() stays the same,
// and no local time stands for two instants, as one does when clocks go back.
func holdOffset(ctx context.Context, session *sql.Conn) (zone *time.Location, restore func(), err error) {
	var name string
	var seconds int
	const query = "SELECT @@time_zone, TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())"
	if err := session.QueryRowContext(ctx, query).Scan(&name, &seconds); err != nil {
		return nil, nil, err
	}
	set := func(name string) error {
		_, err := session.ExecContext(ctx, "SET time_zone = ?", name)
		return err
	}
	restore = func() {
		if set(name) != nil {
			_ = session.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	zone = time.FixedZone("", seconds)
	return zone, restore, set(time.Now().In(zone).Format("-07:00"))
}

// localTimes respells times as the writer would store them: a TIMESTAMP in the session's zone, a DATETIME in UTC.
func localTimes(
	ctx context.Context, session *sql.Conn, zone *time.Location, table string, columns []string, values []any,
) ([]any, error) {
	rows, err := session.QueryContext(ctx, "SHOW COLUMNS FROM "+table+" WHERE Type REGEXP '^(timestamp|datetime)'")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values = slices.Clone(values)
	for rows.Next() {
		var name, declared string
		var ignored sql.RawBytes
		if err := rows.Scan(&name, &declared, &ignored, &ignored, &ignored, &ignored); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
		if at < 0 {
			continue
		}
		value, _ := values[at].(sql.NullString)
		t, ok := parseTime(value.String)
		switch instant := strings.HasPrefix(declared, "timestamp"); {
		case ok && instant:
			values[at] = t.In(zone).Format(timeLayout)
		case ok:
			values[at] = t.UTC().Format(timeLayout)
		case instant && value.Valid && !strings.HasPrefix(value.String, "0000-00-00"):
			return nil, &RefusedError{Reason: name + " is not a time such as 2026-03-04 05:06:07"}
		}
	}
	return values, rows.Err()
}
