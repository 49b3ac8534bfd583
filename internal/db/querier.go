package db

import (
	"context"
	"database/sql"
)

// Querier runs statements: a DB, a Tx or a Session.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	// QueryRowContext returns the first row of a query.
	QueryRowContext(ctx context.Context, query string, args ...any) Row
	// Each calls scan at each row of a query. scan must not use the Querier.
	Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error
	// Try runs f, whose one statement may fail without spoiling a transaction.
	Try(ctx context.Context, f func() error) error
}

// runner is a Querier on one of database/sql's pools, connections or transactions.
type runner struct {
	db   *DB
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (r runner) bound(query string, args []any) string {
	if len(args) == 0 {
		return query
	}
	return r.db.Placeholders(query)
}

func (r runner) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	result, err := r.conn.ExecContext(ctx, r.bound(query, args), args...)
	return result, r.db.Translate(err)
}

func (r runner) QueryRowContext(ctx context.Context, query string, args ...any) Row {
	return rowOf(ctx, r, query, args)
}

func (r runner) Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := r.conn.QueryContext(ctx, r.bound(query, args), args...)
	if err != nil {
		return r.db.Translate(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return r.db.Translate(err)
		}
	}
	return r.db.Translate(rows.Err())
}

func (runner) Try(_ context.Context, f func() error) error { return f() }

// Row is a query for one row, which runs when it is scanned.
type Row func(dest []any) error

// Scan returns sql.ErrNoRows if the query gives none.
func (r Row) Scan(dest ...any) error { return r(dest) }

func rowOf(ctx context.Context, q Querier, query string, args []any) Row {
	return func(dest []any) error {
		found := false
		err := q.Each(ctx, query, args, func(rows *sql.Rows) error {
			if found {
				return nil
			}
			found = true
			return rows.Scan(dest...)
		})
		if err == nil && !found {
			return sql.ErrNoRows
		}
		return err
	}
}

// EachRow runs a query, and for each of its rows scans into dest and calls f.
func EachRow(ctx context.Context, q Querier, query string, args, dest []any, f func() error) error {
	return q.Each(ctx, query, args, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		return f()
	})
}

// Texts returns the one column of a query.
func Texts(ctx context.Context, q Querier, query string, args ...any) (texts []string, err error) {
	var text string
	err = EachRow(ctx, q, query, args, []any{&text}, func() error {
		texts = append(texts, text)
		return nil
	})
	return texts, err
}

// EachNamed runs a query whose columns are not known beforehand, and calls f with each row.
func EachNamed(ctx context.Context, q Querier, query string, f func([]string, []sql.NullString) error) error {
	return q.Each(ctx, query, nil, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values, dest := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			dest[i] = &values[i]
		}
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		return f(names, values)
	})
}
