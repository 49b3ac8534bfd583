package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
)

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

// primaryConn is a connection that leaves its pool once its server has turned read-only.
//
// After a failover a router may leave old connections on the former primary, where reads succeed but miss the latest
// commits. Those commits took a new writing connection, so each new one has all the others check their server.
type primaryConn struct {
	serverConn
	dialect *dialect
	checked uint64 // dialect.writersMade at the last check
}

// ResetSession is called before each reuse of the connection.
func (c *primaryConn) ResetSession(ctx context.Context) error {
	made := c.dialect.writersMade.Load()
	// An administrator's account can write to a server that was read-only all along.
	if err := c.serverConn.ResetSession(ctx); err != nil || made == c.checked || !c.dialect.wasWritable.Load() {
		return err
	}
	c.checked = made
	if readOnly, err := selectValue(ctx, c, "SELECT "+isReadOnly); err != nil || readOnly != "0" {
		return driver.ErrBadConn
	}
	return nil
}

// isReadOnly is SQL that gives 0 or 1. Later releases of MariaDB spell the variable's value as a word.
const isReadOnly = "CONCAT(@@read_only) NOT IN ('0', 'OFF')"

// selectValue returns the number that a query gives, as text.
func selectValue(ctx context.Context, conn driver.QueryerContext, query string) (string, error) {
	rows, err := conn.QueryContext(ctx, query, nil)
	if err != nil {
		return "", err
	}
	value := make([]driver.Value, 1)
	err = errors.Join(rows.Next(value), rows.Close())
	return fmt.Sprint(value[0]), err
}
