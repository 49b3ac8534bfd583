package source

import (
	"bytes"
	"context"

	"github.com/towline/towline/internal/record"
)

// cursor walks through the text of a JSON or XML document and counts its lines.
type cursor struct {
	*buffer
	line int64
}

// advance uses up n bytes.
func (c *cursor) advance(n int) {
	c.line += int64(bytes.Count(c.data()[:n], []byte{'\n'}))
	c.drop(n)
}

// grow reads more of something that did not end within the buffer. It returns false at the clean
// end of the document.
func (c *cursor) grow() (bool, error) {
	if len(c.data()) > MaxRecord {
		return false, tooLong(c.line)
	}
	if !c.more() {
		return false, c.failure()
	}
	return true, nil
}

// sniffBytes is how much of a JSON or XML document is looked at to find its records.
const sniffBytes = 1 << 20

// peek returns a cursor over the start of a document, which stays in the buffer.
func peek(ctx context.Context, in *buffer, slow bool, size int) (*cursor, error) {
	in.slow = slow
	if err := in.fill(ctx, size, headPatience, len(in.data()) == 0); err != nil {
		return nil, err
	}
	end := in.err
	if end == nil {
		end = errPeeked
	}
	return &cursor{buffer: &buffer{buf: in.data(), err: end}, line: 1}, nil
}

// nameFields fills in the fields of the first records, for formats whose records name their own.
func (r *reader) nameFields(ctx context.Context) error {
	s, err := r.measure(ctx, sampleLimit)
	if err != nil {
		return err
	}
	parser, err := NewParser(r.layout)
	if err != nil {
		return err
	}
	records, err := parser.Parse(r.in.data()[:s.size], r.line)
	seen := map[string]bool{}
	var header *record.Header
	for i := range records {
		if records[i].Header == header {
			continue
		}
		header = records[i].Header
		for _, field := range header.Fields {
			if !seen[field.Name] && len(seen) < MaxFields {
				seen[field.Name] = true
				r.layout.Fields = append(r.layout.Fields, field.Name)
			}
		}
	}
	return err
}
