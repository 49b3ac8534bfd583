package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// origin is a server that has a file.
type origin interface {
	// fetch starts at offset if it can prove that the file is the one it gave before, and otherwise
	// at 0. The end of ctx interrupts it and its stream, and frees all that they hold.
	fetch(ctx context.Context, offset int64) (stream, error)
}

type stream struct {
	io.Reader
	Info  // of the whole file
	start int64
	// deflated marks bytes that are packed in a way that only the answer's header tells.
	deflated bool
}

var errChanged = finalf("the file changed on the server while the job ran: run again when it is complete")

// download joins the streams of one file.
type download struct {
	retrier
	name   string
	origin origin
	cancel context.CancelFunc

	mu       sync.Mutex // held by Read, so that Close can wait for it
	pinned   *Info      // what the file must be, if it was listed
	info     Info
	deflated bool
	offset   int64
	seen     *xxhash.Digest // of the bytes before offset
	err      error          // ends every later Read
	stream   io.Reader      // of the current attempt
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
		case ended && (d.info.Size < 0 || d.offset == d.info.Size):
			d.err = io.EOF
			d.abandon(nil) // a job of many files must not keep a connection for each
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
	if d.info.Size < 0 {
		return fmt.Sprintf("%d bytes", d.offset)
	}
	return fmt.Sprintf("%d of %d bytes", d.offset, d.info.Size)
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

// connect gets a stream that stands at the offset, after the failure of the one before, if any.
func (d *download) connect(failure error) error { return d.repeat(failure, d.try) }

func (d *download) try() error {
	var s stream
	err := d.within(d.limits.answer, func() (err error) {
		s, err = d.origin.fetch(d.attempt, d.offset)
		return err
	})
	switch {
	case err != nil:
		return err
	case d.pinned != nil && s.Version != d.pinned.Version, d.stream != nil && s.deflated != d.deflated:
		return errChanged
	case d.offset > 0 && d.info.Size >= 0 && s.Size >= 0 && s.Size != d.info.Size:
		return errChanged
	case d.offset == 0 || s.Size >= 0:
		d.info = s.Info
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
