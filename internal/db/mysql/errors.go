package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/db"
)

// Two errors that mean more than one thing.
const (
	signalled    = 1644 // a trigger's SIGNAL
	groupRefused = 3100 // Group Replication has stopped, or the transaction is too large for it
)

// maxGroupRefusals takes about ten seconds to reach. By then a member that has left its group says that it
// is read-only, and one that still refuses finds the transaction too large.
const maxGroupRefusals = 20

func (*dialect) Meaning(err error) *db.Error {
	e, answered := errors.AsType[*mysql.MySQLError](err)
	if !answered {
		return meaningOfDriver(err)
	}
	meaning := &db.Error{Kind: kindOf(e), Message: e.Message}
	meaning.Step = nextStep(number(e), meaning.Kind)
	if number(e) == groupRefused {
		meaning.MaxTries = maxGroupRefusals
	}
	return meaning
}

func meaningOfDriver(err error) *db.Error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	switch {
	case errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, mysql.ErrPktSync), errors.Is(err, mysql.ErrBusyBuffer):
		return &db.Error{Kind: db.Transient}
	case errors.Is(err, mysql.ErrCleartextPassword):
		return &db.Error{Kind: db.Failed, Step: "in Towline's URL, that is cleartext=true"}
	case misnamed:
		return &db.Error{
			Kind: db.Failed,
			Step: "use a host that the certificate names, " +
				"or check only its authority with tls=verify-ca and tls-ca=FILE",
		}
	case untrusted:
		return &db.Error{
			Kind: db.Failed, Step: "name the server's authority with tls-ca=FILE in the URL, or use tls=skip-verify",
		}
	}
	return nil
}

func kindOf(e *mysql.MySQLError) db.Kind {
	switch number(e) {
	case 1146:
		return db.MissingTable
	case 1044, 1142, 1143, 1227:
		return db.Denied
	case 1290, 1792, 1836:
		return db.ReadOnly
	case groupRefused, 4094, 3796, 3797, 3798: // a group's switchover
		return db.NotPrimary
	case 1205, 1213, 1020, 3572, // lock wait, deadlock, record changed, NOWAIT
		1040, 1203, 1226, // too many connections
		1053, 1317, 1927, 3169, 4031, // shutdown, killed, evicted
		1158, 1159, 1160, 1161, 1047, // network errors, a cluster node that is not ready
		2002, 2003, 2006, 2013, 9001, 9002, // ProxySQL has lost its server, or finds none
		1412, 1615, 1637, 3101: // table redefined, too many transactions, a group's conflict
		return db.Transient
	case 1062, 1586:
		return db.Duplicate
	case 1118, 1301:
		return db.TooLarge
	case 1265, 1364, 1366, 1367, 1416, // truncated, no default, bad text, number or geometry
		signalled, 1643, // a trigger's SIGNAL
		3819, 4025, 1369, // CHECK
		1526, 1591, // no partition
		3140, 3157, 3643, 3751, 3752, 3903, 3904, 3905, 3906, 3907: // JSON, SRID, functional indexes
		return db.Refused
	}
	if class := string(e.SQLState[:2]); (class == "22" || class == "23") && e.Number != 1052 {
		return db.Refused
	}
	return db.Failed
}

func nextStep(number uint16, kind db.Kind) string {
	switch number {
	case 1045, 1698:
		return "check the user and the password, and add tls=true to the URL if the account requires TLS"
	case 1049:
		return "check its name, or make it with CREATE DATABASE"
	case 3159:
		return "add tls=true or tls=skip-verify to the URL"
	case 3098:
		return "Group Replication writes only to InnoDB tables with a primary key: add one"
	case groupRefused:
		return "Group Replication has stopped on this server, " +
			"or a batch exceeds group_replication_transaction_size_limit"
	case 3, 1021, 1030, 1114, 3675:
		return db.StepMakeRoom
	}
	return map[db.Kind]string{db.Denied: db.StepGrant, db.ReadOnly: db.StepPrimary}[kind]
}

// serverClasses are the first two characters of each SQLSTATE that servers and proxies give by themselves.
var serverClasses = strings.Fields(
	"\x00\x00 00 01 02 08 0A 0K 0Z 20 21 22 23 24 25 28 2F 35 3D 40 42 44 70 HY OP S1 SR SU XA Y0")

// isSignal reports whether an error is a trigger's own, whatever MYSQL_ERRNO that chose.
func isSignal(e *mysql.MySQLError) bool {
	const firstFree = 20_000 // no server's error has a number this high
	return e.Number >= firstFree || !slices.Contains(serverClasses, string(e.SQLState[:2]))
}

// number returns the number of a server's error, and 0 for any other. That of a SIGNAL is always 1644.
func number(err error) uint16 {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
		return 0
	case isSignal(e):
		return signalled
	}
	return e.Number
}
