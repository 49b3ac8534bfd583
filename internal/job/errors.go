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
