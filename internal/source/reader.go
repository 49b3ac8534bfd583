package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
)

// sampleLimit bounds the records from which fields and spellings are first judged.
var sampleLimit = Limit{Records: 1000, Bytes: 256 << 10}

// span measures a run of whole records at the start of some bytes.
type span struct {
	size    int // bytes, with line ends and empty rows
	end     int // where the last record ends, without its line end
	first   int // where the first one does
	records int
	lines   int64 // line ends within size
	full    bool  // the limit stopped it
	leftOut leftOut
}

// take adds the record whose content ends at end and whose line end ends at size, if the limit
// has room for it. There is always room for one.
func (s *span) take(end, size int, lines int64, limit Limit) {
	if s.records == 0 {
		s.first = end
	} else if size > limit.Bytes {
		s.full = true
		return
	}
	s.size, s.end = size, end
	s.records++
	s.lines += lines
	s.full = s.records >= limit.Records
}

// splitter finds where the records of one format end.
type splitter interface {
	// extend grows s over the whole records of data that follow it, until it is full. data starts
	// at line, and ended says that the source ends with it. s is valid also with an error.
	extend(s *span, data []byte, line int64, ended bool, limit Limit) error
}

// reader cuts the bytes of a file or a stream.
type reader struct {
	name   string
	path   string
	from   job.Watermark // where it was opened
	live   bool          // its last line may be half written, as that of a compressed file cannot
	layout Layout
	in     *buffer
	split  splitter
	// check looks for invalid text in records, if that was not done before they reached in.
	check func(data []byte, line int64) error

	line     int64 // where the buffer starts
	records  int64
	digest   xxhash.Digest // of all that was used up
	sum      uint64        // of all up to the last record's end, so that its line end may come later
	head     uint64        // the same, up to the first record's end
	progress int64
	// unterminated says that the last record that was used up had no line end.
	unterminated bool
	held         int64 // the line of a half-written record that was held back

	// notes returns what the receipt should say, given the last cut that had records, up to their end.
	notes func(records []byte) []string
	noted []string
	// leftOut is read only at the source's end, so whatever produces its frames may write it.
	leftOut leftOut

	counted *counter
	scale   float64 // what one counted byte is of the source's size
	onCut   func()
	closers []io.Closer
}

func (r *reader) Layout() Layout { return r.layout }

func (r *reader) hint(text string) { r.layout.Hints = append(r.layout.Hints, text) }

func (r *reader) Sample(ctx context.Context) (Cut, error) {
	s, err := r.measure(ctx, sampleLimit)
	if err != nil {
		return Cut{}, placed(r.name, err)
	}
	return Cut{Data: bytes.Clone(r.in.data()[:s.size]), Line: r.line, Records: s.records}, nil
}

func (r *reader) Cut(ctx context.Context, limit Limit) (Cut, error) {
	r.onCut()
	s, err := r.measure(ctx, limit)
	if err != nil {
		return Cut{}, placed(r.name, err)
	}
	cut := Cut{Data: bytes.Clone(r.in.data()[:s.size]), Line: r.line, Records: s.records}
	if r.notes != nil && s.records > 0 {
		r.noted = r.notes(cut.Data[:s.end])
	}
	r.use(s)
	waiting := int64(len(r.in.data()))
	r.progress = max(r.progress, int64(math.Round(r.scale*float64(r.counted.n.Load()-waiting))))
	cut.Progress = r.progress
	cut.Watermark = r.watermark(waiting == 0 && r.in.ended())
	if cut.Watermark.Done {
		cut.Notes = append(r.leftOut.notes(r.name), r.noted...)
		cut.Unterminated, cut.HeldBack = r.unterminated, r.held > 0
		cut.LeftOut = r.leftOut.records(&r.layout)
	}
	if cut.HeldBack {
		note := fmt.Sprintf("%s:%d has no line end yet, and is held back until it has", r.name, r.held)
		cut.Notes = append(cut.Notes, note)
	}
	return cut, nil
}

// framed reports whether the records are cut from frames, and not at line ends.
func (r *reader) framed() bool {
	_, framed := r.split.(frameSplitter)
	return framed
}

// measure finds the next records, reading as needed. It finds none only at the source's end.
// A fault after some whole records is left for the call that starts at it.
func (r *reader) measure(ctx context.Context, limit Limit) (span, error) {
	var s span
	if err := ctx.Err(); err != nil {
		return s, err
	}
	for waited := false; ; {
		err := r.extend(&s, limit)
		data := r.in.data()
		if err == nil && !s.full {
			err = r.in.failure()
		}
		rest := len(data) - s.size
		if s.records == 0 {
			if err != nil {
				return s, err
			}
			r.use(s) // empty rows, of which there may be any number
			s = span{}
		}
		if s.full || err != nil || r.in.ended() || s.records > 0 && (waited || len(data) > limit.Bytes) {
			if r.check != nil {
				return s, r.check(data[:s.size], r.line)
			}
			return s, nil
		}
		// Doubling the unfinished record keeps a long one from being scanned over and over.
		size := len(r.in.data()) + max(min(rest, MaxRecord-rest), readSize/2)
		if err := r.in.fill(ctx, size, linger, s.records == 0); err != nil {
			return s, err
		}
		waited = len(r.in.data()) < size
	}
}

// use takes a span off the buffer.
func (r *reader) use(s span) {
	data := r.in.data()
	if s.records > 0 && r.records == 0 {
		r.head = r.sumThrough(span{end: s.first})
	}
	if s.records > 0 {
		_, _ = r.digest.Write(data[:s.end])
		r.sum = r.digest.Sum64()
		r.unterminated = s.end == s.size && !r.framed()
	}
	_, _ = r.digest.Write(data[s.end:s.size])
	r.in.drop(s.size)
	r.leftOut.add(s.leftOut)
	r.line += s.lines
	r.records += int64(s.records)
}

func (r *reader) Close() error {
	var err error
	for _, closer := range r.closers {
		err = errors.Join(err, closer.Close())
	}
	r.closers = nil
	return err
}
