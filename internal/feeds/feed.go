// Package feeds runs named jobs on schedules, for `streamer serve`: it reads the feeds file, decides
// what is due, and shares the work with other instances through the ledger's leases. It does not
// know what a feed's options mean; that is its Runner's part.
//
// It may import job, database, ledger and secret.
package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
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
	name     string // as it is shown and stored, with no variable's secret
	job      string // its --name
	line     int
	sources  []string
	options  []Option
	schedule schedule
	webhook  string
	filled   *expander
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
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(f.filled.undigested), longestFirst) {
		pairs = append(pairs, value, f.filled.undigested[value])
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(strings.NewReplacer(pairs...).Replace(strings.Join(texts, "\n"))))
}

// secrets finds the feed's secrets. That is left until they are needed, since thousands of feeds may be
// filled in at every tick.
func (f feed) secrets() secret.Set {
	set := append(f.filled.secrets(), secret.InFlag("on_failure", f.webhook)...)
	for _, source := range f.sources {
		set = append(set, secret.InFlag("", source)...)
	}
	for _, o := range f.options {
		for _, value := range o.Values {
			set = append(set, secret.InFlag(o.Name, value)...)
		}
	}
	return set.Except(f.name)
}

// masked returns an error that keeps its line, and can be shown while the feed's secrets are not held.
func (f feed) masked(err error) error {
	line := f.line
	if e, ok := errors.AsType[*lineError](err); ok {
		line = e.line
	}
	return errorAt(line, "%s", f.secrets().Mask(err.Error()))
}

// target names the feed's table, for people.
func (f feed) target() string {
	for _, o := range f.options {
		if o.Name == "table" && len(o.Values) > 0 {
			return f.filled.secrets().Mask(o.Values[0])
		}
	}
	return ""
}
