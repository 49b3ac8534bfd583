package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/secret"
)

const (
	// maxStatementBytes bounds the values of one statement, and so a part of a blob.
	maxStatementBytes = 1 << 20
	// maxValues bounds the values of one statement. SQLite's is lower because its driver takes
	// quadratic time to bind them, and it has no round trips to save.
	maxValues, maxSQLiteValues = 20_000, 400
	// valueBytes is what a number or a digest counts for.
	valueBytes = 16
	// alterPatience is how long a change of tables waits for other sessions to let go of them.
	alterPatience = time.Minute
	// alterPause lets through the queries that queued up behind a change of tables.
	alterPause = 250 * time.Millisecond
)

// store is a database whose dialect is known.
type store struct {
	db       *db.DB
	sqlite   bool
	schema   string
	caseless bool // the names of tables ignore case
	// room is how many bytes of values end a statement. Its last row and escapes can each double them.
	room int
}

func (l *Ledger) store(ctx context.Context) (store, error) {
	server, err := l.db.Server(ctx)
	return store{
		db: l.db, sqlite: server.Flavor == db.SQLite, schema: server.Schema, caseless: server.Caseless,
		room: min(maxStatementBytes, server.MaxPacket/8),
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

// alter runs statements that create, rename or drop tables. In MySQL every later query on a
// table queues behind such a statement while it waits, so it waits a second at a time.
func (s store) alter(ctx context.Context, statements ...string) error {
	if s.sqlite {
		return s.transact(ctx, func(c conn) error { return c.exec(ctx, strings.Join(statements, ";")) })
	}
	session, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	// The session's changed setting must not go back into the pool.
	defer func() { _ = session.Raw(func(any) error { return driver.ErrBadConn }) }()
	if _, err := session.ExecContext(ctx, "SET SESSION lock_wait_timeout = 1"); err != nil {
		return err
	}
	for deadline := time.Now().Add(alterPatience); len(statements) > 0; {
		_, err := session.ExecContext(ctx, statements[0])
		if err == nil {
			statements = statements[1:]
			continue
		}
		if db.Classify(err) != db.Redo || db.IsReadOnly(err) || session.PingContext(ctx) != nil {
			return db.Explain(err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another session has kept the table in use for %s; end its query or transaction, "+
				"then run the same command again", alterPatience)
		}
		time.Sleep(alterPause)
	}
	return nil
}

// now is the database's clock, in milliseconds since 1970.
func (s store) now() string {
	if s.sqlite {
		return "CAST(unixepoch('subsec') * 1000 AS INTEGER)"
	}
	return "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)" // NOW() is ambiguous when clocks go back
}

func (s store) forUpdate() string {
	if s.sqlite {
		return ""
	}
	return " FOR UPDATE"
}

// onDuplicate turns an INSERT into an upsert. In assignments, new(x) is the inserted value of x.
func (s store) onDuplicate(assignments string) string {
	if s.sqlite {
		return " ON CONFLICT DO UPDATE SET " + strings.ReplaceAll(assignments, "new(", "(excluded.")
	}
	return " ON DUPLICATE KEY UPDATE " + strings.ReplaceAll(assignments, "new(", "VALUES(")
}

func (s store) maxValues() int {
	if s.sqlite {
		return maxSQLiteValues
	}
	return min(maxValues, s.room/valueBytes)
}

func (c conn) exec(ctx context.Context, query string, args ...any) error {
	_, err := c.change(ctx, query, args...)
	return err
}

func (c conn) row(ctx context.Context, query string, args ...any) *sql.Row {
	return c.q.QueryRowContext(ctx, query, args...)
}

// change runs a statement and returns how many rows it changed.
func (c conn) change(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := c.q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each calls scan on every row of a query.
func (c conn) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	return db.Each(ctx, c.q, query, args, scan)
}

// texts returns the one column of a query.
func (c conn) texts(ctx context.Context, query string, args ...any) ([]string, error) {
	var texts []string
	err := c.each(ctx, func(rows *sql.Rows) error {
		texts = append(texts, "")
		return rows.Scan(&texts[len(texts)-1])
	}, query, args...)
	return texts, err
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

// clip masks a message or a label, and makes it fit a TEXT column.
func clip(text string) string { return fit(secret.Mask(text)) }

func fit(text string) string {
	return strings.ToValidUTF8(phrase.Clip(text, maxRemark), "\uFFFD")
}
