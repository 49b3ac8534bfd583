package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Outcome is what an error calls for.
type Outcome int

// The outcomes.
const (
	Stop   Outcome = iota // trying again would not help
	Redo                  // roll back and try again; a COMMIT may have happened
	Reject                // a row is at fault, and the transaction lives on
)

// RowError is a fault in a row that the database would let pass, such as a value that it would
// alter. Its outcome is Reject.
type RowError struct{ Reason string }

func (e *RowError) Error() string { return e.Reason }

// ErrRedo marks a passing failure of something that a transaction waited for.
var ErrRedo = errors.New("trying again")

// Classify is the one place that decides what an error calls for.
func Classify(err error) Outcome {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Stop
	}
	if _, ok := errors.AsType[*RowError](err); ok {
		return Reject
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return classifyServer(e)
	}
	switch sqliteCode(err) & 0xFF {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		return Redo
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return Reject
	}
	if unreachable(err) {
		return Redo
	}
	for _, lost := range []error{
		ErrRedo, driver.ErrBadConn, sql.ErrConnDone, mysql.ErrInvalidConn, mysql.ErrPktSync, mysql.ErrBusyBuffer, io.ErrUnexpectedEOF,
	} {
		if errors.Is(err, lost) {
			return Redo
		}
	}
	return Stop
}

func classifyServer(e *mysql.MySQLError) Outcome {
	if leavesPrimary(e) {
		return Redo
	}
	switch Number(e) {
	case 1205, 1213, 1020, 3572, // lock wait, deadlock, record changed, NOWAIT
		1040, 1203, 1226, // too many connections
		1053, 1317, 1927, 3169, 4031, // shutdown, killed, evicted
		1158, 1159, 1160, 1161, 1047, // network errors, a cluster node that is not ready
		2002, 2003, 2006, 2013, 9001, 9002, // ProxySQL has lost its server, or finds none
		1412, 1615, 1637, 3101: // table redefined, too many transactions, a group's conflict
		return Redo
	case 1265, 1364, 1366, 1367, 1416, // truncated, no default, bad text, number or geometry
		signalled, 1643, // a trigger's SIGNAL
		3819, 4025, 1369, // CHECK
		1526, 1591, // no partition
		1118, 1301, // row too large
		3140, 3157, 3643, 3751, 3752, 3903, 3904, 3905, 3906, 3907: // JSON, SRID, functional indexes
		return Reject
	}
	if class := string(e.SQLState[:2]); (class == "22" || class == "23") && e.Number != 1052 {
		return Reject
	}
	return Stop
}

// Two errors that mean more than one thing.
const (
	signalled    = 1644 // a trigger's SIGNAL
	groupRefused = 3100 // Group Replication has stopped, or the transaction is too large for it
)

// leavesPrimary reports whether the server is not the one to write to, or soon may not be, as in a failover.
func leavesPrimary(err error) bool {
	const switchover = 4094
	return IsReadOnly(err) || slices.Contains([]uint16{groupRefused, switchover, 3796, 3797, 3798}, Number(err))
}

// serverClasses are the first two characters of each SQLSTATE that servers and proxies give by themselves.
var serverClasses = strings.Fields(
	"\x00\x00 00 01 02 08 0A 0K 0Z 20 21 22 23 24 25 28 2F 35 3D 40 42 44 70 HY OP S1 SR SU XA Y0")

// isSignal reports whether an error is a trigger's own, whatever MYSQL_ERRNO that chose.
func isSignal(e *mysql.MySQLError) bool {
	const firstFree = 20_000 // no server's error has a number this high
	return e.Number >= firstFree || !slices.Contains(serverClasses, string(e.SQLState[:2]))
}

func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op != "remote error" || errors.Is(err, errNoAnswer) // a remote error is a TLS alert
}

// Number returns the number of a MySQL or MariaDB error, and 0 for any other. That of a SIGNAL is always 1644.
func Number(err error) uint16 {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
		return 0
	case isSignal(e):
		return signalled
	}
	return e.Number
}

func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return sqlite3.SQLITE_OK
}

func sqliteBusy(err error) bool { return sqliteCode(err)&0xFF == sqlite3.SQLITE_BUSY }

// IsDuplicate reports whether a unique index refused a row.
func IsDuplicate(err error) bool {
	number, code := Number(err), sqliteCode(err)
	return number == 1062 || number == 1586 || code == sqlite3.SQLITE_CONSTRAINT_UNIQUE ||
		code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || code == sqlite3.SQLITE_CONSTRAINT_ROWID
}

// IsMissingTable reports whether a statement named a table that does not exist.
func IsMissingTable(err error) bool {
	return Number(err) == 1146 || sqliteCode(err) == sqlite3.SQLITE_ERROR && strings.Contains(err.Error(), "no such table")
}

// IsReadOnly reports whether the server takes no writes.
func IsReadOnly(err error) bool {
	number := Number(err)
	return number == 1290 || number == 1792 || number == 1836
}

// IsDenied reports whether the user lacks a privilege.
func IsDenied(err error) bool {
	number := Number(err)
	return number == 1044 || number == 1142 || number == 1143 || number == 1227
}

// Message returns the database's own words for an error, without its codes.
func Message(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Message
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return strings.TrimSuffix(strings.TrimPrefix(e.Error(), "constraint failed: "), fmt.Sprintf(" (%d)", e.Code()))
	}
	return err.Error()
}
