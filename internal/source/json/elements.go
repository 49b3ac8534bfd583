package json

import (
	"bytes"
	"fmt"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// flattenedDepth is how far below an element values are fields by themselves. Layout.Paths reach any depth.
const flattenedDepth = 8

// Elements makes a record of each element of a list. What is nested in one is a field named by its path, as in XML.
type Elements struct {
	parser   *parser
	selector Selector
	own      string
	name     []byte
	reject   string
}

// NewElements takes a layout's Paths and Spellings. own names the field of an element that is a bare value, and of
// one's record.OwnText.
func NewElements(layout source.Layout, own string) *Elements {
	return &Elements{parser: newParser(layout), own: own}
}

// Parse returns the records of an array, or of an object that stands alone. An element that is null or empty text
// gives none. They hold until the next call, and each one's Line is its place in the list.
func (e *Elements) Parse(list []byte) ([]record.Record, error) {
	p := e.parser
	p.Reset()
	e.selector.Reset()
	p.source = *bytes.NewBuffer(list)
	p.decoder.Reset(&p.source, allowRepeats)
	var err error
	if p.decoder.PeekKind() != '[' {
		err = e.element(list, 1)
	} else {
		_, err = p.decoder.ReadToken()
		for place := int64(1); err == nil && p.decoder.PeekKind() != ']'; place++ {
			err = e.element(list, place)
		}
		if err == nil {
			_, err = p.decoder.ReadToken()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("is %s", invalidJSON(err))
	}
	if len(bytes.TrimSpace(list[p.decoder.InputOffset():])) > 0 {
		return nil, fmt.Errorf("is not valid JSON: more follows byte %d", p.decoder.InputOffset())
	}
	return p.Records, nil
}

func (e *Elements) element(list []byte, place int64) error {
	p := e.parser
	e.name, e.reject = e.name[:0], ""
	if p.decoder.PeekKind() != '{' {
		raw, err := p.read(list)
		if err != nil {
			return err
		}
		if v := p.valueOf(raw); len(bytes.TrimSpace(v.Data)) > 0 {
			p.Begin()
			e.set([]byte(e.own), v)
			p.End(place, raw, "")
		}
		return nil
	}
	p.Begin()
	raw, _, err := e.object(list, 0)
	if err != nil {
		return err
	}
	for _, path := range p.paths {
		if p.Has(path.Name) {
			continue
		}
		if found := e.selector.parser.follow(raw, path.Steps); found != nil {
			e.set([]byte(path.Name), e.selector.parser.valueOf(found))
		}
	}
	p.End(place, raw, e.reject)
	return nil
}

// object makes fields of the members of the decoder's next value, whose path is in e.name.
func (e *Elements) object(list []byte, depth int) (raw []byte, hasText bool, err error) {
	p, prefix := e.parser, len(e.name)
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, false, err
	}
	from := p.decoder.InputOffset() - 1
	for p.decoder.PeekKind() != '}' {
		quoted, err := p.read(list)
		if err != nil {
			return nil, false, err
		}
		e.name = e.name[:prefix]
		switch name := p.unquote(quoted); {
		case string(name) == record.OwnText && depth == 0:
			e.name = append(e.name, e.own...)
		case string(name) == record.OwnText:
			hasText = true
		case depth == 0:
			e.name = append(e.name, name...)
		default:
			e.name = append(append(e.name, '.'), name...)
		}
		if err := e.member(list, depth+1); err != nil {
			return nil, false, err
		}
	}
	_, err = p.decoder.ReadToken()
	e.name = e.name[:prefix]
	return list[from:p.decoder.InputOffset()], hasText, err
}

func (e *Elements) member(list []byte, depth int) (err error) {
	var raw []byte
	hasText := false
	if e.parser.decoder.PeekKind() == '{' && depth < flattenedDepth {
		raw, hasText, err = e.object(list, depth)
	} else {
		raw, err = e.parser.read(list)
	}
	if err == nil && !hasText {
		e.set(e.name, e.parser.valueOf(raw))
	}
	return err
}

func (e *Elements) set(name []byte, v record.Value) {
	if !e.parser.Set(name, v) {
		e.reject = fmt.Sprintf("it has %q twice", name)
	}
}
