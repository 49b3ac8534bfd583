package cutter

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/towline/towline/internal/source"
)

// IndexNear is indexOrEnd for what is most often too near for a vectorized search to pay. It
// looks at eight bytes at a time.
func IndexNear(data []byte, from int, c byte) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for pattern := ones * uint64(c); from+8 <= len(data); from += 8 {
		word := binary.LittleEndian.Uint64(data[from:]) ^ pattern
		if zeros := (word - ones) &^ word & tops; zeros != 0 {
			return from + bits.TrailingZeros64(zeros)/8
		}
	}
	for from < len(data) && data[from] != c {
		from++
	}
	return from
}

// NextLine returns where the first line of data ends, without and with its line end, and whether
// it has one.
func NextLine(data []byte) (end, size int, terminated bool) {
	end = bytes.IndexByte(data, '\n')
	switch {
	case end < 0:
		return len(data), len(data), false
	case end > 0 && data[end-1] == '\r':
		return end - 1, end + 1, true
	}
	return end, end + 1, true
}

func IsBlank(line []byte) bool {
	return len(line) == 0 || line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0
}

// LineSplitter cuts lines and JSON Lines.
type LineSplitter struct{ SkipBlank bool }

func (l LineSplitter) Extend(s *Span, data []byte, line int64, ended bool, limit source.Limit) error {
	for !s.Full && s.Size < len(data) {
		rest := data[s.Size:]
		end, size, terminated := NextLine(rest)
		switch {
		case !terminated && !ended && end <= source.MaxRecord+1: // the last byte may be half a line end
			return nil
		case end > source.MaxRecord:
			return source.TooLong(line + s.Lines)
		case l.SkipBlank && IsBlank(rest[:end]):
			s.Size += size
			s.Lines++
		default:
			s.Take(s.Size+end, s.Size+size, 1, limit)
		}
	}
	return nil
}
