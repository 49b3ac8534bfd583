package source

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/klauspost/compress/flate"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/spool"
)

// maxMembers bounds the sources that one archive becomes.
const maxMembers = 100_000

// openZip opens the archive on disk or, if that has no path, a spooled copy of stream: an
// archive's directory is at its end.
func openZip(ctx context.Context, disk diskFile, stream io.Reader) (*zip.Reader, io.Closer, error) {
	content, size, err := randomAccess(ctx, disk, stream)
	if err != nil {
		return nil, nil, err
	}
	archive, err := zip.NewReader(content, size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errors.New("this is not a whole zip archive or xlsx workbook; get the whole file, or name its real format with --format")
	}
	if err == nil || errors.Is(err, zip.ErrInsecurePath) { // names are only ever labels
		err = checkMembers(archive, size)
	}
	if err != nil {
		return nil, nil, errors.Join(err, content.Close())
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return archive, content, nil
}

type readerAtCloser interface {
	io.ReaderAt
	io.Closer
}

func randomAccess(ctx context.Context, disk diskFile, stream io.Reader) (readerAtCloser, int64, error) {
	if disk.path == "" {
		copied := &spool.Spool{}
		defer context.AfterFunc(ctx, func() { _ = copied.Close() })()
		size, err := io.Copy(copied, stream)
		if err != nil {
			return nil, 0, errors.Join(cmp.Or(ctx.Err(), err), copied.Close())
		}
		return copied, size, nil
	}
	file, err := os.Open(disk.path)
	if err != nil {
		return nil, 0, err
	}
	return archiveFile{file, disk.found}, disk.size(), nil
}

// checkMembers refuses a zip bomb whose members share their bytes. Without that trick an archive
// unpacks to at most about a thousand times its size, and is read in flat memory.
func checkMembers(archive *zip.Reader, size int64) error {
	if len(archive.File) > maxMembers {
		return fmt.Errorf("the archive has more than the limit of %d members; unpack it first", maxMembers)
	}
	left := uint64(size) //nolint:gosec // a size is not negative
	for _, member := range archive.File {
		if member.CompressedSize64 > left {
			return errors.New("the archive's members claim more bytes than it has; it is damaged, or a zip bomb")
		}
		left -= member.CompressedSize64
	}
	return nil
}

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
	return io.NopCloser(&unpacker{"zip", content, func() { _ = content.Close() }}), nil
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

func (f *finder) addMembers(ctx context.Context, archive, members string) error {
	resolved, err := f.resolve(archive)
	if err != nil {
		return placed(archive, err)
	}
	disk, err := newDiskFile(archive)
	if err != nil {
		return placed(archive, err)
	}
	return f.addArchive(ctx, job.Source{Name: archive, Path: resolved}, disk, members)
}

// addArchive adds the members that match a glob, or all that are not hidden, in order of name.
func (f *finder) addArchive(ctx context.Context, id job.Source, from origin, glob string) error {
	defer from.Close()
	stream, err := from.open()
	if err != nil {
		return placed(id.Name, err)
	}
	defer stream.Close()
	var plain io.Reader = stream
	if once, ok := from.(*tape); ok {
		once.release(0)
		defer context.AfterFunc(ctx, once.cancel)()
		if plain, err = decompress(newBuffer(stream, -1), false); err != nil { // as a web server may send it
			return placed(id.Name, err)
		}
	}
	disk, _ := from.(diskFile)
	archive, content, err := openZip(ctx, disk, plain)
	if err != nil {
		return placed(id.Name, err)
	}
	shared := &sharedArchive{content: content}
	release := shared.hold()
	defer func() { _ = release() }()

	files := slices.SortedStableFunc(slices.Values(archive.File), func(a, b *zip.File) int { return strings.Compare(memberName(a), memberName(b)) })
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
			return placed(inner.Name, errors.New("the archive has two members of this name; unpack the one that is meant"))
		case file.Flags&encrypted != 0:
			return placed(inner.Name, errors.New("it has a password; unpack it first"))
		case file.Method != zip.Store && file.Method != zip.Deflate:
			return placed(inner.Name, errors.New("it is compressed by a method other than deflate; unpack it first"))
		case f.names[inner.Path]:
			f.met++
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
	return (glob == "" || matches || strings.HasPrefix(name, glob+"/")) && !slices.ContainsFunc(strings.Split(name, "/"), isHidden)
}
