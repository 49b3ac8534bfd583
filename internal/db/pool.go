package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"
)

// Limits that every dialect for a server should keep.
const (
	// WritingTimeout is how long a transaction waits for the answer to one statement. Ours take
	// under a second, so a server that is silent for this long has hung.
	WritingTimeout = time.Minute
	// StatementTimeout is the same outside transactions, where dropping a table may take minutes.
	StatementTimeout = 10 * time.Minute
	// EvictAfter is how long the server lets a silent writer keep its locks.
	EvictAfter = 5 * time.Second
)

const (
	// connectTimeout covers dialing, the handshake and the session's settings.
	connectTimeout = 10 * time.Second
	// maxIdle is how many connections a pool keeps between uses: more than a process has writers.
	maxIdle = 32
)

// Dialer notices a dead link within 25 s, also while a long query is silent.
var Dialer = &net.Dialer{
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3},
}

// Setup readies a new connection, and returns it or a wrapper of it.
type Setup func(ctx context.Context, conn driver.Conn) (driver.Conn, error)

// NewPool returns a pool whose connections have been through setup, unless that is nil.
func NewPool(c driver.Connector, setup Setup) *sql.DB {
	pool := sql.OpenDB(connector{Connector: c, setup: setup})
	pool.SetMaxIdleConns(maxIdle)
	return pool
}

type connector struct {
	driver.Connector
	setup Setup
}

var errNoAnswer = fmt.Errorf("no answer within %s", connectTimeout)

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.connect(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return nil, errNoAnswer
	}
	return conn, err
}

func (c connector) connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil || c.setup == nil {
		return conn, err
	}
	ready, err := c.setup(ctx, conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return ready, nil
}

// ConnectAhead opens the connection that the next Begin will take, while the caller does something
// else. The function that it returns waits for that. Begin reports any failure.
func (db *DB) ConnectAhead(ctx context.Context) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if db.file != "" || db.server.Load() == nil {
			return
		}
		if conn, err := db.writing.Conn(ctx); err == nil {
			_ = conn.Close()
		}
	}()
	return func() { <-done }
}

// maxPrepared bounds the statements that a connection keeps. Rows of many shapes make many.
const maxPrepared = 64

// prepared is a connection's statements, by their text.
type prepared map[string]driver.Stmt

func (p prepared) get(ctx context.Context, db *DB, conn driver.Conn, query string) (driver.Stmt, error) {
	if stmt, ok := p[query]; ok {
		return stmt, nil
	}
	if len(p) == maxPrepared {
		p.close()
	}
	stmt, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, db.Placeholders(query))
	if err == nil {
		p[query] = stmt
	}
	return stmt, err
}

func (p prepared) close() {
	for _, stmt := range p {
		_ = stmt.Close() // it repeats the statement's last error, or fails with the connection
	}
	clear(p)
}
