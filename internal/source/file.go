package source

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/towline/towline/internal/job"
)

// origin is where a source's bytes come from.
type origin interface {
	// open returns the bytes from their start. It does not wait for them.
	open() (io.ReadCloser, error)
	size() int64 // -1 if unknown
	Close() error
}

// counter counts the bytes that are read through it.
type counter struct {
	from io.Reader
	n    atomic.Int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.n.Add(int64(n))
	return n, err
}

// file is a source that is made of bytes: a file, a member of an archive, a pipe or a URL.
type file struct {
	id      job.Source
	kind    kind
	options *options
	origin  origin

	unmerged atomic.Bool // its sheet was seen to have no merged cells
}

func (f *file) ID() job.Source { return f.id }
func (f *file) Format() Format { return f.kind.format }
func (f *file) Close() error   { return f.origin.Close() }
func (f *file) Size() int64    { return f.origin.size() }

func (f *file) Keep(context.Context) error {
	if once, ok := f.origin.(*tape); ok {
		if err := once.keep(); err != nil {
			return placed(f.id.Name, err)
		}
	}
	return nil
}

func (f *file) Open(ctx context.Context, from job.Watermark) (Reader, error) {
	r, err := f.open(ctx, from)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (f *file) open(ctx context.Context, from job.Watermark) (*reader, error) {
	raw, err := f.origin.open()
	if err != nil {
		return nil, placed(f.id.Name, err)
	}
	_, archived := f.origin.(member)
	r := &reader{
		name: f.id.Name, path: f.id.Path, from: from, live: !f.kind.compressed && !archived,
		line: 1, scale: 1, counted: &counter{from: raw}, onCut: func() {}, closers: []io.Closer{raw},
	}
	r.digest.Reset()
	start := func() error {
		if err := f.start(ctx, r); err != nil {
			return err
		}
		return r.resume(ctx)
	}
	if once, ok := f.origin.(*tape); ok {
		room := int64(maxUnkept)
		if f.kind.format == Lines { // they have no spellings to survey
			room = 0
		}
		r.onCut = func() { once.release(room) }
		err = interruptibly(ctx, start, r)
	} else if err = start(); err != nil {
		_ = r.Close()
	}
	if err != nil {
		return nil, placed(f.id.Name, err)
	}
	return r, nil
}

// interruptibly runs work, whose reads nothing can interrupt, and returns early when ctx ends.
// Unless it returns nil, opened is closed once work is over.
func interruptibly(ctx context.Context, work func() error, opened io.Closer) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		if err != nil {
			_ = opened.Close()
		}
		return err
	case <-ctx.Done():
		go func() {
			_ = errors.Join(<-done, opened.Close()) // nobody is left to hear of it
		}()
		return ctx.Err()
	}
}

// start reads as much of the source as it takes to know its layout, and readies r to cut it.
func (f *file) start(ctx context.Context, r *reader) error {
	in, err := decompress(newBuffer(r.counted, f.origin.size()), f.kind.compressed)
	if err != nil {
		return err
	}
	if err := checkSignature(in, f.kind, f.options); err != nil {
		return err
	}
	_, slow := f.origin.(*tape)
	r.layout.Format = f.kind.format
	switch f.kind.format {
	case CSV:
		return r.startCSV(ctx, in, f.kind, f.options, slow)
	case XML:
		return r.startXML(ctx, in, f.options, slow)
	case XLSX:
		return f.startSheet(ctx, r, in)
	case JSON, JSONL:
		return r.startJSON(ctx, in, f.options, slow)
	default:
		r.startLines(in, f.kind, f.options, slow)
		return nil
	}
}
