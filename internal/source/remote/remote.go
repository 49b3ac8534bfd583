// Package remote downloads HTTP, HTTPS and SFTP sources as one unbroken stream of bytes, or fails.
// It may import only job and secret.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
)

// patience bounds every wait of a download.
type patience struct {
	answer   time.Duration // for a connection and the start of an answer
	stall    time.Duration // for the next bytes, counted only while they are being asked for
	pause    time.Duration // before the first retry; it doubles with each
	attempts int           // in a row that bring no new byte
}

// Exports are often generated on request, so the first byte gets longer than the others. The
// pauses add up to 15 s, which outlasts a server's restart.
var usualPatience = patience{answer: 5 * time.Minute, stall: time.Minute, pause: time.Second, attempts: 5}

const (
	// connectTimeout bounds reaching a server, and again shaking hands with it.
	connectTimeout = 20 * time.Second
	// maxPause bounds how long a server may ask to be left alone.
	maxPause = time.Minute
)

// Open starts a download, and returns its bytes and how many there are, or -1. The body ends with
// io.EOF only after the last byte. Errors start with the URL's Name. Closing the body, or the end
// of ctx, interrupts a Read.
func Open(ctx context.Context, address string, options job.Remote) (body io.ReadCloser, size int64, err error) {
	return open(ctx, address, options, usualPatience)
}

func open(ctx context.Context, address string, options job.Remote, limits patience) (io.ReadCloser, int64, error) {
	d := &download{name: Name(address), limits: limits, size: -1, seen: xxhash.New()}
	u, err := parse(address)
	switch {
	case err != nil:
	case u.Scheme == "sftp":
		d.origin, err = newSFTP(u, options)
	default:
		d.origin, err = newHTTP(u, options)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", d.name, err)
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	if err := d.connect(nil); err != nil {
		d.cancel()
		return nil, 0, fmt.Errorf("%s: %w", d.name, err)
	}
	if d.deflated {
		return &inflater{download: d}, -1, nil
	}
	return d, d.size, nil
}

// origin is a server that has a file.
type origin interface {
	// fetch starts at offset if it can prove that the file is the one it gave before, and otherwise
	// at 0. The end of ctx interrupts it and its stream, and frees all that they hold.
	fetch(ctx context.Context, offset int64) (stream, error)
}

type stream struct {
	io.Reader
	start int64
	size  int64 // of the whole file, or -1
	// deflated marks bytes that are packed in a way that only the answer's header tells.
	deflated bool
}

// finalError is a failure that trying again would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

// busyError is a failure after which the server asked for a pause.
type busyError struct {
	error
	pause time.Duration
}

var errChanged = finalf("the file changed on the server during the download: run again when it is complete")

// download joins the streams of one file.
type download struct {
	name   string
	origin origin
	limits patience
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex // held by Read, so that Close can wait for it
	size     int64
	deflated bool
	offset   int64
	seen     *xxhash.Digest // of the bytes before offset
	failures int
	err      error // ends every later Read

	// These belong to the current attempt.
	stream  io.Reader
	attempt context.Context
	abandon context.CancelCauseFunc
}

func (d *download) Read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.err == nil && len(p) > 0 {
		n, err := d.read(p)
		d.offset += int64(n)
		_, _ = d.seen.Write(p[:n]) // a digest takes everything
		if n > 0 {
			d.failures = 0
		}
		switch ended := err == io.EOF; { //nolint:errorlint // a wrapped EOF is a lost connection
		case err == nil:
		case ended && (d.size < 0 || d.offset == d.size):
			d.err = io.EOF
		default:
			if ended {
				err = io.ErrUnexpectedEOF
			}
			if err = d.connect(err); err != nil {
				d.err = fmt.Errorf("%s: the download stopped after %s: %w", d.name, d.progress(), err)
			}
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, d.err
}

// failure returns the error that has ended the download, if one has.
func (d *download) failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

func (d *download) progress() string {
	if d.size < 0 {
		return fmt.Sprintf("%d bytes", d.offset)
	}
	return fmt.Sprintf("%d of %d bytes", d.offset, d.size)
}

func (d *download) Close() error {
	d.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.err = fmt.Errorf("%s: %w", d.name, context.Canceled)
	return nil
}

func (d *download) read(p []byte) (n int, err error) {
	err = d.within(d.limits.stall, func() error {
		n, err = d.stream.Read(p)
		return err
	})
	return n, err
}

// within abandons the attempt if step takes longer than limit.
func (d *download) within(limit time.Duration, step func() error) error {
	abandon := d.abandon
	timer := time.AfterFunc(limit, func() { abandon(fmt.Errorf("the server sent nothing for %s", limit)) })
	defer timer.Stop()
	err := step()
	if err != nil && d.attempt.Err() != nil {
		return context.Cause(d.attempt)
	}
	return err
}

// connect gets a stream that stands at the offset, after the failure of the one before, if any.
func (d *download) connect(failure error) error {
	for {
		if failure != nil {
			d.abandon(failure)
			if err := d.pause(failure); err != nil {
				return err
			}
		}
		if failure = d.try(); failure == nil {
			return nil
		}
	}
}

// pause waits for the next attempt, or says why there is none.
func (d *download) pause(failure error) error {
	if _, final := errors.AsType[finalError](failure); final {
		return failure
	}
	if d.ctx.Err() != nil {
		return d.ctx.Err()
	}
	if d.failures++; d.failures >= d.limits.attempts {
		return fmt.Errorf("%w (tried %d times)", failure, d.failures)
	}
	pause := d.limits.pause << (d.failures - 1)
	if busy, ok := errors.AsType[busyError](failure); ok {
		pause = min(max(pause, busy.pause), maxPause)
	}
	zerolog.Ctx(d.ctx).Warn().Msgf("the download failed, and is tried again in %s: %v", pause, failure)
	select {
	case <-time.After(pause):
		return nil
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
}

func (d *download) try() error {
	d.attempt, d.abandon = context.WithCancelCause(d.ctx)
	var s stream
	err := d.within(d.limits.answer, func() (err error) {
		s, err = d.origin.fetch(d.attempt, d.offset)
		return err
	})
	switch {
	case err != nil:
		return err
	case d.stream != nil && s.deflated != d.deflated:
		return errChanged
	case d.offset > 0 && d.size >= 0 && s.size >= 0 && s.size != d.size:
		return errChanged
	case d.offset == 0 || s.size >= 0:
		d.size = s.size
	}
	d.stream, d.deflated = s.Reader, s.deflated
	if s.start == d.offset {
		return nil
	}
	return d.catchUp()
}

// catchUp reads a stream from its start to the offset. If those bytes are the ones already handed
// out, then they and the rest of the stream are one version of the file.
func (d *download) catchUp() error {
	again, buffer := xxhash.New(), make([]byte, 64<<10)
	for left := d.offset; left > 0; {
		n, err := d.read(buffer[:min(left, int64(len(buffer)))])
		_, _ = again.Write(buffer[:n])
		if left -= int64(n); left > 0 && errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if left > 0 && err != nil {
			return err
		}
	}
	if again.Sum64() != d.seen.Sum64() {
		return errChanged
	}
	return nil
}
