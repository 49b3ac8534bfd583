package document

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
)

// Builder makes records that name their own fields, under a header that grows. Names that
// differ only in case are one field, except in a record that has both.
type Builder struct {
	Layout    source.Layout
	header    *record.Header
	positions map[string]int             // by each spelling of a name
	caseless  map[string]int             // by the name in lower case
	twins     map[string]int             // of names that a record had beside another spelling
	next      int                        // where the next field most likely is: after the last one
	respelled map[int]string             // how the record being built spells names, where the header differs
	spellings map[string]record.Spelling // the layout's, by the name in lower case

	Records []record.Record
	values  []record.Value
	Text    []byte // holds the values that are not spelled as in the source
	from    int    // where the values of the record being built start
	count   int    // how many fields it has
}

// A record takes a slot for every field of the header up to its own last one, and some files use data as
// field names, so their headers grow without end. A header is therefore started afresh once it has
// strayFields more fields than its records need. Once a cut's records have taken maxValues slots, the new
// header also leaves out the layout's fields.
const (
	strayFields = 32
	maxValues   = 1 << 18
)

func NewBuilder(layout source.Layout) Builder {
	b := Builder{Layout: layout, respelled: map[int]string{}, spellings: map[string]record.Spelling{}}
	for _, name := range slices.Sorted(maps.Keys(layout.Spellings)) {
		b.spellings[strings.ToLower(name)] = layout.Spellings[name]
	}
	b.restart()
	return b
}

func (b *Builder) restart() {
	b.header = b.Layout.HeaderOf(b.Layout.Fields)
	b.positions, b.caseless, b.twins = map[string]int{}, map[string]int{}, map[string]int{}
	for i, name := range slices.Backward(b.Layout.Fields) {
		b.positions[name], b.caseless[strings.ToLower(name)] = i, i
	}
}

// Reset forgets the records so far.
func (b *Builder) Reset() { b.Records, b.values, b.Text = b.Records[:0], b.values[:0], b.Text[:0] }

// Begin starts a record.
func (b *Builder) Begin() {
	if len(b.values) > maxValues && len(b.Layout.Fields) > strayFields+8*b.count {
		b.Layout.Fields = nil
	}
	if len(b.header.Fields) > len(b.Layout.Fields)+strayFields+2*b.count {
		b.restart()
	}
	b.from, b.next, b.count = len(b.values), 0, 0
	if len(b.respelled) > 0 {
		clear(b.respelled)
	}
}

// Has reports whether the record being built has a field.
func (b *Builder) Has(name string) bool {
	at, ok := b.positions[name]
	return ok && b.holds(at)
}

// Set gives the record a field. It returns false if it has that field already.
func (b *Builder) Set(name []byte, value record.Value) bool {
	if b.count++; b.count > source.MaxFields {
		return true
	}
	at := b.next
	if at >= len(b.header.Fields) || b.header.Fields[at].Name != string(name) || len(b.twins) > 0 {
		at = b.position(name)
	}
	b.next = at + 1
	if b.from+at == len(b.values) {
		b.values = append(b.values, value)
		return true
	}
	return b.place(at, value) || b.placeTwin(at, string(name), value)
}

// position finds a name's field, or adds it.
func (b *Builder) position(name []byte) int {
	at, known := b.positions[string(name)]
	if !known {
		lower := strings.ToLower(string(name))
		if at, known = b.caseless[lower]; !known || b.mappedApart(string(name)) {
			at = b.add(string(name))
			b.caseless[lower] = at
		}
		if len(b.positions) < len(b.header.Fields)+source.MaxFields { // a long name has any number of spellings
			b.positions[string(name)] = at
		}
	}
	if b.header.Fields[at].Name != string(name) && !b.holds(at) {
		b.respelled[at] = string(name)
	}
	return at
}

// mappedApart reports whether --map names both a field and another spelling of it.
func (b *Builder) mappedApart(name string) bool {
	return slices.Contains(b.Layout.Paths, name) &&
		slices.ContainsFunc(b.Layout.Paths, func(path string) bool {
			return path != name && strings.EqualFold(path, name)
		})
}

func (b *Builder) add(name string) int {
	field := b.Layout.FieldNamed(name)
	if _, own := b.Layout.Spellings[name]; !own {
		field.Spelling = cmp.Or(b.spellings[strings.ToLower(name)], field.Spelling)
	}
	b.header.Fields = append(b.header.Fields, field)
	return len(b.header.Fields) - 1
}

func (b *Builder) holds(at int) bool {
	return b.from+at < len(b.values) && b.values[b.from+at].Kind != record.Absent
}

// place stores a value, unless the record has one there.
func (b *Builder) place(at int, value record.Value) bool {
	if b.holds(at) {
		return false
	}
	for len(b.values) <= b.from+at {
		b.values = append(b.values, record.Value{})
	}
	b.values[b.from+at] = value
	return true
}

// placeTwin handles a record that has a name in two spellings. The header's keeps the field, and the
// other gets one of its own.
func (b *Builder) placeTwin(at int, name string, value record.Value) bool {
	own := b.header.Fields[at].Name
	holder, respelled := b.respelled[at]
	switch {
	case respelled && name == holder, !respelled && name == own:
		return false
	case name == own:
		name, value, b.values[b.from+at] = holder, b.values[b.from+at], value
		delete(b.respelled, at)
	}
	if _, known := b.twins[name]; !known {
		b.twins[name] = b.add(name)
	}
	return b.place(b.twins[name], value)
}

// Kept returns what was appended to b.Text since it was from bytes long.
func (b *Builder) Kept(from int) []byte { return slices.Clip(b.Text[from:]) }

// End adds the record to Records. reject says why it is bad, or is empty.
func (b *Builder) End(line int64, raw []byte, reject string) {
	if b.count > source.MaxFields && reject == "" {
		reject = source.TooManyFields
	}
	if reject != "" {
		b.values = b.values[:b.from]
	}
	b.Records = append(b.Records, record.Record{
		Line: line, Raw: raw, Header: b.header, Values: slices.Clip(b.values[b.from:]), Reject: reject,
	})
}

// ParseFrames makes a record of each frame with build, which returns why it could not, or "".
func (b *Builder) ParseFrames(data []byte, build func(body []byte) string) ([]record.Record, error) {
	b.Reset()
	for len(data) > 0 {
		line, body, size := cutter.NextFrame(data)
		if size == 0 {
			return nil, cutter.ErrBadFrame
		}
		b.Begin()
		b.End(line, body, build(body))
		data = data[size:]
	}
	return b.Records, nil
}
