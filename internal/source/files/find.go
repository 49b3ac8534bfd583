// Package files finds the files, streams and URLs that a job names, unpacks them, and hands each to its
// format. It also recognises a file that was moved. It may import job, spool, source, cutter, formats and
// remote.
package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	"github.com/towline/towline/internal/source/remote"
)

// Find returns the sources that reading names, with folders, globs and zip archives expanded in
// a stable order. A file that is reached by several paths comes once. The caller closes each.
//
// Errors of Find, of its sources and of their readers start with the source's name.
func Find(ctx context.Context, reading job.Reading) ([]source.Source, error) {
	err := checkFlags(reading)
	if err != nil {
		return nil, err
	}
	f := finder{
		flags: &reading, files: map[fileKey]bool{}, names: map[string]bool{},
		addresses: map[string]string{}, folders: map[string]string{}, treatments: map[treatment]*treatment{},
	}
	if reading.Database != "" {
		f.database, _ = job.RealPath(reading.Database) // one that is missing is among no sources
	}
	for _, name := range reading.Sources {
		if err = f.add(ctx, name); err != nil {
			break
		}
	}
	switch {
	case err != nil:
	case len(f.found) > 0:
		f.readRotatedAlike()
		err = checkFlagsUsed(reading, f.found)
	case f.named > 0:
		err = source.WithName(reading.Sources[0], errors.New("found no file to read but the database of --db"))
	}
	if err != nil {
		for _, found := range f.found {
			_ = found.Close()
		}
		return nil, err
	}
	return f.found, nil
}

// FromStream returns a source that reads a stream once, as standard input is read. Its name gives its format.
func FromStream(ctx context.Context, name string, stream io.Reader, reading job.Reading) (source.Source, error) {
	fileType, err := typeOf(name, reading)
	if err = cmp.Or(checkFlags(reading), err); err != nil {
		return nil, err
	}
	from := newRecordedStream(ctx, func(context.Context) (io.ReadCloser, int64, error) {
		return io.NopCloser(stream), -1, nil
	})
	treated := &treatment{fileType: fileType, flags: &reading}
	return &file{treatment: treated, id: job.Source{Name: name}, origin: from}, nil
}

type finder struct {
	flags      *job.Reading
	database   string // Reading.Database, absolute and without links
	found      []source.Source
	matches    []match // with --newest, of the argument that is being added
	named      int     // how many files the arguments gave, also those that are left out as repeats
	files      map[fileKey]bool
	names      map[string]bool   // of the sources that are not files on disk
	addresses  map[string]string // of URLs, by name
	folders    map[string]string // as typed, to absolute and without links
	treatments map[treatment]*treatment
}

// share returns the one copy of a treatment.
func (f *finder) share(t treatment) *treatment {
	if f.treatments[t] == nil {
		f.treatments[t] = new(t)
	}
	return f.treatments[t]
}

// add adds the sources that one argument names.
func (f *finder) add(ctx context.Context, name string) error {
	before := f.named
	f.matches = nil
	_, err := os.Stat(name)
	archive, members := splitArchive(name)
	switch {
	case name == "-":
		err = f.matchStream(ctx, name, func() (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil })
	case err == nil:
		err = f.matchPath(ctx, filepath.Clean(name))
	case remote.Is(name):
		err = f.matchURL(ctx, name)
		name = remote.Name(name)
	case archive != "":
		err = f.matchMembers(ctx, archive, members)
	case strings.ContainsAny(name, "*?[{"):
		err = f.matchGlob(ctx, name)
	default:
		return source.WithName(name, err)
	}
	if err == nil {
		err = f.addNewest()
	}
	if err == nil && f.named == before {
		return source.WithName(name, errors.New("found no file to read"))
	}
	return err
}

// matchStream is for standard input and pipes.
func (f *finder) matchStream(ctx context.Context, name string, open func() (io.ReadCloser, error)) error {
	if !f.isNewName(name) {
		return nil
	}
	return f.addMatch(match{name: name, add: func() error {
		from := newRecordedStream(ctx, func(context.Context) (io.ReadCloser, int64, error) {
			pipe, err := open()
			return pipe, -1, err
		})
		return f.addOrigin(ctx, job.Source{Name: name}, name, from)
	}})
}

// isNewName reports whether a source that is not on disk is met for the first time.
func (f *finder) isNewName(name string) bool {
	known := f.names[name]
	if f.names[name] = true; known {
		f.named++
	}
	return !known
}

func (f *finder) addOrigin(ctx context.Context, id job.Source, filename string, from origin) error {
	stated := formats.Named(f.flags.Format)
	isWorkbook := stated != nil && stated.Traits().Uses("--sheet")
	if extensionOf(filename) == ".zip" && !isWorkbook {
		return f.addArchive(ctx, id, from, "")
	}
	return f.addSource(id, filename, from)
}

// addSource adds a file or, with --sheet, each of its named sheets. The first keeps the file's name, and so
// its watermark when another is added. The others are called like book.xlsx[Sheet2].
func (f *finder) addSource(id job.Source, filename string, from origin) error {
	fileType, err := typeOf(filename, *f.flags)
	if err != nil {
		_ = from.Close()
		return source.WithName(id.Name, err)
	}
	f.named++
	sheets := []string{""}
	if len(f.flags.Sheets) > 0 && fileType.format.Traits().Uses("--sheet") {
		sheets = f.flags.Sheets
	}
	for i, sheet := range sheets {
		treated := f.share(treatment{fileType: fileType, flags: f.flags, sheet: sheet})
		own := &file{treatment: treated, id: id, origin: from}
		if i > 0 {
			own.id.Name += "[" + sheet + "]"
		}
		if i > 0 && id.Path != "" {
			own.id.Path += "[" + sheet + "]"
		}
		f.found = append(f.found, own)
	}
	if once, ok := from.(*recordedStream); ok && len(sheets) > 1 {
		_ = once.keep() // it fails only for a stream that was read
	}
	return nil
}
