package files

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/remote"
	"github.com/towline/towline/internal/spool"
)

// IsStream reports whether a source is standard input or a pipe, which may never end.
func IsStream(s source.Source) bool {
	f, ok := s.(*file)
	if !ok {
		return false
	}
	_, once := f.origin.(*recordedStream)
	return once && !remote.Is(f.id.Name)
}

var errReadOnce = errors.New("it can be read only once, and it has been; save it as a file and name that")

// maxUnkept is how much of a stream of fields is recorded in case a later value needs a survey.
// It covers a distributor's largest files, and spares the disk an endless stream.
const maxUnkept = 256 << 20

// dial opens a stream that can be read once, and says how long it is, or -1.
type dial func(ctx context.Context) (io.ReadCloser, int64, error)

// recordedStream is the origin of standard input, a pipe or a URL. It records the start of what is read,
// or all of it once it is kept, so that a second reader can catch up with the first.
type recordedStream struct {
	dial     dial
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	length   atomic.Int64
	recorded spool.Spool

	reading sync.Mutex // held for as long as a read of stream waits
	from    io.Reader
	taken   int64 // bytes read from stream
	end     error // why stream stopped

	mu   sync.Mutex
	kept bool
	lost error // why recording stopped
	room int64 // where recording stops unless the stream is kept
}

func newRecordedStream(ctx context.Context, dial dial) *recordedStream {
	t := &recordedStream{dial: dial, room: spool.Max}
	t.ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.length.Store(-1)
	return t
}

func (t *recordedStream) size() int64 { return t.length.Load() }

func (t *recordedStream) open() (io.ReadCloser, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return io.NopCloser(&streamReader{stream: t}), t.lost
}

func (t *recordedStream) keep() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = t.lost == nil
	return t.lost
}

// limit stops recording past room bytes, unless the stream is kept.
func (t *recordedStream) limit(room int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.room = room
}

// record fails only if the stream is kept: until then nobody may need the recording.
func (t *recordedStream) record(p []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lost == nil && !t.kept && len(p) > 0 && t.recorded.Size() > t.room {
		t.lost = errReadOnce
	}
	if t.lost == nil {
		_, t.lost = t.recorded.Write(p)
	}
	if t.kept {
		return t.lost
	}
	return nil
}

func (t *recordedStream) replay(p []byte, offset int64) (int, error) {
	return t.recorded.ReadAt(p[:min(int64(len(p)), t.recorded.Size()-offset)], offset)
}

func (t *recordedStream) readAt(p []byte, offset int64) (int, error) {
	if offset < t.recorded.Size() {
		return t.replay(p, offset)
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	switch {
	case offset < t.recorded.Size(): // another reader got there first
		return t.replay(p, offset)
	case offset < t.taken:
		return 0, errReadOnce
	case t.end != nil:
		return 0, t.end
	case t.from == nil:
		stream, length, err := t.dial(t.ctx)
		if err != nil {
			t.end = err
			return 0, err
		}
		context.AfterFunc(t.ctx, func() { _ = stream.Close() })
		t.from = stream
		t.length.Store(length)
	}
	var n int
	n, t.end = t.from.Read(p)
	if err := t.record(p[:n]); err != nil {
		n, t.end = 0, err
	}
	t.taken += int64(n)
	return n, t.end
}

func (t *recordedStream) Close() error {
	t.cancel()
	return t.recorded.Close()
}

// streamReader reads a recordedStream from its start.
type streamReader struct {
	stream *recordedStream
	offset int64
}

func (p *streamReader) Read(into []byte) (int, error) {
	n, err := p.stream.readAt(into, p.offset)
	p.offset += int64(n)
	return n, err
}
