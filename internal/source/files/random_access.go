package files

import (
	"cmp"
	"context"
	"errors"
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
