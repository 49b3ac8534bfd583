package files

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// sharedArchive closes an archive after its last member.
type sharedArchive struct {
	content io.Closer
	users   atomic.Int64
}

func (a *sharedArchive) hold() (release func() error) {
	a.users.Add(1)
	return sync.OnceValue(func() error {
		if a.users.Add(-1) == 0 {
			return a.content.Close()
		}
		return nil
	})
}

// member is the origin of a file in an archive.
type member struct {
	file    *zip.File
	release func() error
}

func (m member) size() int64  { return m.file.FileInfo().Size() }
func (m member) Close() error { return m.release() }

func (m member) open() (io.ReadCloser, error) {
	content, err := m.file.Open()
	if err != nil {
		return nil, damaged("zip", err)
	}
	return io.NopCloser(&decompressor{"zip", content, func() { _ = content.Close() }}), nil
}

// splitArchive reads a name such as a.zip/b.csv as an archive on disk and a glob for its members.
func splitArchive(name string) (archive, members string) {
	name = filepath.ToSlash(filepath.Clean(name))
	for at, c := range name {
		if c == '/' && extensionOf(name[:at]) == ".zip" {
			if info, err := os.Stat(name[:at]); err == nil && info.Mode().IsRegular() {
				return name[:at], name[at+1:]
			}
		}
	}
	return "", ""
}

func (f *finder) matchMembers(ctx context.Context, archive, members string) error {
	resolved, err := f.resolve(archive)
	if err != nil {
		return source.WithName(archive, err)
	}
	disk, err := newDiskFile(archive)
	if err != nil {
		return source.WithName(archive, err)
	}
	return f.addMatch(match{archive, time.Unix(0, disk.found.modified), func() error {
		return f.addArchive(ctx, job.Source{Name: archive, Path: resolved}, disk, members)
	}})
}

// addArchive adds the members that match a glob, or all that are not hidden, in order of name.
func (f *finder) addArchive(ctx context.Context, id job.Source, from origin, glob string) error {
	defer from.Close()
	stream, err := from.open()
	if err != nil {
		return source.WithName(id.Name, err)
	}
	defer stream.Close()
	var plain io.Reader = stream
	if once, ok := from.(*recordedStream); ok {
		once.limit(0)
	}
	if isSlow(from) {
		defer context.AfterFunc(ctx, func() { _ = from.Close() })()
		if plain, err = decompress(source.NewBuffer(stream, -1), false); err != nil { // as a web server may send it
			return source.WithName(id.Name, err)
		}
	}
	content, err := randomAccess(ctx, from, plain)
	if err != nil {
		return source.WithName(id.Name, err)
	}
	shared := &sharedArchive{content: content}
	release := shared.hold()
	defer func() { _ = release() }()
	archive, err := source.OpenZip(content)
	if err != nil {
		return source.WithName(id.Name, err)
	}

	files := slices.SortedStableFunc(slices.Values(archive.File), func(a, b *zip.File) int {
		return strings.Compare(memberName(a), memberName(b))
	})
	for i, file := range files {
		name := memberName(file)
		inner := job.Source{Name: id.Name + "/" + name}
		if id.Path != "" {
			inner.Path = id.Path + "/" + name
		}
		const encrypted = 1
		switch {
		case !file.Mode().IsRegular() || !isWanted(name, glob):
			continue
		case i > 0 && name == memberName(files[i-1]):
			return source.WithName(inner.Name,
				errors.New("the archive has two members of this name; unpack the one that is meant"))
		case file.Flags&encrypted != 0:
			return source.WithName(inner.Name, errors.New("it has a password; unpack it first"))
		case file.Method != zip.Store && file.Method != zip.Deflate:
			return source.WithName(inner.Name,
				errors.New("it is compressed by a method other than deflate; unpack it first"))
		case f.names[inner.Path]:
			f.named++
			continue
		}
		f.names[inner.Path] = inner.Path != ""
		if err := f.addSource(inner, name, member{file, shared.hold()}); err != nil {
			return err
		}
	}
	return nil
}

func memberName(file *zip.File) string {
	return strings.ToValidUTF8(path.Clean("/" + strings.ReplaceAll(file.Name, `\`, "/"))[1:], "_")
}

func isWanted(name, glob string) bool {
	if name == glob {
		return true
	}
	matches, _ := doublestar.Match(glob, name)
	return (glob == "" || matches || strings.HasPrefix(name, glob+"/")) &&
		!slices.ContainsFunc(strings.Split(name, "/"), isHidden)
}
