package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/secret"
)

const (
	// maxStatementBytes bounds the values of one statement, and so a part of a blob.
	maxStatementBytes = 1 << 20
	// valueBytes is what a number or a digest counts for.
	valueBytes = 16
)

// store is a database that has answered.
type store struct {
	db       *db.DB
	schema   string
	caseless bool // the names of tables ignore case
	// room is how many bytes of values end a statement. Its last row and escapes can each double them.
	room int
}

func (l *Ledger) store(ctx context.Context) (store, error) {
	server, err := l.db.Server(ctx)
	return store{
		db: l.db, schema: server.Schema, caseless: server.Caseless, room: min(maxStatementBytes, server.MaxStatement/8),
	}, err
}

// conn runs statements, in a transaction or outside one.
type conn struct {
	store
	q db.Querier
}

func (s store) reader() conn { return conn{s, s.db} }

func (s store) transact(ctx context.Context, f func(conn) error) error {
	return s.db.Transact(ctx, func(tx *db.Tx) error { return f(conn{s, tx}) })
}

var newValue = regexp.MustCompile(`new\((\w+)\)`)

// onDuplicate turns an INSERT into an upsert by the columns of a key. In assignments, new(x) is the inserted
// value of x, and its stored value needs the table's name in front.
func (s store) onDuplicate(key, assignments string) string {
	return fmt.Sprintf(s.db.OnDuplicate, key,
		newValue.ReplaceAllString(assignments, fmt.Sprintf(s.db.Inserted, "${1}")))
}

func (s store) maxValues() int { return min(s.db.MaxArguments, s.room/valueBytes) }

var ownTable = regexp.MustCompile(`\b(?:FROM|INTO|UPDATE|JOIN)\s+towline_`)

// qualified gives the ledger's tables their schema, so that a search path leads to no other ledger. That one would
// take this schema's tables for its own of the same names.
func (s store) qualified(query string) string {
	if !s.db.SearchesPath || s.schema == "" {
		return query
	}
	return ownTable.ReplaceAllStringFunc(query, func(found string) string {
		return strings.TrimSuffix(found, "towline_") + s.db.Quote(s.schema) + ".towline_"
	})
}

func (c conn) exec(ctx context.Context, query string, args ...any) error {
	_, err := c.change(ctx, query, args...)
	return err
}

func (c conn) row(ctx context.Context, query string, args ...any) db.Row {
	return c.q.QueryRowContext(ctx, c.qualified(query), args...)
}

// change runs a statement and returns how many rows it changed.
func (c conn) change(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := c.q.ExecContext(ctx, c.qualified(query), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each calls scan on every row of a query.
func (c conn) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	return c.q.Each(ctx, c.qualified(query), args, scan)
}

// texts returns the one column of a query.
func (c conn) texts(ctx context.Context, query string, args ...any) ([]string, error) {
	return db.Texts(ctx, c.q, c.qualified(query), args...)
}

// insert writes rows of equal width between head and tail, in as few statements as may be.
func (c conn) insert(ctx context.Context, head string, rows [][]any, tail string) error {
	for len(rows) > 0 {
		var args []any
		n := 0
		for size := 0; n < len(rows) && size < c.room && len(args) < c.maxValues(); n++ {
			args = append(args, rows[n]...)
			for _, value := range rows[n] {
				switch value := value.(type) {
				case string:
					size += len(value)
				case []byte:
					size += len(value)
				}
			}
		}
		values := strings.Repeat(","+marks(len(rows[0])), n)[1:]
		if err := c.exec(ctx, head+" VALUES "+values+tail, args...); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// inLists calls f with "(?,?,…)" and its arguments, for as many values at a time as may be.
func (s store) inLists(values []string, f func(list string, args []any) error) error {
	for chunk := range slices.Chunk(values, s.maxValues()/4) {
		args := make([]any, len(chunk))
		for i, value := range chunk {
			args[i] = value
		}
		if err := f(marks(len(chunk)), args); err != nil {
			return err
		}
	}
	return nil
}

func marks(n int) string { return "(" + strings.Repeat(",?", n)[1:] + ")" }

// maxRemark bounds a stored reason, error or label, in bytes. It fits a TEXT column.
const maxRemark = 4000

// Clip masks a message or a label, and makes it fit a TEXT column.
func Clip(text string) string { return fit(secret.Mask(text)) }

func fit(text string) string {
	const unknown = "\uFFFD"
	return strings.ReplaceAll(strings.ToValidUTF8(phrase.Clip(text, maxRemark), unknown), "\x00", "?")
}
