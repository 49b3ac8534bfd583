package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

func pool(c connector) *sql.DB {
	db := sql.OpenDB(c)
	db.SetMaxIdleConns(maxIdle)
	return db
}

// connector runs settings on each new connection.
type connector struct {
	driver.Connector
	settings func() []string
	primary  *DB  // if it is set, its connections are primaryConns
	numbered bool // and also numberedConns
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
	if err != nil {
		return nil, err
	}
	for _, setting := range c.settings() {
		for {
			_, err = conn.(driver.ExecerContext).ExecContext(ctx, setting, nil)
			// SQLite does not wait when two connections turn a new file to WAL at once.
			if !sqliteBusy(err) || !pause(ctx, firstPause) {
				break
			}
		}
		if err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	switch db := c.primary; {
	case db == nil:
		return conn, nil
	case c.numbered:
		return number(ctx, &primaryConn{serverConn: conn.(serverConn), db: db, checked: db.writersMade.Add(1)})
	default:
		return &primaryConn{serverConn: conn.(serverConn), db: db, checked: db.writersMade.Load()}, nil
	}
}

// serverConn is all that database/sql asks of a connection to a server.
type serverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// numberedConn knows the server's number for it, which KILL takes, and its time zone.
type numberedConn struct {
	serverConn
	id        string
	roundTrip time.Duration // what asking for it took
	zone      sessionZone
}

func number(ctx context.Context, conn serverConn) (driver.Conn, error) {
	began := time.Now()
	// Spelled just so, ProxySQL answers with the number that its own KILL takes.
	id, err := selectValue(ctx, conn, "SELECT CONNECTION_ID()")
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &numberedConn{serverConn: conn, id: id, roundTrip: time.Since(began)}, nil
}

// ConnectAhead opens the connection that the next Begin will take, while the caller does something
// else. The function that it returns waits for that. Begin reports any failure.
func (db *DB) ConnectAhead(ctx context.Context) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if db.IsSQLite() || db.server.Load() == nil {
			return
		}
		if conn, err := db.writing.Conn(ctx); err == nil {
			_ = conn.Close()
		}
	}()
	return func() { <-done }
}
