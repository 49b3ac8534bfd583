package client

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Fallback says how to write an update without the writer. Its names are those of the writer's flags,
// and updates must spell them the same way.
type Fallback struct {
	// DB is the writer's database. Defaults and triggers follow the time zone of its sessions.
	DB      *sql.DB
	Dialect Dialect  // of DB
	Table   string   // as --table. A date in its name is written 2026-03-04
	Like    string   // as --like; without it, a missing table is an error
	Key     []string // the key's columns
	Version string   // as --version-column
	Columns []string // every other column that an update names
}

// Dialect is a kind of database. The zero value is MySQL.
type Dialect int

// The dialects. MySQL is also MariaDB's.
const (
	MySQL Dialect = iota
	PostgreSQL
)

// A database is a Fallback in its dialect. Its tables are named in SQL.
type database interface {
	quote(name string) string
	// upsert commits an update, unless the writer would have rejected it. Its values are the key's first,
	// and the version last.
	upsert(ctx context.Context, table string, columns []string, values []any) error
	isMissingTable(err error) bool
	createLike(ctx context.Context, table, model string) error
}

func (f *Fallback) database() database {
	if f.Dialect == PostgreSQL {
		return postgres{f}
	}
	return mysql{f}
}

var (
	shardField = regexp.MustCompile(`\{[^{}]+\}`)
	shardDate  = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)(?: [\d:.]+)?$`)
	shardWord  = regexp.MustCompile(`^\w+$`)
)

func (f *Fallback) write(ctx context.Context, line []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(line, &fields); err != nil {
		return err
	}
	table, err := f.table(fields)
	if err != nil {
		return err
	}
	columns := slices.Concat(f.Key, f.Columns, []string{f.Version})
	for name := range fields {
		if !slices.Contains(columns, name) && !strings.Contains(f.Table, "{"+name+"}") {
			return &RefusedError{Reason: name + " is not among the fallback's columns"}
		}
	}
	values := make([]any, len(columns))
	for i, name := range columns {
		value := valueOf(fields[name])
		if fields[name] == nil || !value.Valid && !slices.Contains(f.Columns, name) {
			return &RefusedError{Reason: name + " is missing"}
		}
		values[i] = value
	}
	db := f.database()
	err = db.upsert(ctx, table, columns, values)
	if err == nil || f.Like == "" || !db.isMissingTable(err) {
		return err
	}
	if err := db.createLike(ctx, table, f.quoteTable(f.Like)); err != nil {
		return err
	}
	return db.upsert(ctx, table, columns, values)
}

// table returns an update's table as SQL.
func (f *Fallback) table(fields map[string]json.RawMessage) (name string, err error) {
	name = shardField.ReplaceAllStringFunc(f.Table, func(field string) string {
		field = field[1 : len(field)-1]
		value := shardDate.ReplaceAllString(valueOf(fields[field]).String, "$1$2$3")
		if !shardWord.MatchString(value) {
			err = cmp.Or[error](err, &RefusedError{Reason: field +
				" is not a date, or letters, digits and _, and is needed for the table's name"})
		}
		return value
	})
	return f.quoteTable(name), err
}

// valueOf returns the text that a column gets. Numbers keep every digit.
func valueOf(raw json.RawMessage) sql.NullString {
	text := string(raw)
	switch {
	case text == "" || text == "null":
		return sql.NullString{}
	case text == "true":
		text = "1"
	case text == "false":
		text = "0"
	case text[0] == '"':
		_ = json.Unmarshal(raw, &text) // it was parsed before
	}
	return sql.NullString{String: text, Valid: true}
}

func (f *Fallback) quoteTable(name string) string {
	quote := f.database().quote
	if schema, table, found := strings.Cut(name, "."); found {
		return quote(schema) + "." + quote(table)
	}
	return quote(name)
}

// parseTime reads an ISO 8601 date or time. One with no zone is in UTC.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{timeLayout, timeLayout + "Z07:00", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
