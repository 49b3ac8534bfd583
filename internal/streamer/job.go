// Package streamer is the role that owns a run: it opens the job through a writer, cuts the
// sources into items for workers that ask, groups the results into batches for writers that
// ask, and finishes the job. It never sees the target.
//
// Start at run.attempt, which takes a run through its steps. The coordinator carries its messages.
//
// It may import bus, column, files, formats, function, job, mapping, moved, phrase, plan, protocol, query, record,
// retry, row, secret, source, transform and window, and never another role.
package streamer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
	"github.com/towline/towline/internal/source/query"
)

// Job is a spec whose sources have been found and whose defaults are filled in.
type Job struct {
	ID    string
	Label string // the sources, for people

	spec    job.Spec
	path    string // of the source, if that is one file
	inputs  []*input
	streams bool // some source is read as it comes, and may never end
	coord   atomic.Pointer[coordinator]
}

// New finds a job's sources. The caller closes the job.
func New(ctx context.Context, spec job.Spec) (*Job, error) {
	sources, err := find(ctx, spec.Reading)
	if err != nil {
		return nil, err
	}
	j := &Job{spec: spec, Label: fmt.Sprintf("%d files", len(sources))}
	for _, s := range sources {
		j.inputs = append(j.inputs, newInput(s, s.ID()))
		j.streams = j.streams || files.IsStream(s)
	}
	if len(sources) == 1 {
		j.Label, j.path = j.inputs[0].id.Name, j.inputs[0].id.Path
	}
	if err := cmp.Or(j.settleTarget(), j.nameSources()); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	var names []string
	for _, in := range j.inputs {
		names = append(names, cmp.Or(in.id.Path, in.id.Name))
	}
	slices.Sort(names)
	j.ID = digest(append([]string{j.spec.Target.Table, spec.Name, encode(spec.Target.Scope)}, names...))
	return j, nil
}

func find(ctx context.Context, reading job.Reading) ([]source.Source, error) {
	if reading.Query.SQL == "" {
		return files.Find(ctx, reading)
	}
	s, err := query.New(ctx, reading.Query)
	return []source.Source{s}, err
}

// nameSources applies --name to a job whose rows carry their source's name. Elsewhere a
// source keeps its own, which is where its rejects are to be found.
func (j *Job) nameSources() error {
	for _, in := range j.inputs {
		switch name := j.spec.Name; {
		case name == "" || !j.spec.Target.ByLine:
		case len(j.inputs) == 1 && !fromFolder(j.spec.Reading, in.id):
			in.id.Name = name
		default:
			in.id.Name = name + "/" + in.id.Name
		}
		if in.name = in.id.Name; !utf8.ValidString(in.name) {
			return job.Usagef("the name %q is not valid UTF-8; rename the file", in.id.Name)
		}
	}
	return nil
}

// fromFolder reports whether a job's only file came from a folder or a glob, which may hold other
// files tomorrow.
func fromFolder(reading job.Reading, id job.Source) bool {
	if id.Path == "" {
		return false
	}
	info, err := os.Stat(reading.Sources[0])
	return err != nil || info.IsDir()
}

// series names the job by its --name, or else by its sources as they were typed. A folder or a glob
// stays the same while its files come and go.
func (j *Job) series() string {
	if j.spec.Name != "" {
		return digest([]string{j.spec.Name})
	}
	if j.any(func(in *input) bool { return in.id.Path == "" }) {
		return j.ID // a URL's secrets may change
	}
	var paths []string
	for _, typed := range j.spec.Reading.Sources {
		absolute, _ := filepath.Abs(typed) // without a working directory no relative one was found
		paths = append(paths, absolute)
	}
	return digest(append(paths, ""))
}

func (j *Job) isQuery() bool { return j.spec.Reading.Query.SQL != "" }

// any reports whether some source passes a test.
func (j *Job) any(test func(*input) bool) bool { return slices.ContainsFunc(j.inputs, test) }

// allComplete reports whether earlier runs have committed all of every source.
func (j *Job) allComplete() bool {
	return !j.any(func(in *input) bool { return !in.complete })
}

// names returns what the ledger calls the sources.
func (j *Job) names() (names []string) {
	for _, in := range j.inputs {
		names = append(names, in.name)
	}
	return names
}

// Close lets go of the sources.
func (j *Job) Close() error {
	var errs []error
	for _, in := range j.inputs {
		errs = append(errs, in.closeReader(), in.source.Close())
	}
	return errors.Join(errs...)
}

// settleTarget names the table if the user did not.
func (j *Job) settleTarget() error {
	target := &j.spec.Target
	switch {
	case target.Discard:
	case j.asksForWeights():
		presetWeights(target)
	case target.Table != "":
	case j.isQuery():
		return job.Usagef("a query needs --table, or --discard to keep no rows")
	default:
		target.Table = stem(j.inputs[0].source.ID().Name)
		for _, in := range j.inputs {
			if target.Table == "" || stem(in.source.ID().Name) != target.Table {
				return job.Usagef("no table name follows from %s; name one with --table", j.Label)
			}
		}
	}
	return nil
}

// stem makes a table's name of a file's: what stands before its extensions, with anything but
// letters and digits as underscores.
func stem(name string) string {
	name, _, _ = strings.Cut(name, "?")
	name, _, _ = strings.Cut(path.Base(filepath.ToSlash(name)), ".")
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "_")
}
