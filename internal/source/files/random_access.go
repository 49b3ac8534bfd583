package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/spool"
)

// randomAccess opens an origin for reading in any order or, if it cannot be, copies its stream.
func randomAccess(ctx context.Context, from origin, stream io.Reader) (source.Content, error) {
	disk, ok := from.(diskFile)
	if !ok {
		return spooled(ctx, stream)
	}
	file, err := os.Open(disk.path)
	if err != nil {
		return nil, err
	}
	return fixedFile{file, disk.found}, nil
}

// spooled returns a temporary copy of a stream.
func spooled(ctx context.Context, stream io.Reader) (source.Content, error) {
	copied := &spool.Spool{}
	defer context.AfterFunc(ctx, func() { _ = copied.Close() })()
	if _, err := io.Copy(copied, stream); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), copied.Close())
	}
	return copied, nil
}

// fixedFile is a file on disk that is read in any order, as a zip archive is. It cannot grow, so
// any write to it is a rewrite.
type fixedFile struct {
	file  *os.File
	found stamp
}

func (a fixedFile) Size() int64  { return a.found.size }
func (a fixedFile) Close() error { return a.file.Close() }

func (a fixedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, readErr := a.file.ReadAt(p, offset)
	now, err := stampOf(a.file)
	if err != nil {
		return 0, err
	}
	if now.size != a.found.size || now.modified != a.found.modified { // not stamp.changed, which a rename sets
		return 0, errRewritten
	}
	return n, readErr
}

// rangedFile is a file on a server, of which each read asks for a range.
type rangedFile struct {
	*io.SectionReader
	cancel context.CancelFunc
}

func newRangedFile(f *listedFile) *rangedFile {
	ctx, cancel := context.WithCancel(f.ctx)
	read := readerAt(func(p []byte, offset int64) (int, error) { return f.ReadAt(ctx, p, offset) })
	return &rangedFile{io.NewSectionReader(read, 0, f.size()), cancel}
}

func (f *rangedFile) Close() error {
	f.cancel()
	return nil
}

type readerAt func(p []byte, offset int64) (int, error)

func (read readerAt) ReadAt(p []byte, offset int64) (int, error) { return read(p, offset) }

// versionOf returns source.File.Version. A size and a time in seconds, as on FTP, are too little for one.
func versionOf(from origin) string {
	switch from := from.(type) {
	case diskFile:
		return fmt.Sprint(from.found.size, from.found.modified, from.found.changed)
	case *listedFile:
		if from.HasRanges() {
			return from.Listed.Version
		}
	}
	return ""
}
