package db

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/go-sql-driver/mysql"
	sqlite3 "modernc.org/sqlite/lib"
)

// explained is an error with the next step.
type explained struct {
	error
	step string
}

func (e *explained) Error() string { return e.error.Error() + "; " + e.step }
func (e *explained) Unwrap() error { return e.error }

// Explain adds the next step to an error that has a usual one, once. Its outcome stays the same.
func Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done {
		return err
	}
	if step := nextStep(err); step != "" {
		return &explained{error: err, step: step}
	}
	return err
}

func nextStep(err error) string {
	const full = "the database's disk may be full: make room, then run the same command to resume"
	switch Number(err) {
	case 1045, 1698:
		return "check the user and the password, and add tls=true to the URL if the account requires TLS"
	case 1049:
		return "check its name, or make it with CREATE DATABASE"
	case 3159:
		return "add tls=true or tls=skip-verify to the URL"
	case 3098:
		return "Group Replication writes only to InnoDB tables with a primary key: add one"
	case groupRefused:
		return "Group Replication has stopped on this server, or a batch exceeds group_replication_transaction_size_limit"
	case 3, 1021, 1030, 1114, 3675:
		return full
	}
	switch sqliteCode(err) & 0xFF {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return full
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return "check the path, and the permissions of the file and its folder"
	case sqlite3.SQLITE_NOTADB:
		return "name an SQLite file, or a server as " + urlForm
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		return "in Towline's URL, that is cleartext=true"
	case misnamed:
		return "use a host that the certificate names, or check only its authority with tls=verify-ca and tls-ca=FILE"
	case IsDenied(err):
		return "check the name, or ask for the privilege with GRANT"
	case IsReadOnly(err):
		return "the server is read-only: name the primary, or wait until it takes writes"
	case untrusted:
		return "name the server's authority with tls-ca=FILE in the URL, or use tls=skip-verify"
	case unreachable(err):
		return "check the host and the port, and that the server is running"
	}
	return ""
}
