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
	s := &recordedStream{dial: dial, room: spool.Max}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.length.Store(-1)
	return s
}

func (s *recordedStream) size() int64 { return s.length.Load() }

func (s *recordedStream) open() (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return io.NopCloser(&streamReader{stream: s}), s.lost
}

func (s *recordedStream) keep() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = s.lost == nil
	return s.lost
}

// limit stops recording past room bytes, unless the stream is kept.
func (s *recordedStream) limit(room int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room = room
}

// record fails only if the stream is kept: until then nobody may need the recording.
func (s *recordedStream) record(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost == nil && !s.kept && len(p) > 0 && s.recorded.Size() > s.room {
		s.lost = errReadOnce
	}
	if s.lost == nil {
		_, s.lost = s.recorded.Write(p)
	}
	if s.kept {
		return s.lost
	}
	return nil
}

func (s *recordedStream) replay(p []byte, offset int64) (int, error) {
	return s.recorded.ReadAt(p[:min(int64(len(p)), s.recorded.Size()-offset)], offset)
}

// connect opens the stream. The first read does that, unless it was done before there was any reader.
func (s *recordedStream) connect() error {
	stream, length, err := s.dial(s.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, func() { _ = stream.Close() })
	s.from = stream
	s.length.Store(length)
	return nil
}

func (s *recordedStream) readAt(p []byte, offset int64) (int, error) {
	if offset < s.recorded.Size() {
		return s.replay(p, offset)
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	switch {
	case offset < s.recorded.Size(): // another reader got there first
		return s.replay(p, offset)
	case offset < s.taken:
		return 0, errReadOnce
	case s.end != nil:
		return 0, s.end
	case s.from == nil:
		if s.end = s.connect(); s.end != nil {
			return 0, s.end
		}
	}
	var n int
	n, s.end = s.from.Read(p)
	if err := s.record(p[:n]); err != nil {
		n, s.end = 0, err
	}
	s.taken += int64(n)
	return n, s.end
}

func (s *recordedStream) Close() error {
	s.cancel()
	return s.recorded.Close()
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
