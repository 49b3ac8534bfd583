package cutter

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/towline/towline/internal/source"
)

// The records of JSON documents, XML and workbooks do not end where lines do, and much may stand
// between them. So they are copied into a stream of frames, and that is what is cut. A frame is
// the record's line and its length, as varints, and then the record.

// ErrBadFrame is a parser's error for bytes that no reader of its format would have cut.
var ErrBadFrame = errors.New("a cut is damaged; run the same version of Towline everywhere")

// NextFrame returns the first frame of data and its size, which is 0 if it is not whole.
func NextFrame(data []byte) (line int64, body []byte, size int) {
	line, n := binary.Varint(data)
	if n <= 0 {
		return 0, nil, 0
	}
	length, m := binary.Varint(data[n:])
	if m <= 0 || length < 0 || length > int64(len(data)-n-m) {
		return 0, nil, 0
	}
	size = n + m + int(length)
	return line, data[n+m : size : size], size
}

// frameSplitter cuts a stream of frames.
type frameSplitter struct{}

func (frameSplitter) Extend(s *Span, data []byte, _ int64, _ bool, limit source.Limit) error {
	for !s.Full {
		_, _, size := NextFrame(data[s.Size:])
		if size == 0 {
			break
		}
		s.Take(s.Size+size, s.Size+size, 0, limit)
	}
	return nil
}

// Framer writes a stream of frames.
type Framer struct {
	out  *bufio.Writer
	last int64 // the line of the last record
}

// Write frames a record that starts at line. Where several share a line, as in a minified file,
// each takes the number after the one before, so that their places tell them apart.
func (f *Framer) Write(line int64, body []byte) error {
	if len(body) > source.MaxRecord {
		return source.TooLong(line)
	}
	f.last = max(line, f.last+1)
	head := binary.AppendVarint(f.out.AvailableBuffer(), f.last)
	_, _ = f.out.Write(binary.AppendVarint(head, int64(len(body)))) // the next write repeats its error
	_, err := f.out.Write(body)
	return err
}

// StartDocument makes r cut the frames that produce writes as it reads what was r.Buffer.
func (r *Reader) StartDocument(produce func(*Framer) error) {
	in, slow := r.Buffer, r.File.Slow
	r.StartFrames(min(in.Capacity(), source.ReadSize), slow, func(f *Framer) error {
		if slow {
			in.BeforeRead = f.out.Flush
		}
		return produce(f)
	})
}

// StartFrames makes r cut the frames that produce writes, size bytes at a time. It runs on a
// goroutine of its own until it returns, or until r is closed.
func (r *Reader) StartFrames(size int, slow bool, produce func(*Framer) error) {
	from, to := io.Pipe()
	f := &Framer{out: bufio.NewWriterSize(to, size)}
	r.Buffer, r.Splitter = source.NewBuffer(from, int64(size)), frameSplitter{}
	r.Buffer.Slow = slow
	r.Own(from)
	go func() {
		err := produce(f)
		if flushed := f.out.Flush(); err == nil {
			err = flushed
		}
		to.CloseWithError(err)
	}()
}
