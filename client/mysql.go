package client

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The server warns of these about the statement, whatever its values.
const deprecatedSyntax, unsafeForBinlog = 1287, 1592

type mysql struct{ *Fallback }

func (mysql) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Drivers share no type for errors, but all pass on the server's number.
func (mysql) isMissingTable(err error) bool { return strings.Contains(err.Error(), "1146") }

func (f mysql) createLike(ctx context.Context, table, model string) error {
	_, err := f.DB.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" LIKE "+model)
	return err
}

func (f mysql) upsert(ctx context.Context, table string, columns []string, values []any) error {
	session, err := f.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	zone, restore, err := holdOffset(ctx, session)
	if err != nil {
		return err
	}
	defer restore() // the pool is the caller's
	if values, err = localTimes(ctx, session, zone, table, columns, values); err != nil {
		return err
	}
	tx, err := session.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, f.statement(table, columns), values...); err != nil {
		return err
	}
	if err := checkWarnings(ctx, tx); err != nil {
		return err
	}
	if err := f.checkLanded(ctx, tx, table, values); err != nil {
		return err
	}
	return tx.Commit()
}

// statement assigns the version last, since each assignment sees those before it. It compares the
// key, since an upsert matches on any unique index.
func (f mysql) statement(table string, columns []string) string {
	var names, assignments []string
	var sameKey string
	for i, name := range columns {
		names = append(names, f.quote(name))
		if i < len(f.Key) {
			sameKey += fmt.Sprintf("%[1]s = VALUES(%[1]s) AND ", f.quote(name))
			continue
		}
		const form = "%[1]s = IF(%[3]s(%[2]s IS NULL OR VALUES(%[2]s) > %[2]s), VALUES(%[1]s), %[1]s)"
		assignments = append(assignments, fmt.Sprintf(form, f.quote(name), f.quote(f.Version), sameKey))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s) ON DUPLICATE KEY UPDATE %s",
		table, strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1), strings.Join(assignments, ", "))
}

// checkWarnings refuses an update of which the server has altered a value.
func checkWarnings(ctx context.Context, tx *sql.Tx) error {
	warnings, err := tx.QueryContext(ctx, "SHOW WARNINGS LIMIT 64") // without a LIMIT, ProxySQL may answer it itself
	if err != nil {
		return err
	}
	defer warnings.Close()
	for warnings.Next() {
		var level, message string
		var code int
		if err := warnings.Scan(&level, &code, &message); err != nil {
			return err
		}
		if code != deprecatedSyntax && code != unsafeForBinlog {
			return &RefusedError{Reason: message}
		}
	}
	return warnings.Err()
}

// checkLanded refuses an update that met another key's row, and so changed nothing.
func (f mysql) checkLanded(ctx context.Context, tx *sql.Tx, table string, values []any) error {
	query := "SELECT 1 FROM " + table + " WHERE "
	for _, name := range f.Key {
		query += f.quote(name) + " = ? AND "
	}
	args := slices.Concat(values[:len(f.Key)], values[len(values)-1:])
	err := tx.QueryRowContext(ctx, query+f.quote(f.Version)+" >= ?", args...).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return &RefusedError{Reason: "another row has one of its values, in a unique index other than the key's"}
	}
	return err
}
