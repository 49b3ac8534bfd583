package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
)

// Outcome is what an error calls for.
type Outcome int

// The outcomes.
const (
	Stop   Outcome = iota // trying again would not help
	Redo                  // roll back and try again; a COMMIT may have happened
	Reject                // a row is at fault, and the transaction lives on after Undo
)

// Kind is what went wrong.
type Kind int

// The kinds. Those up to Denied call for Stop, those up to ReadOnly for Redo, and the others for Reject.
const (
	Failed       Kind = iota + 1 // any other failure that will last
	MissingTable                 // a statement named a table that does not exist
	Denied                       // the user lacks a privilege

	Transient  // a conflict of locks, a lost connection, a server that is full or starting
	NotPrimary // the server is not the one to write to, or soon may not be
	ReadOnly   // it takes no writes

	Refused   // a constraint, a trigger or a type refused a row
	Duplicate // a unique index did
	TooLarge  // a row is larger than the database allows
	Altered   // a statement succeeded, but did not store each row as it was sent
)

// Error is an error whose meaning is known.
type Error struct {
	Kind    Kind
	Message string // the database's own words, without its codes
	Step    string // what the user should do next, if there is a usual thing
	// MaxTries, unless it is 0, is how many errors like this Retry takes before it gives up.
	MaxTries int
	Err      error // the driver's; nil for a fault that Towline found
}

func (e *Error) Error() string {
	text := e.Message
	if e.Err != nil {
		text = e.Err.Error()
	}
	if e.Step != "" {
		return text + "; " + e.Step
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// ErrRedo marks a passing failure of something that a transaction waited for.
var ErrRedo = &Error{Kind: Transient, Message: "trying again"}

// Translate gives an error of the driver its meaning. Only a dialect that uses the driver itself needs to call it.
func (db *DB) Translate(err error) error {
	if err == nil || KindOf(err) != 0 {
		return err
	}
	e := db.Meaning(err)
	if e == nil {
		e = meaningOfLink(err)
	}
	if e == nil {
		return err
	}
	e.Err = err
	return e
}

func meaningOfLink(err error) *Error {
	op, failed := errors.AsType[*net.OpError](err)
	switch {
	case failed && op.Op != "remote error", errors.Is(err, errNoAnswer): // a remote error is a TLS alert
		return &Error{Kind: Transient, Step: "check the host and the port, and that the server is running"}
	case errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone), errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Kind: Transient}
	}
	return nil
}

// KindOf returns 0 for an error that is no Error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}

// Classify is the one place that decides what an error calls for.
func Classify(err error) Outcome {
	switch kind := KindOf(err); {
	case kind <= Denied, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Stop
	case kind <= ReadOnly:
		return Redo
	}
	return Reject
}

// IsReject reports whether a row is at fault.
func IsReject(err error) bool { return Classify(err) == Reject }

// IsAnswer reports whether the database has turned a statement down, and would do so again.
func IsAnswer(err error) bool { return KindOf(err) != 0 && Classify(err) != Redo }

// IsDuplicate reports whether a unique index refused a row.
func IsDuplicate(err error) bool { return KindOf(err) == Duplicate }

// IsMissingTable reports whether a statement named a table that does not exist.
func IsMissingTable(err error) bool { return KindOf(err) == MissingTable }

// IsReadOnly reports whether the server takes no writes.
func IsReadOnly(err error) bool { return KindOf(err) == ReadOnly }

// IsDenied reports whether the user lacks a privilege.
func IsDenied(err error) bool { return KindOf(err) == Denied }

// Message returns the database's own words for an error, without its codes.
func Message(err error) string {
	if e, ok := errors.AsType[*Error](err); ok && e.Message != "" {
		return e.Message
	}
	return err.Error()
}

// Steps that more than one dialect advises.
const (
	StepMakeRoom = "the database's disk may be full: make room, then run the same command to resume"
	StepGrant    = "check the name, or ask for the privilege with GRANT"
	StepPrimary  = "the server is read-only: name the primary, or wait until it takes writes"
)
