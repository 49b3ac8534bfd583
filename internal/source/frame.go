package source

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// The records of JSON documents, XML and workbooks do not end where lines do, and much may stand
// between them. So they are copied into a stream of frames, and that is what is cut. A frame is
// the record's line and its length, as varints, and then the record.

var errBadFrame = errors.New("a cut is damaged; run the same version of Towline everywhere")

// nextFrame returns the first frame of data and its size, which is 0 if it is not whole.
func nextFrame(data []byte) (line int64, body []byte, size int) {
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

func (frameSplitter) extend(s *span, data []byte, _ int64, _ bool, limit Limit) error {
	for !s.full {
		_, _, size := nextFrame(data[s.size:])
		if size == 0 {
			break
		}
		s.take(s.size+size, s.size+size, 0, limit)
	}
	return nil
}

// framer writes a stream of frames.
type framer struct {
	out  *bufio.Writer
	last int64 // the line of the last record
}

// write frames a record that starts at line. Where several share a line, as in a minified file,
// each takes the number after the one before, so that their places tell them apart.
func (f *framer) write(line int64, body []byte) error {
	if len(body) > MaxRecord {
		return tooLong(line)
	}
	f.last = max(line, f.last+1)
	head := binary.AppendVarint(f.out.AvailableBuffer(), f.last)
	_, _ = f.out.Write(binary.AppendVarint(head, int64(len(body)))) // the next write repeats its error
	_, err := f.out.Write(body)
	return err
}

// startDocument makes r cut the frames that produce writes as it reads in.
func (r *reader) startDocument(in *buffer, slow bool, produce func(*framer) error) {
	r.startFrames(min(cap(in.buf), readSize), slow, func(f *framer) error {
		if slow {
			in.beforeRead = f.out.Flush
		}
		return produce(f)
	})
}

// startFrames makes r cut the frames that produce writes, size bytes at a time. It runs on a
// goroutine of its own until it returns, or until r is closed.
func (r *reader) startFrames(size int, slow bool, produce func(*framer) error) {
	from, to := io.Pipe()
	f := &framer{out: bufio.NewWriterSize(to, size)}
	r.in, r.split = newBuffer(from, int64(size)), frameSplitter{}
	r.in.slow = slow
	r.closers = append(r.closers, from)
	go func() {
		err := produce(f)
		if flushed := f.out.Flush(); err == nil {
			err = flushed
		}
		to.CloseWithError(err)
	}()
}
