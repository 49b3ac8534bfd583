package xml

import (
	"bytes"
	"errors"

	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/xmltoken"
)

// outliner makes an outline from tokens.
type outliner struct {
	*document.Outline
	open      *document.Branch // the innermost element's
	childless bool             // that element has had no child
}

func newOutliner() *outliner {
	o := document.NewOutline(func(parent, name string) string { return parent + "/" + name })
	return &outliner{Outline: o, open: o.Root}
}

// outlineStart returns the outline of a document's start, up to its first fault.
func outlineStart(s scanner) (*outliner, error) {
	o := newOutliner()
	for {
		token, ok, err := s.next()
		if errors.Is(err, document.ErrPeeked) {
			return o, nil
		}
		if !ok {
			return o, err
		}
		o.add(token, s.Line)
		s.pass(token)
	}
}

// add counts a token, and returns the branch of the element that it closes, if it does.
func (o *outliner) add(token *xmltoken.Token, line int64) (closed *document.Branch) {
	switch token.Kind {
	case xmltoken.Text, xmltoken.CDATA:
		o.addText(token.Body, line)
	case xmltoken.Start, xmltoken.Empty:
		o.open, o.childless = o.count(token.Name, line), true
		o.addAttributes(token.Body)
	default:
	}
	if token.Kind != xmltoken.End && token.Kind != xmltoken.Empty {
		return nil
	}
	if o.childless {
		o.addValue()
	}
	closed = o.open
	o.open, o.childless = closed.Parent, false
	return closed
}

// count adds an element to the open one, and returns its branch.
func (o *outliner) count(name []byte, line int64) *document.Branch {
	parent := o.open
	b := o.Child(parent, xmltoken.Local(name), line)
	b.Count++
	b.Repeats = b.Repeats || b.Within == parent.Count
	b.Within, parent.Fields, o.childless = parent.Count, true, false
	return b
}

func (o *outliner) addText(text []byte, line int64) {
	if isSpace(text) {
		return
	}
	if !o.open.HasText() {
		indent := text[:len(text)-len(xmltoken.TrimSpace(text))]
		o.open.TextLine = line + int64(bytes.Count(indent, []byte{'\n'}))
	}
	if o.open.Name == pairKey && o.open.Parent.Parent != nil {
		o.Label(o.open.Parent.Parent, bytes.TrimSpace(text))
	}
}

func (o *outliner) addAttributes(body []byte) {
	for name, value, rest, _ := xmltoken.Attribute(body); name != nil; name, value, rest, _ = xmltoken.Attribute(rest) {
		if isReserved(name) {
			continue
		}
		o.open.Fields = true
		o.Label(o.open, xmltoken.Local(name))
		o.addValue()
		if string(name) == "name" && isNamedField(o.open.Name) {
			o.Label(o.open.Parent, value)
		}
	}
}

func (o *outliner) addValue() {
	for b := o.open; b != nil; b = b.Parent {
		b.Values++
	}
}
