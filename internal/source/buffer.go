package source

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"
)

const (
	// ReadSize is how much a buffer asks for at a time, unless its source is smaller.
	ReadSize = 128 << 10
)

// Buffer holds the bytes of a stream that were read and not yet used.
type Buffer struct {
	from io.Reader
	buf  []byte
	pos  int
	err  error // why nothing more will come; io.EOF at a clean end
	// Slow marks a stream whose reads may wait without end, such as a pipe. Fill does them on
	// another goroutine, and pending is the one that has not returned yet.
	Slow    bool
	pending chan readResult
	// beforeRead, if set, is called before each read that may wait, to flush what the data so far gave.
	BeforeRead func() error
}

type readResult struct {
	n   int
	err error
}

// NewBuffer returns a buffer over a stream of about size bytes, or -1.
func NewBuffer(from io.Reader, size int64) *Buffer {
	const least = 512
	if size < 0 || size > ReadSize {
		size = ReadSize
	}
	return &Buffer{from: from, buf: make([]byte, 0, size+least)}
}

// BufferOf returns a buffer that holds data, after which its stream stops with end.
func BufferOf(data []byte, end error) *Buffer { return &Buffer{buf: data, err: end} }

// Capacity is how much the buffer holds without growing. It is small for a small file.
func (b *Buffer) Capacity() int { return cap(b.buf) }

// Data holds until the next read. Drop uses up the first n bytes of it.
func (b *Buffer) Data() []byte { return b.buf[b.pos:] }
func (b *Buffer) Drop(n int)   { b.pos += n }

// Truncate forgets the data after its first n bytes.
func (b *Buffer) Truncate(n int) { b.buf = b.buf[:b.pos+n] }

// Ended reports a clean end. An io.EOF that is wrapped is a lost connection.
func (b *Buffer) Ended() bool { return b.err == io.EOF } //nolint:errorlint // see above

// Stopped reports that nothing more will come, for whatever reason.
func (b *Buffer) Stopped() bool { return b.err != nil }

// Failure returns the error that cut the stream short, if one did.
func (b *Buffer) Failure() error {
	if b.Ended() {
		return nil
	}
	return b.err
}

// space makes room after the data. It may move the data.
func (b *Buffer) space() []byte {
	if len(b.buf) == cap(b.buf) || b.pos == len(b.buf) {
		data := b.Data()
		if len(data) > cap(b.buf)/2 {
			// A record of MaxRecord bytes must not double it once more.
			b.buf = make([]byte, 0, len(data)+min(len(data), MaxRecord/2)+ReadSize)
		}
		b.buf, b.pos = append(b.buf[:0], data...), 0
	}
	return b.buf[len(b.buf):cap(b.buf)]
}

func (b *Buffer) filled(n int, err error) {
	b.buf, b.err = b.buf[:len(b.buf)+n], err
}

// More reads once, however long that takes. It returns false if the stream had already stopped.
func (b *Buffer) More() bool {
	if b.err == nil && b.BeforeRead != nil {
		b.err = b.BeforeRead()
	}
	if b.err != nil {
		return false
	}
	if b.pending == nil {
		b.filled(b.from.Read(b.space()))
		return true
	}
	result := <-b.pending
	b.pending = nil
	b.filled(result.n, result.err)
	return true
}

// StartsWith reads no more than it takes to tell.
func (b *Buffer) StartsWith(prefix string) bool {
	for len(b.Data()) < len(prefix) && bytes.HasPrefix([]byte(prefix), b.Data()) && b.More() {
	}
	return bytes.HasPrefix(b.Data(), []byte(prefix))
}

// Fill reads until the buffer holds size bytes or the stream stops. A slow stream is waited for
// only as long as patience, which with needBytes is counted from its next bytes. The error is that of
// ctx; the buffer stays usable after it.
func (b *Buffer) Fill(ctx context.Context, size int, patience time.Duration, needBytes bool) error {
	if !b.Slow {
		for len(b.Data()) < size && ctx.Err() == nil && b.More() {
		}
		return ctx.Err()
	}
	var timeout <-chan time.Time
	for len(b.Data()) < size && b.err == nil {
		if b.pending == nil {
			pending, from, space := make(chan readResult, 1), b.from, b.space()
			b.pending = pending
			go func() {
				n, err := from.Read(space)
				pending <- readResult{n, err}
			}()
		}
		if timeout == nil && !needBytes {
			timeout = time.After(patience)
		}
		select {
		case result := <-b.pending:
			b.pending, needBytes = nil, false
			b.filled(result.n, result.err)
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Read lets a decompressor or a decoder take over the stream.
func (b *Buffer) Read(p []byte) (int, error) {
	for len(b.Data()) == 0 {
		if !b.More() {
			return 0, b.err
		}
	}
	n := copy(p, b.Data())
	b.Drop(n)
	return n, nil
}

// Counter counts the bytes that are read through it.
type Counter struct {
	From io.Reader
	n    atomic.Int64
}

func (c *Counter) Count() int64 { return c.n.Load() }

func (c *Counter) Read(p []byte) (int, error) {
	n, err := c.From.Read(p)
	c.n.Add(int64(n))
	return n, err
}
