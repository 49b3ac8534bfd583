package client

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

type postgres struct{ *Fallback }

func (postgres) quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// sqlState returns the server's code for an error of pgx or pq, and otherwise "".
func sqlState(err error) string {
	var answer interface{ SQLState() string }
	if errors.As(err, &answer) {
		return answer.SQLState()
	}
	return ""
}

func (postgres) isMissingTable(err error) bool { return sqlState(err) == "42P01" }

// createLike takes the writer's lock, since IF NOT EXISTS fails where two sessions make one table at once.
func (f postgres) createLike(ctx context.Context, table, model string) error {
	_, err := f.DB.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext('towline tables')); "+
		"CREATE TABLE IF NOT EXISTS "+table+" (LIKE "+model+" INCLUDING ALL)")
	return err
}

func (f postgres) upsert(ctx context.Context, table string, columns []string, values []any) error {
	tx, err := f.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	types, err := baseTypes(ctx, tx, table)
	if err != nil {
		return err
	}
	// The server rounds and cuts values without a word, so the statement names the first that it has altered.
	args, altered := make([]any, len(values)), "CASE WHEN false THEN 0"
	for i, name := range columns {
		value, _ := values[i].(sql.NullString)
		if args[i], err = spell(name, types[name], value); err != nil {
			return err
		}
		if slices.Contains(lossyTypes, strings.TrimPrefix(types[name], "_")) {
			args = append(args, args[i])
			altered += fmt.Sprintf(" WHEN %s <> $%d THEN %d", f.quote(name), len(args), i)
		}
	}
	var at sql.NullInt32
	err = tx.QueryRowContext(ctx, f.statement(table, columns)+" RETURNING "+altered+" END", args...).Scan(&at)
	switch state := sqlState(err); {
	case strings.HasPrefix(state, "22"), strings.HasPrefix(state, "23"): // a value, or a constraint
		return &RefusedError{Reason: err.Error()}
	case at.Valid:
		return &RefusedError{Reason: columns[at.Int32] + " does not fit its column unchanged"}
	case err != nil && !errors.Is(err, sql.ErrNoRows): // with no row, the update was stale
		return err
	}
	return tx.Commit()
}

// lossyTypes have a length or a scale. An array's name is its element's after a _.
var lossyTypes = []string{"numeric", "varchar", "timestamp", "timestamptz", "time", "timetz", "interval"}

func (f postgres) statement(table string, columns []string) string {
	var names, places, assignments []string
	for i, name := range columns {
		names, places = append(names, f.quote(name)), append(places, fmt.Sprint("$", i+1))
		assignments = append(assignments, fmt.Sprintf("%[1]s = excluded.%[1]s", f.quote(name)))
	}
	const form = "INSERT INTO %s AS stored (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET %s " +
		"WHERE stored.%[6]s IS NULL OR excluded.%[6]s > stored.%[6]s"
	return fmt.Sprintf(form, table, strings.Join(names, ", "), strings.Join(places, ", "),
		strings.Join(names[:len(f.Key)], ", "), strings.Join(assignments[len(f.Key):], ", "), f.quote(f.Version))
}

// baseTypes returns the name of each column's type, or for a domain of the type that holds its values.
func baseTypes(ctx context.Context, tx *sql.Tx, table string) (map[string]string, error) {
	rows, err := tx.QueryContext(ctx, `WITH RECURSIVE types(name, oid) AS (
			SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1::text::regclass
			UNION SELECT name, typbasetype FROM types JOIN pg_type USING (oid))
		SELECT name, typname FROM types JOIN pg_type USING (oid) WHERE typbasetype = 0`, table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types := map[string]string{}
	for rows.Next() {
		var column, name string
		if err := rows.Scan(&column, &name); err != nil {
			return nil, err
		}
		types[column] = name
	}
	return types, rows.Err()
}

// spell returns a value as the server must get it to store what the writer would, whatever the session's zone.
func spell(column, typeName string, value sql.NullString) (sql.NullString, error) {
	switch {
	case !value.Valid:
	case typeName == "bytea":
		value.String = `\x` + hex.EncodeToString([]byte(value.String))
	case typeName == "date", strings.HasPrefix(typeName, "timestamp"):
		t, ok := parseTime(value.String)
		if typeName == "date" && !t.Truncate(24*time.Hour).Equal(t) || !ok || t.Nanosecond()%1000 != 0 {
			return value, &RefusedError{Reason: column + " is not a date or time that its column holds unchanged"}
		}
		value.String = t.UTC().Format(timeLayout) + "+00"
	}
	return value, nil
}
