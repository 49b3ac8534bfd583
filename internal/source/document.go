package source

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/record"
)

// cursor walks through the text of a JSON or XML document and counts its lines.
type cursor struct {
	*window
	line int64
}

// advance uses up n bytes.
func (c *cursor) advance(n int) {
	c.line += int64(bytes.Count(c.data()[:n], []byte{'\n'}))
	c.drop(n)
}

// grow reads more of something that did not end within the window. It returns false at the clean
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

// peek returns a cursor over the start of a document, which stays in the window.
func peek(ctx context.Context, in *window, slow bool, size int) (*cursor, error) {
	in.slow = slow
	if err := in.fill(ctx, size, headPatience, len(in.data()) == 0); err != nil {
		return nil, err
	}
	end := in.err
	if end == nil {
		end = errPeeked
	}
	return &cursor{window: &window{buf: in.data(), err: end}, line: 1}, nil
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

// builder makes records that name their own fields, under a header that grows.
type builder struct {
	layout    Layout
	header    *record.Header
	positions map[string]int
	next      int // where the next field most likely is: after the last one

	records []record.Record
	values  []record.Value
	text    []byte // holds the values that are not spelled as in the source
	from    int    // where the values of the record being built start
	count   int    // how many fields it has
}

// Each record pays for all of a header's fields up to its last one, and some files use data as
// field names. So a header is started afresh when it has outgrown its records by strayFields, and
// without the layout's fields once a cut's records have taken maxValues.
const (
	strayFields = 32
	maxValues   = 1 << 18
)

func newBuilder(layout Layout) builder {
	b := builder{layout: layout}
	b.restart()
	return b
}

func (b *builder) restart() {
	b.header, b.positions = b.layout.headerOf(b.layout.Fields), map[string]int{}
	for i, name := range b.layout.Fields {
		b.positions[name] = i
	}
}

func (b *builder) reset() { b.records, b.values, b.text = b.records[:0], b.values[:0], b.text[:0] }

func (b *builder) begin() {
	if len(b.values) > maxValues && len(b.layout.Fields) > strayFields+8*b.count {
		b.layout.Fields = nil
	}
	if len(b.header.Fields) > len(b.layout.Fields)+strayFields+2*b.count {
		b.restart()
	}
	b.from, b.next, b.count = len(b.values), 0, 0
}

// has reports whether the record being built has a field.
func (b *builder) has(name string) bool {
	at, ok := b.positions[name]
	return ok && b.from+at < len(b.values) && b.values[b.from+at].Kind != record.Absent
}

// set gives the record a field. It returns false if it has that field already.
func (b *builder) set(name []byte, value record.Value) bool {
	if b.count++; b.count > MaxFields {
		return true
	}
	at := b.next
	if at >= len(b.header.Fields) || b.header.Fields[at].Name != string(name) {
		var known bool
		if at, known = b.positions[string(name)]; !known {
			at = len(b.header.Fields)
			b.header.Fields = append(b.header.Fields, b.layout.fieldNamed(string(name)))
			b.positions[b.header.Fields[at].Name] = at
		}
	}
	b.next = at + 1
	for len(b.values) <= b.from+at {
		b.values = append(b.values, record.Value{})
	}
	if b.values[b.from+at].Kind != record.Absent {
		return false
	}
	b.values[b.from+at] = value
	return true
}

// kept returns what was appended to b.text since it was from bytes long.
func (b *builder) kept(from int) []byte { return slices.Clip(b.text[from:]) }

func (b *builder) end(line int64, raw []byte, reject string) {
	if b.count > MaxFields && reject == "" {
		reject = tooManyFields
	}
	if reject != "" {
		b.values = b.values[:b.from]
	}
	b.records = append(b.records, record.Record{
		Line: line, Raw: raw, Header: b.header, Values: slices.Clip(b.values[b.from:]), Reject: reject,
	})
}

// parseFrames makes a record of each frame with build, which returns why it could not, or "".
func (b *builder) parseFrames(data []byte, build func(body []byte) string) ([]record.Record, error) {
	b.reset()
	for len(data) > 0 {
		line, body, size := nextFrame(data)
		if size == 0 {
			return nil, errBadFrame
		}
		b.begin()
		b.end(line, body, build(body))
		data = data[size:]
	}
	return b.records, nil
}
