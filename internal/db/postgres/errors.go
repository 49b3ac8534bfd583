package postgres

import (
	"crypto/tls"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/db"
)

const (
	lockNotAvailable = "55P03"
	queryCanceled    = "57014"
	undefinedObject  = "42704"
)

// code returns the SQLSTATE of a server's error, and "" for any other.
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// fewTries is for a failure that either passes at once or never does.
const fewTries = 5

func (*dialect) Meaning(err error) *db.Error {
	e, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return meaningOfDriver(err)
	}
	meaning := &db.Error{Kind: kindOf(e), Message: e.Message}
	// The detail of any other class repeats the whole row.
	if e.Detail != "" && slices.Contains([]string{"23503", "23505", "23P01"}, e.Code) {
		meaning.Message += ": " + e.Detail
	}
	if e.ConstraintName == partitionRule {
		meaning.Message = "no partition of the table takes the row: " + e.Detail
	}
	if createdMeanwhile(e) || e.Code == queryCanceled {
		meaning.Kind, meaning.MaxTries = db.Transient, fewTries
	}
	meaning.Step = nextStep(e, meaning.Kind)
	return meaning
}

// nameColumn adds to the refusal of a lone row the columns whose value it quotes. A type's parser names none.
func nameColumn(err error, w db.Write) error {
	refusal, ok := errors.AsType[*db.Error](err)
	if !ok || refusal.Kind != db.Refused || len(w.Rows) != 1 {
		return err
	}
	var names []string
	for _, at := range w.Columns {
		c, quotedCell := w.Table.Columns[at], `: "`+string(w.Rows[0].At(at).Data)+`"`
		if c.Type.Literal != "" && strings.HasSuffix(refusal.Message, quotedCell) {
			names = append(names, c.Name)
		}
	}
	if names != nil {
		refusal.Message = strings.Join(names, " or ") + ": " + refusal.Message
	}
	return err
}

func meaningOfDriver(err error) *db.Error {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case !connecting:
		return nil
	case untrusted:
		return &db.Error{Kind: db.Failed, Step: "name the server's authority with sslrootcert=FILE in the URL, " +
			"and use a host that its certificate names or sslmode=verify-ca"}
	case strings.Contains(err.Error(), "read only connection"): // no host of the URL is the primary
		return &db.Error{Kind: db.NotPrimary, Step: db.StepPrimary}
	case errors.Is(err, io.EOF), errors.Is(err, pgconn.ErrConnClosed):
		return &db.Error{Kind: db.Transient}
	}
	return nil
}

// createdMeanwhile reports whether another session made the table that a statement was making.
func createdMeanwhile(e *pgconn.PgError) bool {
	return e.Code == "23505" && e.SchemaName == "pg_catalog" || e.Code == "42P07" || e.Code == "42710"
}

func kindOf(e *pgconn.PgError) db.Kind {
	switch e.Code {
	case "42P01":
		return db.MissingTable
	case "42501":
		if e.Routine == "ExecWithCheckOptions" { // a policy of row-level security
			return db.Refused
		}
		return db.Denied
	case "25006":
		return db.ReadOnly
	case "40001", "40P01", lockNotAvailable, "25P03", "25P04", "53300":
		return db.Transient
	case "08P01": // all of a pooler's own errors
		if slices.ContainsFunc(lastingInPooler, func(words string) bool { return strings.Contains(e.Message, words) }) {
			return db.Failed
		}
		return db.Transient
	case "23505", "23P01":
		return db.Duplicate
	case "54000", "54011":
		return db.TooLarge
	case "44000", "428C9": // a view's check option, a new value for an identity
		return db.Refused
	case "57P04": // the database was dropped
		return db.Failed
	}
	switch class := e.Code[:min(len(e.Code), 2)]; {
	case class == "22", class == "23", e.Routine == "exec_stmt_raise", e.Routine == "exec_stmt_assert":
		return db.Refused
	case class == "08", class == "57":
		return db.Transient
	case strings.HasPrefix(e.Where, "COPY ") && strings.Contains(e.Where, ", column "): // a type's own parser
		return db.Refused
	}
	return db.Failed
}

// lastingInPooler are the words of PgBouncer's errors that waiting does not mend, and of the server's with that code.
var lastingInPooler = []string{"authentication", "no such", "unsupported", "not allowed", "SSL required", "message"}

func nextStep(e *pgconn.PgError, kind db.Kind) string {
	switch e.Code {
	case "28P01":
		return "check the user and the password"
	case "28000":
		return "check the user, the server's pg_hba.conf, and sslmode in the URL"
	case "3D000":
		return "check its name, or make it with CREATE DATABASE"
	case "3F000":
		return "check the schema's name and search_path, or make it with CREATE SCHEMA"
	case "53100":
		return db.StepMakeRoom
	case queryCanceled:
		return "if that is the account's statement_timeout, raise it with ALTER ROLE"
	}
	return map[db.Kind]string{db.Denied: db.StepGrant, db.ReadOnly: db.StepPrimary}[kind]
}
