package source

import (
	"bytes"
	"errors"

	"github.com/towline/towline/internal/source/markup"
)

// xmlOutline makes an outline from tokens.
type xmlOutline struct {
	*outline
	open      *branch // the innermost element's
	childless bool    // that element has had no child
}

func newXMLOutline() *xmlOutline {
	o := newOutline(func(parent, name string) string { return parent + "/" + name })
	return &xmlOutline{outline: o, open: o.root}
}

// outlineXML returns the outline of a document's start, up to its first fault.
func outlineXML(s xmlScanner) (*xmlOutline, error) {
	o := newXMLOutline()
	for {
		token, ok, err := s.next()
		if errors.Is(err, errPeeked) {
			return o, nil
		}
		if !ok {
			return o, err
		}
		o.add(token, s.line)
		s.pass(token)
	}
}

// add counts a token, and returns the branch of the element that it closes, if it does.
func (o *xmlOutline) add(token *markup.Token, line int64) (closed *branch) {
	switch token.Kind {
	case markup.Text, markup.CDATA:
		o.addText(token.Body, line)
	case markup.Start, markup.Empty:
		o.open, o.childless = o.count(token.Name, line), true
		o.addAttributes(token.Body)
	default:
	}
	if token.Kind != markup.End && token.Kind != markup.Empty {
		return nil
	}
	if o.childless {
		o.addValue()
	}
	closed = o.open
	o.open, o.childless = closed.parent, false
	return closed
}

// count adds an element to the open one, and returns its branch.
func (o *xmlOutline) count(name []byte, line int64) *branch {
	parent := o.open
	b := o.child(parent, markup.Local(name), line)
	b.count++
	b.repeats = b.repeats || b.within == parent.count
	b.within, parent.fields, o.childless = parent.count, true, false
	return b
}

func (o *xmlOutline) addText(text []byte, line int64) {
	if isSpace(text) {
		return
	}
	if !o.open.hasText() {
		indent := text[:len(text)-len(markup.TrimSpace(text))]
		o.open.textLine = line + int64(bytes.Count(indent, []byte{'\n'}))
	}
	if o.open.name == pairKey && o.open.parent.parent != nil {
		o.label(o.open.parent.parent, bytes.TrimSpace(text))
	}
}

func (o *xmlOutline) addAttributes(body []byte) {
	for name, value, rest, _ := markup.Attribute(body); name != nil; name, value, rest, _ = markup.Attribute(rest) {
		if isMachinery(name) {
			continue
		}
		o.open.fields = true
		o.label(o.open, markup.Local(name))
		o.addValue()
		if string(name) == "name" && isNamedField(o.open.name) {
			o.label(o.open.parent, value)
		}
	}
}

func (o *xmlOutline) addValue() {
	for b := o.open; b != nil; b = b.parent {
		b.values++
	}
}
