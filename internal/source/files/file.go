package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// origin is where a source's bytes come from.
type origin interface {
	// open returns the bytes from their start. It does not wait for them.
	open() (io.ReadCloser, error)
	size() int64 // -1 if unknown
	Close() error
}

// isSlow reports whether a read from an origin may wait without end.
func isSlow(from origin) bool {
	switch from.(type) {
	case *recordedStream, *listedFile:
		return true
	}
	return false
}

// file is a source that is made of bytes: a file, a member of an archive, a pipe or a URL.
type file struct {
	*treatment
	id     job.Source
	origin origin
	cache  atomic.Value // its format's
}

// treatment is how a file is read. A job's files share a few, since there may be very many of them.
type treatment struct {
	fileType fileType
	flags    *job.Reading
	sheet    string           // the one of flags.Sheets that the file stands for
	evidence *source.Evidence // nil if there is none
}

func (f *file) ID() job.Source        { return f.id }
func (f *file) Traits() source.Traits { return f.fileType.format.Traits() }
func (f *file) Close() error          { return f.origin.Close() }
func (f *file) Size() int64           { return f.origin.size() }

// Expect gives a source its evidence, before it is opened. Others of the same Find may get it too.
func Expect(s source.Source, evidence *source.Evidence) {
	if f, ok := s.(*file); ok {
		f.evidence = evidence
	}
}

func (f *file) Keep(context.Context) error {
	if once, ok := f.origin.(*recordedStream); ok {
		return source.WithName(f.id.Name, once.keep())
	}
	return nil
}

func (f *file) Open(ctx context.Context, from job.Watermark) (source.Reader, error) {
	r, err := f.open(ctx, from)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (f *file) open(ctx context.Context, from job.Watermark) (*reader, error) {
	raw, err := f.openOrigin()
	if err != nil {
		return nil, source.WithName(f.id.Name, err)
	}
	r := &reader{file: f, raw: raw}
	start := func() (err error) {
		if r.FileReader, err = f.start(ctx, raw, from); err != nil {
			_ = raw.Close()
		}
		return err
	}
	if isSlow(f.origin) {
		err = interruptibly(ctx, start, r)
	} else {
		err = start()
	}
	if err != nil {
		return nil, source.WithName(f.id.Name, err)
	}
	return r, nil
}

// ranges returns the file as it is read by ranges, or nil if it is not.
func (f *file) ranges() *rangedFile {
	listed, ok := f.origin.(*listedFile)
	if !ok || !listed.HasRanges() || !f.Traits().Columnar || f.fileType.compressed {
		return nil
	}
	return newRangedFile(listed)
}

func (f *file) openOrigin() (io.ReadCloser, error) {
	if ranged := f.ranges(); ranged != nil { // only its first bytes are looked at, so no download starts
		return ranged, nil
	}
	return f.origin.open()
}

// interruptibly runs open, whose reads nothing can interrupt, and returns early when ctx ends. If open
// succeeds after that, what it opened is closed.
func interruptibly(ctx context.Context, open func() error, opened io.Closer) error {
	done := make(chan error, 1)
	go func() { done <- open() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		go func() {
			if <-done == nil {
				_ = opened.Close() // nobody is left to hear of its error
			}
		}()
		return ctx.Err()
	}
}

// start hands the file's bytes to its format, decompressed.
func (f *file) start(ctx context.Context, raw io.Reader, from job.Watermark) (source.FileReader, error) {
	counted := &source.Counter{From: raw}
	stored := source.NewBuffer(counted, f.origin.size())
	in, err := decompress(stored, f.fileType.compressed)
	if err != nil {
		return nil, err
	}
	if err := f.checkSignature(in); err != nil {
		return nil, err
	}
	_, archived := f.origin.(member)
	return f.fileType.format.Open(ctx, &source.File{
		ID: f.id, Extension: f.fileType.extension, From: from, Flags: *f.flags, Sheet: f.sheet,
		Evidence: *cmp.Or(f.evidence, &source.Evidence{}),
		Bytes:    in, Size: f.origin.size, Consumed: counted.Count, Cache: &f.cache, Version: versionOf(f.origin),
		Slow: isSlow(f.origin), Appendable: !f.fileType.compressed && !archived,
		RandomAccess: func(ctx context.Context) (source.Content, error) {
			if in != stored {
				return spooled(ctx, in)
			}
			if ranged := f.ranges(); ranged != nil {
				return ranged, nil
			}
			return randomAccess(ctx, f.origin, in)
		},
	})
}

// reader puts the file's name in front of the errors of its format's reader.
type reader struct {
	source.FileReader
	file *file
	raw  io.Closer
}

func (r *reader) Sample(ctx context.Context) (source.Cut, error) {
	cut, err := r.FileReader.Sample(ctx)
	return cut, source.WithName(r.file.id.Name, err)
}

func (r *reader) Cut(ctx context.Context, limit source.Limit) (source.Cut, error) {
	if once, ok := r.file.origin.(*recordedStream); ok {
		room := int64(maxUnkept)
		if r.file.Traits().Plain { // it has no spellings to survey
			room = 0
		}
		once.limit(room)
	}
	cut, err := r.FileReader.Cut(ctx, limit)
	return cut, source.WithName(r.file.id.Name, err)
}

func (r *reader) Close() error { return errors.Join(r.raw.Close(), r.FileReader.Close()) }
