package source

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// lineError is a fault at one line of a source.
type lineError struct {
	line int64
	text string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.text) }

// ErrorAt returns an error about one line, which WithName turns into "name:line: text".
func ErrorAt(line int64, format string, args ...any) error {
	return &lineError{line: line, text: fmt.Sprintf(format, args...)}
}

// TooLong is the error for a record of more than MaxRecord bytes.
func TooLong(line int64) error {
	return ErrorAt(line, "the record is longer than the limit of %d MiB; "+
		"check that the file is in the format it is read as (--format)", MaxRecord>>20)
}

// TooManyFields is why a record of more than MaxFields fields is rejected.
var TooManyFields = fmt.Sprintf("the record has more than the limit of %d fields", MaxFields)

// listed is how many choices a message offers.
const listed = 8

// Choices collects the first few different values that a message offers for a flag.
type Choices []string

func (c *Choices) Add(choice string) {
	if len(*c) <= listed && !slices.Contains(*c, choice) {
		*c = append(*c, choice)
	}
}

// ListOf spells choices for a message.
func ListOf(choices []string) string {
	switch {
	case len(choices) == 0:
		return "none"
	case len(choices) > listed:
		return strings.Join(choices[:listed], ", ") + ", and more"
	}
	return strings.Join(choices, ", ")
}

// WithName puts a source's name, and the line if there is one, in front of an error.
func WithName(name string, err error) error {
	if err == nil {
		return nil
	}
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %s", name, at.line, at.text)
	}
	if strings.HasPrefix(err.Error(), name+": ") {
		return err
	}
	if path, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one is about some other file
		err = path.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
