// Package feeds runs named jobs on schedules, for `streamer serve`: it reads the feeds file, decides
// what is due, and shares the work with other instances through the ledger's leases. It does not
// know what a feed's options mean; that is its Runner's part.
//
// It may import job, database and ledger.
package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
)

// Runner is `streamer run`, for feeds. It must be safe for concurrent use.
type Runner interface {
	// Check says what is wrong with the options, without reading a source or touching a database.
	// An error made by Option.Errorf is reported with that option's line.
	Check(sources []string, options []Option) error
	// Run runs a feed's job, whose --name is feed, until it ends or ctx does. The run is good if
	// the error is nil and the receipt's state is Done.
	Run(ctx context.Context, feed string, sources []string, options []Option) (job.Receipt, error)
}

// Option is a flag of `streamer run`.
type Option struct {
	Name   string   // without dashes
	Values []string // as if the flag were given once for each
	Line   int      // in the feeds file
}

// Errorf returns an error that is about this option.
func (o Option) Errorf(format string, args ...any) error { return errorAt(o.Line, format, args...) }

// lineError is a fault at a line of the feeds file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line: line, message: fmt.Sprintf(format, args...)}
}

// placed gives err its place in the file at path, which is line unless it has its own.
func placed(path string, line int, err error) error {
	if e, ok := errors.AsType[*lineError](err); ok {
		line = e.line
	}
	return job.Usagef("%s:%d: %s", path, line, err)
}

// feed is one feed, with every placeholder filled in.
type feed struct {
	name     string
	line     int
	sources  []string
	options  []Option
	schedule schedule
	webhook  string
	secrets  secrets
	// broken says why a row of for_each gives no feed that can run. It then fails like any other,
	// so that it shows in the history and calls the webhook.
	broken error
}

// digest changes when the feed's job does. Secrets stay out of it, since it is stored.
func (f feed) digest() string {
	texts := slices.Clone(f.sources)
	for _, o := range f.options {
		texts = append(append(texts, o.Name), o.Values...)
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(f.secrets.hide(strings.Join(texts, "\n"))))
}

// target names the feed's table, for people.
func (f feed) target() string {
	for _, o := range f.options {
		if o.Name == "table" && len(o.Values) > 0 {
			return f.secrets.hide(o.Values[0])
		}
	}
	return ""
}
