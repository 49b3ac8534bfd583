package files

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

func (f *finder) matchGlob(ctx context.Context, pattern string) error {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return source.WithName(pattern, err)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if isClutter(filepath.Base(match)) {
			continue
		}
		if err := f.matchPath(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

// clutter is what desktops leave in folders, and Spark and Hive beside their files.
var clutter = []string{
	"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS", "_temporary", "_metadata", "_common_metadata",
}

// isClutter reports whether a file is a by-product of Towline, Excel or the like, and so no source.
func isClutter(name string) bool {
	return isPartOf(name, "towline.db") || strings.HasPrefix(name, "~$") || slices.Contains(clutter, name)
}

// isPartOf reports whether a file is an SQLite database, or one that SQLite keeps beside it.
func isPartOf(name, database string) bool {
	suffix, ok := strings.CutPrefix(name, database)
	return ok && slices.Contains([]string{"", "-wal", "-shm", "-journal"}, suffix)
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || isClutter(name) }

func (f *finder) matchPath(ctx context.Context, name string) error {
	info, err := os.Stat(name)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return source.WithName(name, err)
	case info.IsDir():
		return f.matchFolder(ctx, name, info)
	case info.Mode().IsRegular():
		return f.matchFile(ctx, name, info)
	}
	return f.matchStream(ctx, name, func() (io.ReadCloser, error) { return os.Open(name) })
}

// fileKey is the same for all the paths of one file. Its size and time are for file systems that do not number files.
type fileKey struct {
	device, number uint64
	size, modified int64
}

// isNew reports whether a file or folder is met for the first time.
func (f *finder) isNew(name string, info fs.FileInfo) bool {
	key := fileKey{size: info.Size(), modified: info.ModTime().UnixNano()}
	var known bool
	if key.device, key.number, known = numberOf(name, info); known && f.files[key] {
		f.named++
		return false
	}
	f.files[key] = true
	return true
}

func (f *finder) matchFolder(ctx context.Context, name string, info fs.FileInfo) error {
	if !f.isNew(name, info) {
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
		if err := f.matchPath(ctx, filepath.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) matchFile(ctx context.Context, name string, info fs.FileInfo) error {
	resolved, err := f.resolve(name)
	if err != nil {
		return source.WithName(name, err)
	}
	if isPartOf(resolved, f.database) {
		f.named++
		return nil
	}
	id := job.Source{Name: filepath.ToSlash(name), Path: resolved}
	return f.addMatch(match{id.Name, info.ModTime(), func() error {
		if !f.isNew(name, info) {
			return nil
		}
		disk, err := newDiskFile(name)
		if err != nil {
			return source.WithName(name, err)
		}
		return f.addOrigin(ctx, id, id.Name, disk)
	}})
}

// resolve returns a file's absolute path without links. Each folder is resolved once.
func (f *finder) resolve(name string) (string, error) {
	if info, err := os.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return job.RealPath(name)
	}
	folder := filepath.Dir(name)
	if f.folders[folder] == "" {
		resolved, err := job.RealPath(folder)
		if err != nil {
			return "", err
		}
		f.folders[folder] = resolved
	}
	return filepath.Join(f.folders[folder], filepath.Base(name)), nil
}
