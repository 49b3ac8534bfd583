// Package feeds runs named jobs on schedules, for `streamer serve`: it reads the feeds file, decides
// what is due, and shares the work with other instances through the ledger's leases. Its Runner
// runs the jobs.
//
// It may import db, feeds/leases, job, options, phrase and secret.
package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// Runner is `streamer run`, for feeds. It must be safe for concurrent use.
type Runner interface {
	// Check says what is wrong with the options, without reading a source or touching a database.
	Check(o options.Job) error
	// Run runs a feed's job until it ends or ctx does. The run is good if the error is nil and the
	// receipt's state is Done.
	Run(ctx context.Context, o options.Job) (job.Receipt, error)
}

// Option is a key of a feed, as the file has it.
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
	entry    string // its name as the file has it
	path     string // of the feeds file
	line     int
	overdue  time.Duration
	after    []string // the feeds whose success it waits for
	sources  []string
	options  []Option
	schedule schedule
	webhook  string
	filled   *expander
	// broken says why a row of for_each gives no feed that can run. It then fails like any other,
	// so that it shows in the history and calls the webhook.
	broken error
}

// jobOptions returns the feed's job.
func (f feed) jobOptions() (options.Job, error) {
	made := options.Job{Name: f.job, Sources: f.sources}
	fields := map[string]*options.Field{}
	for _, field := range options.Fields(&made) {
		if field.Feed != "no" {
			fields[field.Name] = field
		}
	}
	for _, o := range f.options {
		field := fields[o.Name]
		if field == nil {
			hint := options.Suggest(slices.Sorted(maps.Keys(fields)), o.Name, "")
			return made, o.Errorf("a feed has no option %q%s", o.Name,
				cmp.Or(hint, "; `streamer run --help` lists them"))
		}
		if !field.Repeats() && len(o.Values) > 1 {
			return made, o.Errorf("%s takes one value", o.Name)
		}
		for _, value := range o.Values {
			if err := field.Set(value); err != nil {
				return made, o.Errorf("%s takes %s", o.Name, err)
			}
		}
	}
	return made, nil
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

// fault gives an error its place in the file. It can be shown while the feed's secrets are not held.
func (f feed) fault(err error) error {
	return &job.UsageError{Message: f.secrets().Mask(placed(f.path, f.line, err).Error())}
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
