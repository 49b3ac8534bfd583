// Package cutter is the reader that the file formats share. It cuts a stream of bytes where a format's
// Splitter says that records end, hashes what it has cut, and goes on from a watermark. It may import
// job and source.
package cutter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/source"
)

// linger is how long a cut waits for more from a slow source before it goes with what it has.
const linger = 5 * time.Millisecond

// Reader cuts the bytes of a file or a stream. A format sets its exported fields when it is opened.
type Reader struct {
	File     *source.File
	Found    source.Layout
	Buffer   *source.Buffer
	Splitter Splitter
	Line     int64         // where Buffer starts
	Hash     xxhash.Digest // of all that was used up
	// CheckText, if set, looks for invalid text in records.
	CheckText func(data []byte, line int64) error
	// Progress says how much of File.Size is used up, given how many bytes wait in Buffer.
	Progress func(waiting int64) int64
	// OnRecords, if set, sees the records of each cut, without the last line end.
	OnRecords func(records []byte)
	// OnEnd, if set, adds to the last cut. Whatever wrote frames has returned by then.
	OnEnd func(last *source.Cut)

	records      int64
	sum          uint64 // the hash up to the last record's end, so that its line end may come later
	head         uint64 // the same, up to the first record's end
	progress     int64
	unterminated bool  // the last record that was used up had no line end
	held         int64 // the line of a half-written record that was held back
	closers      []io.Closer
}

// Open returns a reader that stands at file.From. start sets it up: it reads as much of the file as it
// takes to know the layout.
func Open(
	ctx context.Context, file *source.File, start func(context.Context, *Reader) error,
) (source.FileReader, error) {
	r := &Reader{File: file, Buffer: file.Bytes, Line: 1}
	r.Progress = func(waiting int64) int64 { return file.Consumed() - waiting }
	r.Hash.Reset()
	err := start(ctx, r)
	if err == nil {
		err = r.resume(ctx)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	if file.Flags.Encoding != "" {
		r.Found.Export.Head = ByteOrderMark + r.Found.Export.Head // it is UTF-8, whatever the flag says
	}
	return r, nil
}

// Own has Close close something else as well.
func (r *Reader) Own(closer io.Closer) { r.closers = append(r.closers, closer) }

func (r *Reader) Layout() source.Layout { return r.Found }

// Warn adds to the layout's hints.
func (r *Reader) Warn(text string) { r.Found.Hints = append(r.Found.Hints, text) }

func (r *Reader) Sample(ctx context.Context) (source.Cut, error) {
	s, err := r.Measure(ctx, source.SampleLimit)
	if err != nil {
		return source.Cut{}, err
	}
	return source.Cut{Data: bytes.Clone(r.Buffer.Data()[:s.Size]), Line: r.Line, Records: s.Records}, nil
}

func (r *Reader) Cut(ctx context.Context, limit source.Limit) (source.Cut, error) {
	s, err := r.Measure(ctx, limit)
	if err != nil {
		return source.Cut{}, err
	}
	cut := source.Cut{Data: bytes.Clone(r.Buffer.Data()[:s.Size]), Line: r.Line, Records: s.Records}
	if r.OnRecords != nil && s.Records > 0 {
		r.OnRecords(cut.Data[:s.end])
	}
	r.Use(s)
	waiting := int64(len(r.Buffer.Data()))
	r.progress = max(r.progress, r.Progress(waiting))
	cut.Progress = r.progress
	cut.Watermark = r.watermark(waiting == 0 && r.Buffer.Ended())
	if cut.Watermark.Done {
		cut.Unterminated, cut.HeldBack = r.unterminated, r.held > 0
	}
	if cut.Watermark.Done && r.OnEnd != nil {
		r.OnEnd(&cut)
	}
	if cut.HeldBack {
		note := fmt.Sprintf("%s:%d has no line end yet, and is held back until it has", r.File.ID.Name, r.held)
		cut.Notes = append(cut.Notes, note)
	}
	return cut, nil
}

// framed reports whether the records are cut from frames, and not at line ends.
func (r *Reader) framed() bool {
	_, framed := r.Splitter.(frameSplitter)
	return framed
}

// Measure finds the next records, reading as needed. It finds none only at the source's end.
// An error that follows some whole records is returned by the next call.
func (r *Reader) Measure(ctx context.Context, limit source.Limit) (Span, error) {
	var s Span
	if err := ctx.Err(); err != nil {
		return s, err
	}
	for waited := false; ; {
		err := r.extend(&s, limit)
		data := r.Buffer.Data()
		if err == nil && !s.Full {
			err = r.Buffer.Failure()
		}
		rest := len(data) - s.Size
		if s.Records == 0 {
			if err != nil {
				return s, err
			}
			r.Use(s) // empty rows, of which there may be any number
			s = Span{}
		}
		if s.Full || err != nil || r.Buffer.Ended() || s.Records > 0 && (waited || len(data) > limit.Bytes) {
			if r.CheckText != nil {
				return s, r.CheckText(data[:s.Size], r.Line)
			}
			return s, nil
		}
		// Doubling the unfinished record keeps a long one from being scanned over and over.
		size := len(r.Buffer.Data()) + max(min(rest, source.MaxRecord-rest), source.ReadSize/2)
		if err := r.Buffer.Fill(ctx, size, linger, s.Records == 0); err != nil {
			return s, err
		}
		waited = len(r.Buffer.Data()) < size
	}
}

// Use takes a span off the buffer.
func (r *Reader) Use(s Span) {
	data := r.Buffer.Data()
	if s.Records > 0 && r.records == 0 {
		r.head = r.sumThrough(Span{end: s.first})
	}
	if s.Records > 0 {
		_, _ = r.Hash.Write(data[:s.end])
		r.sum = r.Hash.Sum64()
		r.unterminated = s.end == s.Size && !r.framed()
	}
	_, _ = r.Hash.Write(data[s.end:s.Size])
	r.Buffer.Drop(s.Size)
	r.Line += s.Lines
	r.records += int64(s.Records)
}

func (r *Reader) Close() error {
	var err error
	for _, closer := range r.closers {
		err = errors.Join(err, closer.Close())
	}
	r.closers = nil
	return err
}

// HeadPatience is how long a slow source gets to show more of its first rows.
const HeadPatience = time.Second
