// Package document holds what the JSON and XML formats share: a cursor over the text, an outline of its
// structure by which the list of records is chosen, paths to nested values, and a builder for records that
// name their own fields. It may import record, source and cutter.
package document

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
)

// Cursor walks through the text of a JSON or XML document and counts its lines.
type Cursor struct {
	*source.Buffer
	Line int64
}

// NewCursor returns a cursor at the start of a document.
func NewCursor(text *source.Buffer) *Cursor { return &Cursor{Buffer: text, Line: 1} }

// Advance uses up n bytes.
func (c *Cursor) Advance(n int) {
	c.Line += int64(bytes.Count(c.Data()[:n], []byte{'\n'}))
	c.Drop(n)
}

// Grow reads more of something that did not end within the buffer. It returns false at the clean
// end of the document.
func (c *Cursor) Grow() (bool, error) {
	if len(c.Data()) > source.MaxRecord {
		return false, source.TooLong(c.Line)
	}
	if !c.More() {
		return false, c.Failure()
	}
	return true, nil
}

// SniffBytes is how much of a JSON or XML document is looked at to find its records.
const SniffBytes = 1 << 20

// ErrPeeked ends a walk through the start of a document.
var ErrPeeked = errors.New("the rest was not read")

// Peek returns a cursor over the start of a document, which stays in the reader's buffer.
func Peek(ctx context.Context, r *cutter.Reader, size int) (*Cursor, error) {
	in := r.Buffer
	in.Slow = r.File.Slow
	if err := in.Fill(ctx, size, cutter.HeadPatience, len(in.Data()) == 0); err != nil {
		return nil, err
	}
	end := ErrPeeked
	if in.Stopped() {
		end = cmp.Or(in.Failure(), io.EOF)
	}
	return NewCursor(source.BufferOf(in.Data(), end)), nil
}

// NameFields fills in the fields of the first records, for formats whose records name their own.
func NameFields(ctx context.Context, r *cutter.Reader, parser source.Parser) error {
	s, err := r.Measure(ctx, source.SampleLimit)
	if err != nil {
		return err
	}
	records, err := parser.Parse(r.Buffer.Data()[:s.Size], r.Line)
	seen := map[string]bool{}
	var header *record.Header
	for i := range records {
		if records[i].Header == header {
			continue
		}
		header = records[i].Header
		for _, field := range header.Fields {
			if !seen[field.Name] && len(seen) < source.MaxFields {
				seen[field.Name] = true
				r.Found.Fields = append(r.Found.Fields, field.Name)
			}
		}
	}
	return err
}
