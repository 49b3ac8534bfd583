package xml

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
)

// parser makes a field of each attribute and innermost element, named by its path.
type parser struct {
	document.Builder
	tree    tree
	paths   []document.FieldPath
	name    []byte
	matches []int
	reject  string
	arrays  map[string]bool // by field name, whether Layout.Arrays has it
	usual   map[string]bool // the first records' fields, and the elements that those are in
}

func newParser(layout source.Layout) *parser {
	p := &parser{Builder: document.NewBuilder(layout), paths: document.NewFieldPaths(layout.Paths)}
	p.tree.lists, p.tree.texts = layout.Lists, &p.Text
	p.arrays, p.usual = map[string]bool{}, map[string]bool{}
	for _, field := range layout.Fields {
		for end := len(field); end > 0; end = strings.LastIndexByte(field[:end], '.') {
			p.usual[field[:end]] = true
		}
	}
	return p
}

func (p *parser) Parse(data []byte, _ int64) ([]record.Record, error) {
	return p.ParseFrames(data, p.build)
}

func (p *parser) build(element []byte) (reject string) {
	switch err := p.tree.parse(element); {
	case errors.Is(err, errTooManyNodes), errors.Is(err, errTooManyNames), errors.Is(err, errTooDeep):
		return err.Error()
	case err != nil:
		return "not valid XML: " + err.Error()
	}
	p.reject, p.name = "", p.name[:0]
	if !p.pairs() {
		p.flatten(0)
	}
	if root := &p.tree.nodes[0]; len(root.text) > 0 || root.child == 0 {
		p.name = append(p.name[:0], root.local...)
		p.put(p.textOf(0))
	}
	for _, path := range p.paths {
		if !p.Has(path.Name) {
			p.resolve(path)
		}
	}
	return p.reject
}

// put gives the record the field that p.name names.
func (p *parser) put(value record.Value) {
	if !p.Set(p.name, value) {
		p.reject = fmt.Sprintf("the record has two fields that are both called %q", p.name)
	}
}

func (p *parser) textOf(at int) record.Value {
	if n := &p.tree.nodes[at]; !n.null {
		return record.Value{Kind: record.Text, Data: n.text}
	}
	return record.Value{Kind: record.Null}
}

// flatten makes fields of a node's children. p.name holds what their names start with.
func (p *parser) flatten(parent int) {
	nodes, prefix := p.tree.nodes, len(p.name)
	for at := nodes[parent].child; at != 0; at = nodes[at].sibling {
		n := &nodes[at]
		p.name = append(p.name[:prefix], p.tree.label(parent, at)...)
		switch {
		case parent > 0 && nodes[parent].mixed && n.name[0] != '@' && !p.usual[string(p.name)]:
			continue // markup in text, and not a field with stray text beside it
		case n.again != 0 || n.list:
			p.putList(at)
			if !n.list && n.child != 0 {
				p.spread(at)
			}
			continue
		case p.fillsArray(n):
			p.putList(at)
		case !n.elements && (n.child == 0 || len(n.text) > 0 || n.null) || n.mixed:
			p.put(p.textOf(at))
		}
		if n.child != 0 {
			p.name = append(p.name, '.')
			p.flatten(at)
		}
	}
	p.name = p.name[:prefix]
}

func (p *parser) putList(first int) {
	from := len(p.Text)
	p.appendList(first)
	p.put(record.Value{Kind: record.JSON, Data: p.Kept(from)})
}

// spread handles an element that repeats here, but came once in the first records. Those had fields
// for what is inside it, so each such field gets the values of all the repeats.
func (p *parser) spread(first int) {
	prefix := string(p.name) + "."
	for _, field := range p.Layout.Fields {
		if steps, ok := strings.CutPrefix(field, prefix); ok && !p.Has(field) {
			p.matches = p.matches[:0]
			for at := first; at != 0; at = p.tree.nodes[at].again {
				p.collect(at, steps)
			}
			p.putMatches(field)
		}
	}
	p.name = append(p.name[:0], prefix...)
}

// fillsArray reports whether the lone element that p.name names is wanted as an array. One that is
// empty, or whose text is JSON already, stays as it is.
func (p *parser) fillsArray(n *node) bool {
	if len(p.Layout.Arrays) == 0 || strings.HasPrefix(n.name, "@") || n.child == 0 && len(n.text) == 0 {
		return false
	}
	wanted, known := p.arrays[string(p.name)]
	if !known {
		name := string(p.name)
		wanted = slices.ContainsFunc(p.Layout.Arrays, func(array string) bool {
			return record.Fold(array) == record.Fold(name) || record.Fold(array) == record.Fold(n.local)
		})
		if len(p.arrays) < source.MaxFields {
			p.arrays[name] = wanted
		}
	}
	return wanted && (n.child != 0 || n.text[0] != '[' && n.text[0] != '{' || !jsontext.Value(n.text).IsValid())
}

// valueOf returns an element's text, or as JSON what it holds instead.
func (p *parser) valueOf(at int) record.Value {
	if n := &p.tree.nodes[at]; !n.elements || n.mixed {
		return p.textOf(at)
	}
	from := len(p.Text)
	p.appendJSON(at)
	return record.Value{Kind: record.JSON, Data: p.Kept(from)}
}

func (p *parser) appendList(first int) {
	opener := byte('[')
	for at := first; at != 0; at, opener = p.tree.nodes[at].again, ',' {
		p.Text = append(p.Text, opener)
		p.appendJSON(at)
	}
	p.Text = append(p.Text, ']')
}

// appendJSON appends a node as a string, or as an object whose own text is "#text".
func (p *parser) appendJSON(parent int) {
	nodes := p.tree.nodes
	n := &nodes[parent]
	opener := byte('{')
	for at := n.child; at != 0; at = nodes[at].sibling {
		if n.mixed && nodes[at].name[0] != '@' {
			continue
		}
		p.Text, _ = jsontext.AppendQuote(append(p.Text, opener), p.tree.label(parent, at))
		p.Text, opener = append(p.Text, ':'), ','
		if nodes[at].again != 0 || nodes[at].list {
			p.appendList(at)
		} else {
			p.appendJSON(at)
		}
	}
	switch {
	case opener == '{' && n.null:
		p.Text = append(p.Text, "null"...)
	case opener == '{':
		p.Text, _ = jsontext.AppendQuote(p.Text, n.text)
	case len(n.text) > 0:
		p.Text, _ = jsontext.AppendQuote(append(p.Text, `,"#text":`...), n.text)
		fallthrough
	default:
		p.Text = append(p.Text, '}')
	}
}
