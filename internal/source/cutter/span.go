package cutter

import "github.com/towline/towline/internal/source"

// Span measures a run of whole records at the start of some bytes.
type Span struct {
	Size    int // bytes, with line ends and empty rows
	end     int // where the last record ends, without its line end
	first   int // where the first one does
	Records int
	Lines   int64 // line ends within size
	Full    bool  // the limit stopped it
}

// Take adds the record whose content ends at end and whose line end ends at size, if the limit
// has room for it. There is always room for one.
func (s *Span) Take(end, size int, lines int64, limit source.Limit) {
	if s.Records == 0 {
		s.first = end
	} else if size > limit.Bytes {
		s.Full = true
		return
	}
	s.Size, s.end = size, end
	s.Records++
	s.Lines += lines
	s.Full = s.Records >= limit.Records
}

// Splitter finds where the records of one format end.
type Splitter interface {
	// Extend grows s over the whole records of data that follow it, until it is full. data starts
	// at line, and ended says that the source ends with it. s is valid also with an error.
	Extend(s *Span, data []byte, line int64, ended bool, limit source.Limit) error
}
