package formula

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"github.com/towline/towline/internal/column"
)

// derived is text made from a value, whose numbers and dates are still spelled as they were.
func derived(from value, data []byte) value {
	return value{kind: text, data: data, spelling: spellingOf(from)}
}

func length(m *machine, a []value) value {
	switch v := a[0]; {
	case v.kind == binary:
		return ofInt(len(v.data))
	case v.kind == document && v.data[0] == '{':
		return ofInt(len(m.children(v)) / 2)
	case v.kind == document || v.kind == list:
		return ofInt(len(m.elements(v)))
	default:
		return ofInt(utf8.RuneCount(m.text(v)))
	}
}

func trim(m *machine, a []value) value {
	v := derived(a[0], m.text(a[0]))
	if len(a) == 1 {
		v.data = bytes.TrimSpace(v.data)
	} else {
		v.data = bytes.Trim(v.data, string(m.text(a[1])))
	}
	if a[0].kind == untyped {
		v.kind = untyped
	}
	return v
}

// characters returns v's text for work that would mangle bytes that are not UTF-8.
func (m *machine) characters(v value) []byte {
	s := m.text(v)
	if !utf8.Valid(s) {
		m.fail(fmt.Errorf("%s is not UTF-8: name the source's encoding with --encoding", column.Show(s)))
	}
	return s
}

func recased(recase func([]byte) []byte) builtin {
	return builtin{1, 1, func(m *machine, a []value) value { return derived(a[0], recase(m.characters(a[0]))) }}
}

func position(find func(s, part []byte) int) builtin {
	return builtin{2, 2, func(m *machine, a []value) value {
		s := m.text(a[0])
		if i := find(s, m.text(a[1])); i >= 0 {
			return ofInt(utf8.RuneCount(s[:i]))
		}
		return ofInt(-1)
	}}
}

func replace(m *machine, a []value) value {
	s, old, with := m.text(a[0]), m.text(a[1]), m.text(a[2])
	if !m.spend(bytes.Count(s, old) * len(with)) {
		return value{}
	}
	s = bytes.ReplaceAll(s, old, with)
	if string(old) == "," && string(with) == "." {
		return ofText(s) // a decimal comma has become a point
	}
	return derived(a[0], s)
}

func repeat(m *machine, a []value) value {
	s, n := m.text(a[0]), max(m.whole(a[1]), 0)
	if !m.spend(len(s) * n) {
		return value{}
	}
	return derived(a[0], bytes.Repeat(s, n))
}

func split(m *machine, a []value) value {
	s, separator := m.text(a[0]), m.text(a[1])
	n := bytes.Count(s, separator) + 1
	if len(a) > 2 {
		n = min(n, max(m.whole(a[2]), 1))
	}
	if !m.spend(n * itemCost) {
		return value{}
	}
	items := make([]value, 0, n)
	for _, part := range bytes.SplitN(s, separator, n) {
		item := derived(a[0], part)
		item.kind = untyped
		items = append(items, item)
	}
	return ofList(items)
}

func join(m *machine, a []value) value {
	var joined []byte
	for i, item := range m.elements(a[0]) {
		if i > 0 && len(a) > 1 {
			joined = append(joined, m.text(a[1])...)
		}
		joined = append(joined, m.text(item)...)
	}
	return derived(a[0], joined)
}

// slice cuts a list by elements, and text by characters.
func (m *machine) slice(v, from, to value) value {
	within := func(n int) (start, end int) {
		place := func(bound value, otherwise int) int {
			if bound.kind == null {
				return otherwise
			}
			i := m.whole(bound)
			if i < 0 {
				i += n
			}
			return min(max(i, 0), n)
		}
		start = place(from, 0)
		return start, max(start, place(to, n))
	}
	switch v.kind {
	case null:
		return v
	case list, document:
		items := m.elements(v)
		start, end := within(len(items))
		return ofList(items[start:end])
	case binary:
		start, end := within(len(v.data))
		v.data = v.data[start:end]
		return v
	default:
		s := m.text(v)
		start, end := within(utf8.RuneCount(s))
		return derived(v, s[offset(s, start):offset(s, end)])
	}
}

// offset returns where the character after the first n starts.
func offset(s []byte, n int) (at int) {
	for range n {
		_, size := utf8.DecodeRune(s[at:])
		at += size
	}
	return at
}

func fromBase64(m *machine, a []value) value {
	data, err := base64.StdEncoding.AppendDecode(nil, m.text(a[0]))
	if err != nil {
		return m.fail(fmt.Errorf("%s is not base64", column.Show(m.text(a[0]))))
	}
	return value{kind: binary, data: data, spelling: spellingOf(a[0])}
}
