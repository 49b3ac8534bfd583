package client

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Fallback says how to write an update without the writer. Its names are those of the writer's flags,
// and updates must spell them the same way.
type Fallback struct {
	// DB is the writer's database. Defaults and triggers follow the time zone of its sessions.
	DB      *sql.DB
	Table   string   // as --table. A date in its name is written 2026-03-04
	Like    string   // as --like; without it, a missing table is an error
	Key     []string // the key's columns
	Version string   // as --version-column
	Columns []string // every other column that an update names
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
	err = f.run(ctx, table, columns, values)
	// Drivers share no type for errors, but all pass on the server's number for a missing table.
	if err == nil || f.Like == "" || !strings.Contains(err.Error(), "1146") {
		return err
	}
	if _, err := f.DB.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" LIKE "+quoteTable(f.Like)); err != nil {
		return err
	}
	return f.run(ctx, table, columns, values)
}

// table returns an update's table as SQL.
func (f *Fallback) table(fields map[string]json.RawMessage) (name string, err error) {
	name = shardField.ReplaceAllStringFunc(f.Table, func(field string) string {
		field = field[1 : len(field)-1]
		value := shardDate.ReplaceAllString(valueOf(fields[field]).String, "$1$2$3")
		if !shardWord.MatchString(value) {
			err = cmp.Or[error](err, &RefusedError{Reason: field + " is not a date, or letters, digits and _, and is needed for the table's name"})
		}
		return value
	})
	return quoteTable(name), err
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

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteTable(name string) string {
	if schema, table, found := strings.Cut(name, "."); found {
		return quote(schema) + "." + quote(table)
	}
	return quote(name)
}
