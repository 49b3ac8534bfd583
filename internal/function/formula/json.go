package formula

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
)

var lenient = jsontext.AllowDuplicateNames(true)

func validJSON(data []byte) bool { return jsontext.Value(data).IsValid(lenient) }

// decode returns the value of a JSON document. Objects and arrays stay encoded until they are used.
// Its strings are spelled as s says.
func (m *machine) decode(data []byte, s *record.Spelling) value {
	data = bytes.TrimSpace(data)
	switch k := jsontext.Value(data).Kind(); k {
	case '{', '[':
		return value{kind: document, data: data, spelling: s}
	case '"':
		start := len(m.arena)
		var err error
		if m.arena, err = jsontext.AppendUnquote(m.arena, data); err != nil {
			return m.fail(err)
		}
		return value{kind: untyped, data: m.since(start), spelling: s}
	case '0':
		return m.result(parseNumber(data))
	case 't', 'f':
		return ofBool(k == 't')
	default:
		return value{}
	}
}

// children returns the elements of an array, or the names and values of an object in turn.
func (m *machine) children(v value) []value {
	var items []value
	d := jsontext.NewDecoder(bytes.NewBuffer(m.text(v)), lenient)
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' && d.PeekKind() != '}' && m.spend(itemCost) {
		var raw jsontext.Value
		if raw, err = d.ReadValue(); err == nil {
			end := int(d.InputOffset())
			items = append(items, m.decode(v.data[end-len(raw):end], v.spelling))
		}
	}
	if err != nil {
		m.fail(err)
	}
	return items
}

// elements returns v as a list, which the caller must not change. Nil has none.
func (m *machine) elements(v value) []value {
	switch v = m.structured(v); {
	case v.kind == list && m.spend(len(*v.items)*itemCost):
		return *v.items
	case v.kind == document && v.data[0] == '[':
		return m.children(v)
	case v.kind != null:
		m.mismatch(v, "a list")
	}
	return nil
}

func (m *machine) member(object value, name []byte) (v value, found bool) {
	pairs := m.children(object)
	for i := len(pairs)&^1 - 2; i >= 0; i -= 2 {
		if bytes.Equal(pairs[i].data, name) {
			return pairs[i+1], true
		}
	}
	return value{}, false
}

// index returns v[key], or nil if there is none. A negative position counts from the end.
func (m *machine) index(v, key value) value {
	if v = m.structured(v); v.kind == document && v.data[0] == '{' {
		found, _ := m.member(v, m.text(key))
		return found
	}
	items := m.elements(v)
	if len(items) == 0 {
		return value{}
	}
	i := m.whole(key)
	if i < 0 {
		i += len(items)
	}
	if i < 0 || i >= len(items) {
		return value{}
	}
	return items[i]
}

// encode appends v as JSON.
func (m *machine) encode(dst []byte, v value) []byte {
	switch v.kind {
	case null:
		return append(dst, "null"...)
	case numeric, boolean, document:
		return append(dst, m.text(v)...)
	case list:
		dst = append(dst, '[')
		for i, item := range m.elements(v) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = m.encode(dst, item)
		}
		return append(dst, ']')
	default:
		dst, err := jsontext.AppendQuote(dst, m.text(v))
		if err != nil {
			m.fail(errors.New("JSON cannot hold bytes that are not UTF-8: use toBase64"))
		}
		return dst
	}
}

// object makes a JSON object of names and values in turn.
func (m *machine) object(pairs []value) value {
	data := []byte{'{'}
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(m.encode(data, ofText(m.text(pairs[i]))), ':')
		data = m.encode(data, pairs[i+1])
	}
	return value{kind: document, data: append(data, '}'), spelling: spellingOf(pairs...)}
}
