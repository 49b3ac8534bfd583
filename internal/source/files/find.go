// Package files finds the files, streams and URLs that a job names, unpacks them, and hands each to its
// format. It also recognises a file that was moved. It may import job, spool, source, cutter, formats and
// remote.
package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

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
		flags: reading, files: map[fileKey][]fs.FileInfo{}, names: map[string]bool{},
		addresses: map[string]string{}, folders: map[string]string{},
	}
	if reading.Database != "" {
		f.database, _ = realPath(reading.Database) // one that is missing is among no sources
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
	case f.met > 0:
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
	return &file{id: job.Source{Name: name}, fileType: fileType, origin: from, flags: reading}, nil
}

type finder struct {
	flags     job.Reading
	database  string // Reading.Database, absolute and without links
	found     []source.Source
	met       int // how many files were named, also those that are left out as repeats
	files     map[fileKey][]fs.FileInfo
	names     map[string]bool   // of the sources that are not files on disk
	addresses map[string]string // of URLs, by name
	folders   map[string]string // as typed, to absolute and without links
}

// fileKey narrows down which files os.SameFile must compare.
type fileKey struct{ size, modified int64 }

func (f *finder) add(ctx context.Context, name string) error {
	if name == "-" {
		return f.addStream(ctx, name, name, func(context.Context) (io.ReadCloser, int64, error) {
			return io.NopCloser(os.Stdin), -1, nil
		})
	}
	if remote.Is(name) {
		return f.addURL(ctx, name)
	}
	before := f.met
	_, err := os.Stat(name)
	archive, members := splitArchive(name)
	switch {
	case err == nil:
		err = f.addPath(ctx, filepath.Clean(name))
	case archive != "":
		err = f.addMembers(ctx, archive, members)
	case strings.ContainsAny(name, "*?[{"):
		err = f.addGlob(ctx, name)
	default:
		return source.WithName(name, err)
	}
	if err == nil && f.met == before {
		return source.WithName(name, errors.New("found no file to read"))
	}
	return err
}

func (f *finder) addURL(ctx context.Context, address string) error {
	var filename string
	if parsed, err := url.Parse(address); err == nil { // remote.Open explains one that is not valid
		filename = parsed.Path
	}
	name := remote.Name(address)
	if f.names[name] && f.addresses[name] != address {
		return job.Usagef("two URLs are both called %s without their secrets; "+
			"load each in a job of its own, with --name", name)
	}
	f.addresses[name] = address
	return f.addStream(ctx, name, filename, func(ctx context.Context) (io.ReadCloser, int64, error) {
		return remote.Open(ctx, address, f.flags.Remote)
	})
}

func (f *finder) addGlob(ctx context.Context, pattern string) error {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return source.WithName(pattern, err)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if isClutter(filepath.Base(match)) {
			continue
		}
		if err := f.addPath(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

// isClutter reports whether a file is a by-product of Towline, Excel or a desktop, and so no source.
func isClutter(name string) bool {
	return isPartOf(name, "towline.db") || strings.HasPrefix(name, "~$") ||
		slices.Contains([]string{"Thumbs.db", "desktop.ini", "__MACOSX"}, name)
}

// isPartOf reports whether a file is an SQLite database, or one that SQLite keeps beside it.
func isPartOf(name, database string) bool {
	suffix, ok := strings.CutPrefix(name, database)
	return ok && slices.Contains([]string{"", "-wal", "-shm", "-journal"}, suffix)
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || isClutter(name) }

func (f *finder) addPath(ctx context.Context, name string) error {
	info, err := os.Stat(name)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return source.WithName(name, err)
	case info.IsDir():
		return f.addFolder(ctx, name, info)
	case info.Mode().IsRegular():
		return f.addFile(ctx, name, info)
	}
	return f.addStream(ctx, name, name, func(context.Context) (io.ReadCloser, int64, error) {
		pipe, err := os.Open(name)
		return pipe, -1, err
	})
}

// isNew reports whether a file or folder is met for the first time.
func (f *finder) isNew(info fs.FileInfo) bool {
	key := fileKey{info.Size(), info.ModTime().UnixNano()}
	if slices.ContainsFunc(f.files[key], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return false
	}
	f.files[key] = append(f.files[key], info)
	return true
}

func (f *finder) addFolder(ctx context.Context, name string, info fs.FileInfo) error {
	if !f.isNew(info) {
		f.met++
		return nil
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return source.WithName(name, err)
	}
	for _, entry := range entries {
		// A pipe or a device that nobody named would make the job wait for ever.
		if isHidden(entry.Name()) || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			continue
		}
		if err := f.addPath(ctx, filepath.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) addFile(ctx context.Context, name string, info fs.FileInfo) error {
	resolved, err := f.resolve(name)
	if err != nil {
		return source.WithName(name, err)
	}
	if isPartOf(resolved, f.database) || !f.isNew(info) {
		f.met++
		return nil
	}
	id := job.Source{Name: filepath.ToSlash(name), Path: resolved}
	disk, err := newDiskFile(name)
	if err != nil {
		return source.WithName(name, err)
	}
	return f.addOrigin(ctx, id, id.Name, disk)
}

// resolve returns a file's absolute path without links. Each folder is resolved once.
func (f *finder) resolve(name string) (string, error) {
	if info, err := os.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return realPath(name)
	}
	folder := filepath.Dir(name)
	if f.folders[folder] == "" {
		resolved, err := realPath(folder)
		if err != nil {
			return "", err
		}
		f.folders[folder] = resolved
	}
	return filepath.Join(f.folders[folder], filepath.Base(name)), nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// addStream adds what can be read only once. filename is what its format is judged by.
func (f *finder) addStream(ctx context.Context, name, filename string, dial dial) error {
	if f.names[name] {
		f.met++
		return nil
	}
	f.names[name] = true
	return f.addOrigin(ctx, job.Source{Name: name}, filename, newRecordedStream(ctx, dial))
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
	fileType, err := typeOf(filename, f.flags)
	if err != nil {
		_ = from.Close()
		return source.WithName(id.Name, err)
	}
	f.met++
	sheets := []string{""}
	if len(f.flags.Sheets) > 0 && fileType.format.Traits().Uses("--sheet") {
		sheets = f.flags.Sheets
	}
	for i, sheet := range sheets {
		own := &file{id: id, fileType: fileType, origin: from, flags: f.flags, sheet: sheet}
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
