package job

import "errors"

// TakenOverError ends a run whose job, or one of whose sources, a later run has taken.
type TakenOverError string

func (e TakenOverError) Error() string { return string(e) }

// IsTakenOver reports whether err is, or wraps, a TakenOverError.
func IsTakenOver(err error) bool {
	_, is := errors.AsType[TakenOverError](err)
	return is
}
