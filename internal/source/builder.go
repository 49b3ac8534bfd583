package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
)

// builder makes records that name their own fields, under a header that grows. Names that
// differ only in case are one field, except in a record that has both.
type builder struct {
	layout    Layout
	header    *record.Header
	positions map[string]int             // by each spelling of a name
	caseless  map[string]int             // by the name in lower case
	twins     map[string]int             // of names that a record had beside another spelling
	next      int                        // where the next field most likely is: after the last one
	respelled map[int]string             // how the record being built spells names, where the header differs
	spellings map[string]record.Spelling // the layout's, by the name in lower case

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
	b := builder{layout: layout, respelled: map[int]string{}, spellings: map[string]record.Spelling{}}
	for _, name := range slices.Sorted(maps.Keys(layout.Spellings)) {
		b.spellings[strings.ToLower(name)] = layout.Spellings[name]
	}
	b.restart()
	return b
}

func (b *builder) restart() {
	b.header, b.positions, b.caseless, b.twins = b.layout.headerOf(b.layout.Fields), map[string]int{}, map[string]int{}, map[string]int{}
	for i, name := range slices.Backward(b.layout.Fields) {
		b.positions[name], b.caseless[strings.ToLower(name)] = i, i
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
	if len(b.respelled) > 0 {
		clear(b.respelled)
	}
}

// has reports whether the record being built has a field.
func (b *builder) has(name string) bool {
	at, ok := b.positions[name]
	return ok && b.holds(at)
}

// set gives the record a field. It returns false if it has that field already.
func (b *builder) set(name []byte, value record.Value) bool {
	if b.count++; b.count > MaxFields {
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
func (b *builder) position(name []byte) int {
	at, known := b.positions[string(name)]
	if !known {
		lower := strings.ToLower(string(name))
		if at, known = b.caseless[lower]; !known || b.mappedApart(string(name)) {
			at = b.add(string(name))
			b.caseless[lower] = at
		}
		if len(b.positions) < len(b.header.Fields)+MaxFields { // a long name has any number of spellings
			b.positions[string(name)] = at
		}
	}
	if b.header.Fields[at].Name != string(name) && !b.holds(at) {
		b.respelled[at] = string(name)
	}
	return at
}

// mappedApart reports whether --map names both a field and another spelling of it.
func (b *builder) mappedApart(name string) bool {
	return slices.Contains(b.layout.Paths, name) &&
		slices.ContainsFunc(b.layout.Paths, func(path string) bool { return path != name && strings.EqualFold(path, name) })
}

func (b *builder) add(name string) int {
	field := b.layout.fieldNamed(name)
	if _, own := b.layout.Spellings[name]; !own {
		field.Spelling = cmp.Or(b.spellings[strings.ToLower(name)], field.Spelling)
	}
	b.header.Fields = append(b.header.Fields, field)
	return len(b.header.Fields) - 1
}

func (b *builder) holds(at int) bool {
	return b.from+at < len(b.values) && b.values[b.from+at].Kind != record.Absent
}

// place stores a value, unless the record has one there.
func (b *builder) place(at int, value record.Value) bool {
	if b.holds(at) {
		return false
	}
	for len(b.values) <= b.from+at {
		b.values = append(b.values, record.Value{})
	}
	b.values[b.from+at] = value
	return true
}

// placeTwin serves a record that has a name in two spellings. The header's keeps the field, and the
// other gets one of its own.
func (b *builder) placeTwin(at int, name string, value record.Value) bool {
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
