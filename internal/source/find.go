package source

import (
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
	"github.com/towline/towline/internal/source/remote"
)

// Find returns the sources that reading names, with folders, globs and zip archives expanded in
// a stable order. A file that is reached by several paths comes once. The caller closes each.
//
// Errors of Find, of its sources and of their readers start with the source's name.
func Find(ctx context.Context, reading job.Reading) ([]Source, error) {
	o, err := newOptions(reading)
	if err != nil {
		return nil, err
	}
	f := finder{
		options: o, files: map[fileKey][]fs.FileInfo{}, names: map[string]bool{},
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
		err = o.checkHeeded(f.found)
	case f.met > 0:
		err = placed(reading.Sources[0], errors.New("found no file to read but the database of --db"))
	}
	if err != nil {
		for _, found := range f.found {
			_ = found.Close()
		}
		return nil, err
	}
	return f.found, nil
}

type finder struct {
	options   *options
	database  string // Reading.Database, absolute and without links
	found     []Source
	met       int // files, with those that came before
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
		return placed(name, err)
	}
	if err == nil && f.met == before {
		return placed(name, errors.New("found no file to read"))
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
		return job.Usagef("two URLs are both called %s without their secrets; load each in a job of its own, with --name", name)
	}
	f.addresses[name] = address
	return f.addStream(ctx, name, filename, func(ctx context.Context) (io.ReadCloser, int64, error) {
		return remote.Open(ctx, address, f.options.Remote)
	})
}

func (f *finder) addGlob(ctx context.Context, pattern string) error {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return placed(pattern, err)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if isLitter(filepath.Base(match)) {
			continue
		}
		if err := f.addPath(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

// isLitter reports whether a file is one that Towline, Excel or a desktop leaves lying about.
func isLitter(name string) bool {
	return isPartOf(name, "towline.db") || strings.HasPrefix(name, "~$") || slices.Contains([]string{"Thumbs.db", "desktop.ini", "__MACOSX"}, name)
}

// isPartOf reports whether a file is an SQLite database, or one that SQLite keeps beside it.
func isPartOf(name, database string) bool {
	suffix, ok := strings.CutPrefix(name, database)
	return ok && slices.Contains([]string{"", "-wal", "-shm", "-journal"}, suffix)
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || isLitter(name) }

func (f *finder) addPath(ctx context.Context, name string) error {
	info, err := os.Stat(name)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return placed(name, err)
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
		return placed(name, err)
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
		return placed(name, err)
	}
	if isPartOf(resolved, f.database) || !f.isNew(info) {
		f.met++
		return nil
	}
	id := job.Source{Name: filepath.ToSlash(name), Path: resolved}
	disk, err := newDiskFile(name)
	if err != nil {
		return placed(name, err)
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
	return f.addOrigin(ctx, job.Source{Name: name}, filename, newTape(ctx, dial))
}

func (f *finder) addOrigin(ctx context.Context, id job.Source, filename string, from origin) error {
	if extensionOf(filename) == ".zip" && f.options.format != XLSX {
		return f.addArchive(ctx, id, from, "")
	}
	return f.addSource(id, filename, from)
}

func (f *finder) addSource(id job.Source, filename string, from origin) error {
	k, err := f.options.kindOf(filename)
	if err != nil {
		_ = from.Close()
		return placed(id.Name, err)
	}
	f.met++
	whole := &file{id: id, kind: k, options: f.options, origin: from}
	f.found = append(f.found, whole.perSheet()...)
	return nil
}
