package source

import (
	"bytes"
	"context"
	"io"
	"time"
)

const (
	// readSize is how much a window asks for at a time, unless its source is smaller.
	readSize = 128 << 10
	// linger is how long a window waits for more from a slow source before it makes do.
	linger = 5 * time.Millisecond
)

// window holds the bytes of a stream that were read and not yet used.
type window struct {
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

// newWindow returns a window over a stream of about size bytes, or -1.
func newWindow(from io.Reader, size int64) *window {
	const least = 512
	if size < 0 || size > readSize {
		size = readSize
	}
	return &window{from: from, buf: make([]byte, 0, size+least)}
}

func (w *window) data() []byte { return w.buf[w.pos:] }
func (w *window) drop(n int)   { w.pos += n }

// ended reports a clean end. An io.EOF that is wrapped is a lost connection.
func (w *window) ended() bool { return w.err == io.EOF } //nolint:errorlint // see above

// stopped reports that nothing more will come, for whatever reason.
func (w *window) stopped() bool { return w.err != nil }

// failure returns the error that cut the stream short, if one did.
func (w *window) failure() error {
	if w.ended() {
		return nil
	}
	return w.err
}

// space makes room after the data. It may move the data.
func (w *window) space() []byte {
	if len(w.buf) == cap(w.buf) || w.pos == len(w.buf) {
		data := w.data()
		if len(data) > cap(w.buf)/2 {
			// A record of MaxRecord bytes must not double the buffer once more.
			w.buf = make([]byte, 0, len(data)+min(len(data), MaxRecord/2)+readSize)
		}
		w.buf, w.pos = append(w.buf[:0], data...), 0
	}
	return w.buf[len(w.buf):cap(w.buf)]
}

func (w *window) filled(n int, err error) {
	w.buf, w.err = w.buf[:len(w.buf)+n], err
}

// more reads once, however long that takes. It returns false if the stream had already stopped.
func (w *window) more() bool {
	if w.err == nil && w.beforeRead != nil {
		w.err = w.beforeRead()
	}
	if w.err != nil {
		return false
	}
	if w.pending == nil {
		w.filled(w.from.Read(w.space()))
		return true
	}
	result := <-w.pending
	w.pending = nil
	w.filled(result.n, result.err)
	return true
}

// startsWith reads no more than it takes to tell.
func (w *window) startsWith(prefix string) bool {
	for len(w.data()) < len(prefix) && bytes.HasPrefix([]byte(prefix), w.data()) && w.more() {
	}
	return bytes.HasPrefix(w.data(), []byte(prefix))
}

// fill reads until the window holds size bytes or the stream stops. A slow stream gets only as
// long as patience, counted from its first bytes if the caller cannot do without any. The error
// is that of ctx; the window stays usable after it.
func (w *window) fill(ctx context.Context, size int, patience time.Duration, needy bool) error {
	if !w.slow {
		for len(w.data()) < size && ctx.Err() == nil && w.more() {
		}
		return ctx.Err()
	}
	var timeout <-chan time.Time
	for len(w.data()) < size && w.err == nil {
		if w.pending == nil {
			pending, from, space := make(chan readResult, 1), w.from, w.space()
			w.pending = pending
			go func() {
				n, err := from.Read(space)
				pending <- readResult{n, err}
			}()
		}
		if timeout == nil && !needy {
			timeout = time.After(patience)
		}
		select {
		case result := <-w.pending:
			w.pending, needy = nil, false
			w.filled(result.n, result.err)
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Read lets a decompressor or a decoder take over the stream.
func (w *window) Read(p []byte) (int, error) {
	for len(w.data()) == 0 {
		if !w.more() {
			return 0, w.err
		}
	}
	n := copy(p, w.data())
	w.drop(n)
	return n, nil
}
