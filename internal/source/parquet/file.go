package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"

	"github.com/towline/towline/internal/source"
)

const (
	// localBuffer is how much of a column is read at a time.
	localBuffer = 64 << 10
	// From a server each read is a request, so the columns share distantBuffers, up to maxDistantBuffer each.
	distantBuffers, maxDistantBuffer = 32 << 20, 4 << 20
	// maxFooter bounds the memory for the list of row groups, which takes about ten times its size.
	maxFooter = 128 << 20
)

// file is an open Parquet file.
type file struct {
	*parquet.File
	content source.Content
	distant bool
	// footerHash identifies the file by its schema, sizes and statistics. Two files can have the same one,
	// if they differ in a few values.
	footerHash uint64

	footer  []byte                // the end of the file, while it is being opened
	failure atomic.Pointer[error] // of a read
}

// refusal is an error about a file that need not be damaged.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// open reads the footer.
func (f *file) open() (err error) {
	const tailSize, least = 8, 12 // the footer's length and a magic; with the magic at the start
	size := f.content.Size()
	tail := make([]byte, tailSize)
	if size >= least {
		if _, err := f.ReadAt(tail, size-tailSize); err != nil {
			return err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch magic := string(tail[4:]); {
	case magic == "PARE":
		return refusef("this Parquet file is encrypted; write it again without that")
	case magic != "PAR1" || length > size-least:
		return refusef("this is not a whole Parquet file; get the whole file, or name its real format with --format")
	case length > maxFooter:
		return refusef("its footer is larger than the limit of %d MiB; write it with larger row groups", maxFooter>>20)
	}
	footer := make([]byte, length+tailSize)
	if _, err := f.ReadAt(footer, size-int64(len(footer))); err != nil {
		return err
	}
	f.footer, f.footerHash = footer, xxhash.Sum64(footer)
	f.File, err = parquet.OpenFile(f, size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true),
		parquet.SkipBloomFilters(true), parquet.ReadBufferSize(localBuffer), checkedCodecs)
	f.footer = nil
	return err
}

// ReadAt remembers a failure, which the library would turn into one of its own.
func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if start := f.content.Size() - int64(len(f.footer)); f.footer != nil && offset >= start {
		return bytes.NewReader(f.footer).ReadAt(p, offset-start)
	}
	if offset < 0 {
		return 0, io.EOF
	}
	n, err := f.content.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	if err != io.EOF { //nolint:errorlint // a wrapped one is a lost connection
		f.failure.CompareAndSwap(nil, &err)
	}
	return n, err
}

// forColumn returns what one of so many columns reads its chunk through, which ends at end.
func (f *file) forColumn(columns int, end int64) io.ReaderAt {
	if !f.distant {
		return f
	}
	return &readAhead{from: f, end: end, size: min(max(distantBuffers/columns, localBuffer), maxDistantBuffer)}
}

// readAhead turns small reads that follow each other into few large ones.
type readAhead struct {
	from   io.ReaderAt
	end    int64
	size   int
	offset int64 // of held
	held   []byte
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) >= r.size || offset+int64(len(p)) > r.end {
		return r.from.ReadAt(p, offset)
	}
	if offset < r.offset || offset+int64(len(p)) > r.offset+int64(len(r.held)) {
		size := int(min(int64(r.size), r.end-offset))
		r.offset, r.held = offset, slices.Grow(r.held[:0], size)[:size]
		if _, err := r.from.ReadAt(r.held, offset); err != nil {
			r.held = nil
			return 0, err
		}
	}
	return copy(p, r.held[offset-r.offset:]), nil
}

// guard runs work that reads the file, and explains its error. The end of ctx closes the file.
func (f *file) guard(ctx context.Context, work func() error) error {
	defer context.AfterFunc(ctx, func() { _ = f.content.Close() })()
	err := recovered(work)
	_, refused := errors.AsType[refusal](err)
	switch failure := f.failure.Load(); {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case failure != nil:
		return *failure
	case refused || errors.Is(err, source.ErrChanged):
		return err
	}
	return fmt.Errorf("the Parquet file is damaged (%.200s); get it again", strings.ToValidUTF8(err.Error(), "?"))
}

// recovered returns the panic of work as an error. The library trusts some of a file's lengths.
func recovered(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return work()
}
