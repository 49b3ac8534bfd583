package child

import (
	"os"
	"sync"
)

// input writes to a child in a goroutine of its own, so that a full pipe never keeps anybody from
// reading the child's output. It keeps the child's end open too, to see how much is unread.
type input struct {
	ours, theirs *os.File
	wake         chan struct{}
	stopped      chan struct{}

	mu      sync.Mutex
	queued  []byte
	last    bool
	written int64
}

func newInput() (*input, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	in := &input{ours: ours, theirs: theirs, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go in.write()
	return in, nil
}

func (in *input) queue(data []byte, last bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queued = append(in.queued, data...)
	in.last = in.last || last
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// The first bytes go in pieces that a pipe takes whole, so that a child's first read shows even
// while the pipe is full.
const firstBytes, firstPiece = 256 << 10, 4 << 10

func (in *input) write() {
	defer close(in.stopped)
	defer in.ours.Close()
	var data []byte
	for last := false; !last; {
		<-in.wake
		in.mu.Lock()
		data, in.queued, last = in.queued, data[:0], in.last
		in.mu.Unlock()
		for rest := data; len(rest) > 0; {
			piece := rest
			if in.written < firstBytes {
				piece = rest[:min(len(rest), firstPiece)]
			}
			n, err := in.ours.Write(piece)
			in.mu.Lock()
			in.written += int64(n)
			in.mu.Unlock()
			if err != nil {
				return
			}
			rest = rest[n:]
		}
	}
}

func (in *input) consumed() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return max(in.written-unread(in.theirs), 0)
}

// stop closes the pipe, and returns how many bytes were read from it.
func (in *input) stop() (consumed int64) {
	in.queue(nil, true)
	interruptWrite(in.ours, in.theirs)
	<-in.stopped
	defer in.theirs.Close()
	return in.consumed()
}
