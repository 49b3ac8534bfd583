package parquet

import (
	"bytes"
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

var errHugeRow = refusef("a row is larger than the limit of %d MiB", source.MaxRecord>>20)

// nestedWriter puts lists, maps and structs together from their columns, as JSON. Each column has at least
// one value for each row, whose levels say how much of its path is there, and where the path repeats.
type nestedWriter struct {
	text    []byte
	value   []byte // one that is yet to be quoted
	invalid []byte // a string that is not UTF-8, if there was one
	err     error
}

// appendValue appends the next value of a field. One with a string that JSON cannot hold is given as that
// string, for which the row is rejected.
func (w *nestedWriter) appendValue(dst []byte, field *node) ([]byte, record.Kind, error) {
	for _, l := range field.leaves {
		if v := l.peek(); v == nil || v.RepetitionLevel() != 0 {
			return nil, 0, l.failure()
		}
	}
	if !field.isRepeated() && w.skipAbsent(field) {
		return dst, record.Null, w.err
	}
	w.text, w.invalid = dst, nil
	w.field(field)
	if w.invalid != nil {
		return append(dst, w.invalid...), record.Text, w.err
	}
	return w.text, record.JSON, w.err
}

// skipAbsent reports whether a node is null or has no elements, and if so uses up the values that say so.
func (w *nestedWriter) skipAbsent(n *node) bool {
	if v := n.leaves[0].peek(); v != nil && v.DefinitionLevel() >= n.definition {
		return false
	}
	for _, l := range n.leaves {
		if v := l.take(); v == nil || v.DefinitionLevel() >= n.definition {
			w.err = l.failure()
		}
	}
	return true
}

// field writes a node that may be null or repeated.
func (w *nestedWriter) field(n *node) {
	switch {
	case n.isRepeated():
		w.each(n, '[', ']', func() { w.present(n) })
	case w.skipAbsent(n):
		w.text = append(w.text, "null"...)
	default:
		w.present(n)
	}
}

// each calls write for each element of a repeated node.
func (w *nestedWriter) each(n *node, opener, closer byte, write func()) {
	w.text = append(w.text, opener)
	for more := !w.skipAbsent(n); more && w.err == nil; {
		write()
		if len(w.text) > source.MaxRecord {
			w.err = errHugeRow
		}
		next := n.leaves[0].peek()
		if more = next != nil && next.RepetitionLevel() == n.repetition; more {
			w.text = append(w.text, ',')
		}
	}
	w.text = append(w.text, closer)
}

// present writes one value of a node that is known to be there.
func (w *nestedWriter) present(n *node) {
	switch entries := n.entries(); {
	case n.children == nil:
		w.scalar(n)
	case entries == nil:
		w.object(n)
	case n.isMap() && len(entries.children) == 2:
		w.each(entries, '{', '}', func() { w.member(entries.children[0], entries.children[1]) })
	case n.wrapsElement():
		w.each(entries, '[', ']', func() { w.field(entries.children[0]) })
	default:
		w.field(entries)
	}
}

func (w *nestedWriter) object(n *node) {
	opener := byte('{')
	for _, child := range n.children {
		w.text, _ = jsontext.AppendQuote(append(w.text, opener), child.Name)
		w.text, opener = append(w.text, ':'), ','
		w.field(child)
	}
	w.text = append(w.text, '}')
}

// member writes an entry of a map. A key that is no string becomes its JSON, in quotes.
func (w *nestedWriter) member(key, value *node) {
	start := len(w.text)
	if w.field(key); w.err == nil && w.text[start] != '"' {
		w.value = append(w.value[:0], w.text[start:]...)
		w.text, _ = jsontext.AppendQuote(w.text[:start], w.value)
	}
	w.text = append(w.text, ':')
	w.field(value)
}

func (w *nestedWriter) scalar(n *node) {
	l := n.leaves[0]
	v := l.take()
	if v == nil || v.DefinitionLevel() != n.definition {
		w.err = l.failure()
		return
	}
	var kind record.Kind
	var err error
	switch w.value, kind = l.format(w.value[:0], *v); kind {
	case record.Number, record.Bool, record.JSON:
		w.text = append(w.text, w.value...)
	case record.Bytes:
		w.text = append(w.text, `{"`+record.Base64Field+`":"`...)
		w.text = append(base64.StdEncoding.AppendEncode(w.text, w.value), `"}`...)
	default:
		if w.text, err = jsontext.AppendQuote(w.text, w.value); err != nil {
			w.invalid = bytes.Clone(w.value)
		}
	}
}
