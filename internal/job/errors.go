package job

import (
	"errors"
	"fmt"
)

// UsageError is a command that cannot work as typed. It ends a program with status 2.
type UsageError struct{ Message string }

func (e *UsageError) Error() string { return e.Message }

// Usagef returns a UsageError.
func Usagef(format string, args ...any) error {
	return &UsageError{Message: fmt.Sprintf(format, args...)}
}

// IsUsage reports whether err is, or wraps, a UsageError.
func IsUsage(err error) bool {
	_, is := errors.AsType[*UsageError](err)
	return is
}

// TakenOverError ends a run whose job, or one of whose sources, a later run has taken.
type TakenOverError string

func (e TakenOverError) Error() string { return string(e) }

// IsTakenOver reports whether err is, or wraps, a TakenOverError.
func IsTakenOver(err error) bool {
	_, is := errors.AsType[TakenOverError](err)
	return is
}
