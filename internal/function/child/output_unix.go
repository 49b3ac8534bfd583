//go:build unix

package child

import (
	"errors"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// A read that waits this long marks a slow program,
	slowRead = 5 * time.Millisecond
	// and this many running that do not, a quick one.
	quickReads = 16
)

// output is a program's standard output. A quick program's is kept out of Go's poller, which
// would wake for each line that it flushes, and so slow it more than the work does. A slow
// program's is in it, since hundreds of threads that wait in the kernel hold up the scheduler.
type output struct {
	fd     int
	polled *os.File // a copy of fd, while the program is slow
	quick  int      // reads running
}

func newOutput(terminal bool) (*output, *os.File, error) {
	open := os.Pipe
	if terminal {
		open = openTerminal
	}
	ours, theirs, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	fd, err := unix.FcntlInt(ours.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return &output{fd: fd}, theirs, nil
}

// openTerminal gives a pipe where the machine has no terminal to spare: that is only slower.
func openTerminal() (ours, theirs *os.File, err error) {
	if ours, theirs, err = pty.Open(); err != nil {
		return os.Pipe()
	}
	if _, err := term.MakeRaw(int(theirs.Fd())); err != nil {
		return nil, nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return ours, theirs, nil
}

func (o *output) read(p []byte, wait time.Duration) (n int, eof bool) {
	start := time.Now()
	if wait > 0 && o.polled != nil && o.polled.SetReadDeadline(start.Add(wait)) == nil {
		var err error
		n, err = o.polled.Read(p)
		eof = err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
	} else {
		n, eof = o.readBlocking(p, wait)
	}
	switch {
	case time.Since(start) >= slowRead:
		o.quick = 0
		o.poll()
	case n > 0:
		if o.quick++; o.quick == quickReads {
			o.unpoll()
		}
	}
	return n, eof
}

// poll hands the output to Go's poller. If that fails, reads go on blocking.
func (o *output) poll() {
	if o.polled != nil || unix.SetNonblock(o.fd, true) != nil {
		return
	}
	if fd, err := unix.FcntlInt(uintptr(o.fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		o.polled = os.NewFile(uintptr(fd), "output")
	}
}

func (o *output) unpoll() {
	if o.polled != nil {
		_ = o.polled.Close()
		o.polled = nil
	}
}

func (o *output) readBlocking(p []byte, wait time.Duration) (n int, eof bool) {
	fds := [1]unix.PollFd{{Fd: int32(o.fd), Events: unix.POLLIN}}
	for {
		n, err := unix.Poll(fds[:], int(wait.Milliseconds()))
		if n == 0 {
			return 0, false
		}
		if err == nil {
			n, err = unix.Read(o.fd, p)
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return max(n, 0), n <= 0 // a terminal ends with an error
		}
	}
}

func (o *output) close() {
	o.unpoll()
	_ = unix.Close(o.fd)
}
