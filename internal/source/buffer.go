package source

import (
	"bytes"
	"context"
	"io"
	"time"
)

const (
	// readSize is how much a buffer asks for at a time, unless its source is smaller.
	readSize = 128 << 10
	// linger is how long a buffer waits for more from a slow source before it makes do.
	linger = 5 * time.Millisecond
)

// buffer holds the bytes of a stream that were read and not yet used.
type buffer struct {
	from io.Reader
	buf  []byte
	pos  int
	err  error // why nothing more will come; io.EOF at a clean end
	// slow marks a stream whose reads may wait without end, such as a pipe. fill does them on
	// another goroutine, and pending is the one that has not returned yet.
	slow    bool
	pending chan readResult
	// beforeRead, if set, hands on what was made of the data so far, since more may have to wait.
	beforeRead func() error
}

type readResult struct {
	n   int
	err error
}

// newBuffer returns a buffer over a stream of about size bytes, or -1.
func newBuffer(from io.Reader, size int64) *buffer {
	const least = 512
	if size < 0 || size > readSize {
		size = readSize
	}
	return &buffer{from: from, buf: make([]byte, 0, size+least)}
}

func (b *buffer) data() []byte { return b.buf[b.pos:] }
func (b *buffer) drop(n int)   { b.pos += n }

// truncate forgets the data after its first n bytes.
func (b *buffer) truncate(n int) { b.buf = b.buf[:b.pos+n] }

// ended reports a clean end. An io.EOF that is wrapped is a lost connection.
func (b *buffer) ended() bool { return b.err == io.EOF } //nolint:errorlint // see above

// stopped reports that nothing more will come, for whatever reason.
func (b *buffer) stopped() bool { return b.err != nil }

// failure returns the error that cut the stream short, if one did.
func (b *buffer) failure() error {
	if b.ended() {
		return nil
	}
	return b.err
}

// space makes room after the data. It may move the data.
func (b *buffer) space() []byte {
	if len(b.buf) == cap(b.buf) || b.pos == len(b.buf) {
		data := b.data()
		if len(data) > cap(b.buf)/2 {
			// A record of MaxRecord bytes must not double it once more.
			b.buf = make([]byte, 0, len(data)+min(len(data), MaxRecord/2)+readSize)
		}
		b.buf, b.pos = append(b.buf[:0], data...), 0
	}
	return b.buf[len(b.buf):cap(b.buf)]
}

func (b *buffer) filled(n int, err error) {
	b.buf, b.err = b.buf[:len(b.buf)+n], err
}

// more reads once, however long that takes. It returns false if the stream had already stopped.
func (b *buffer) more() bool {
	if b.err == nil && b.beforeRead != nil {
		b.err = b.beforeRead()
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

// startsWith reads no more than it takes to tell.
func (b *buffer) startsWith(prefix string) bool {
	for len(b.data()) < len(prefix) && bytes.HasPrefix([]byte(prefix), b.data()) && b.more() {
	}
	return bytes.HasPrefix(b.data(), []byte(prefix))
}

// fill reads until the buffer holds size bytes or the stream stops. A slow stream gets only as
// long as patience, counted from its first bytes if the caller cannot do without any. The error
// is that of ctx; the buffer stays usable after it.
func (b *buffer) fill(ctx context.Context, size int, patience time.Duration, needy bool) error {
	if !b.slow {
		for len(b.data()) < size && ctx.Err() == nil && b.more() {
		}
		return ctx.Err()
	}
	var timeout <-chan time.Time
	for len(b.data()) < size && b.err == nil {
		if b.pending == nil {
			pending, from, space := make(chan readResult, 1), b.from, b.space()
			b.pending = pending
			go func() {
				n, err := from.Read(space)
				pending <- readResult{n, err}
			}()
		}
		if timeout == nil && !needy {
			timeout = time.After(patience)
		}
		select {
		case result := <-b.pending:
			b.pending, needy = nil, false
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
func (b *buffer) Read(p []byte) (int, error) {
	for len(b.data()) == 0 {
		if !b.more() {
			return 0, b.err
		}
	}
	n := copy(p, b.data())
	b.drop(n)
	return n, nil
}
