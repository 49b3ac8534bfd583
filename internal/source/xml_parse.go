package source

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
)

// The children of an element that spells out a field's name and value, as SOAP's maps do.
const (
	pairKey   = "key"
	pairValue = "value"
)

// namedField does so with its attribute, as in MySQL's own XML: <field name="sku">A1</field>.
const namedField = "field"

// xmlParser makes a field of each attribute and innermost element, named by its path.
type xmlParser struct {
	builder
	tree    tree
	paths   []fieldPath
	name    []byte
	matches []int
	reject  string
	arrays  map[string]bool // by field name, whether Layout.Arrays has it
}

func newXMLParser(layout Layout) *xmlParser {
	p := &xmlParser{builder: newBuilder(layout), paths: newFieldPaths(layout.Paths), arrays: map[string]bool{}}
	p.tree.lists, p.tree.texts = layout.Lists, &p.text
	return p
}

func (p *xmlParser) Parse(data []byte, _ int64) ([]record.Record, error) {
	return p.parseFrames(data, p.build)
}

func (p *xmlParser) build(element []byte) (reject string) {
	switch err := p.tree.parse(element); {
	case errors.Is(err, errTooManyNodes), errors.Is(err, errTooManyNames), errors.Is(err, errTooDeep):
		return err.Error()
	case err != nil:
		return "not valid XML: " + err.Error()
	}
	p.reject, p.name = "", p.name[:0]
	p.flatten(0)
	if root := &p.tree.nodes[0]; len(root.text) > 0 || root.child == 0 {
		p.name = append(p.name, root.local...)
		p.put(p.textOf(0))
	}
	for _, path := range p.paths {
		if !p.has(path.name) {
			p.resolve(path)
		}
	}
	return p.reject
}

// put gives the record the field that p.name names.
func (p *xmlParser) put(value record.Value) {
	if !p.set(p.name, value) {
		p.reject = fmt.Sprintf("the record has two fields that are both called %q", p.name)
	}
}

func (p *xmlParser) textOf(at int) record.Value {
	if n := &p.tree.nodes[at]; !n.null {
		return record.Value{Kind: record.Text, Data: n.text}
	}
	return record.Value{Kind: record.Null}
}

// flatten makes fields of a node's children. p.name holds what their names start with.
func (p *xmlParser) flatten(parent int) {
	nodes, prefix := p.tree.nodes, len(p.name)
	for at := nodes[parent].child; at != 0; at = nodes[at].sibling {
		n := &nodes[at]
		if nodes[parent].mixed && n.name[0] != '@' {
			continue
		}
		p.name = append(p.name[:prefix], p.tree.label(parent, at)...)
		switch {
		case p.pairs(at, prefix):
			continue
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

func (p *xmlParser) putList(first int) {
	from := len(p.text)
	p.appendList(first)
	p.put(record.Value{Kind: record.JSON, Data: p.kept(from)})
}

// spread serves a run of elements that stood alone in the first records. The fields that those
// had inside it must not go missing, so each gets all its values.
func (p *xmlParser) spread(first int) {
	prefix := string(p.name) + "."
	for _, field := range p.layout.Fields {
		if steps, ok := strings.CutPrefix(field, prefix); ok && !p.has(field) {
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
func (p *xmlParser) fillsArray(n *node) bool {
	if len(p.layout.Arrays) == 0 || strings.HasPrefix(n.name, "@") || n.child == 0 && len(n.text) == 0 {
		return false
	}
	wanted, known := p.arrays[string(p.name)]
	if !known {
		name := string(p.name)
		wanted = slices.ContainsFunc(p.layout.Arrays, func(array string) bool {
			return record.Fold(array) == record.Fold(name) || record.Fold(array) == record.Fold(n.local)
		})
		if len(p.arrays) < MaxFields {
			p.arrays[name] = wanted
		}
	}
	return wanted && (n.child != 0 || n.text[0] != '[' && n.text[0] != '{' || !jsontext.Value(n.text).IsValid())
}

// pair returns the nodes that hold the name and the value of a field that an element spells out,
// or zeros if it does not.
func (p *xmlParser) pair(at int) (key, value int) {
	nodes := p.tree.nodes
	key = nodes[at].child
	switch k := &nodes[key]; {
	case key == 0 || k.again != 0 || len(k.text) == 0:
	case nodes[at].name == namedField && k.name == "@name" && k.sibling == 0:
		return key, at
	case k.name == pairKey && k.sibling != 0:
		if v := &nodes[k.sibling]; v.name == pairValue && v.again == 0 && v.sibling == 0 {
			return key, k.sibling
		}
	}
	return 0, 0
}

// pairs makes a field of each of a run of elements, if all of them are a key and a value.
func (p *xmlParser) pairs(first, prefix int) bool {
	nodes := p.tree.nodes
	// Only a record that is nothing but pairs is a map. Elsewhere the keys are data.
	if prefix > 0 || nodes[0].child != first || nodes[first].sibling != 0 {
		return false
	}
	for at := first; at != 0; at = nodes[at].again {
		if key, _ := p.pair(at); key == 0 {
			return false
		}
	}
	for at := first; at != 0; at = nodes[at].again {
		key, value := p.pair(at)
		p.name = append(p.name[:0], nodes[key].text...)
		p.put(p.valueOf(value))
	}
	return true
}

// valueOf returns an element's text, or as JSON what it holds instead.
func (p *xmlParser) valueOf(at int) record.Value {
	if n := &p.tree.nodes[at]; !n.elements || n.mixed {
		return p.textOf(at)
	}
	from := len(p.text)
	p.appendJSON(at)
	return record.Value{Kind: record.JSON, Data: p.kept(from)}
}

func (p *xmlParser) appendList(first int) {
	opener := byte('[')
	for at := first; at != 0; at, opener = p.tree.nodes[at].again, ',' {
		p.text = append(p.text, opener)
		p.appendJSON(at)
	}
	p.text = append(p.text, ']')
}

// appendJSON appends a node as a string, or as an object whose own text is "#text".
func (p *xmlParser) appendJSON(parent int) {
	nodes := p.tree.nodes
	n := &nodes[parent]
	opener := byte('{')
	for at := n.child; at != 0; at = nodes[at].sibling {
		if n.mixed && nodes[at].name[0] != '@' {
			continue
		}
		p.text, _ = jsontext.AppendQuote(append(p.text, opener), p.tree.label(parent, at))
		p.text, opener = append(p.text, ':'), ','
		if nodes[at].again != 0 || nodes[at].list {
			p.appendList(at)
		} else {
			p.appendJSON(at)
		}
	}
	switch {
	case opener == '{' && n.null:
		p.text = append(p.text, "null"...)
	case opener == '{':
		p.text, _ = jsontext.AppendQuote(p.text, n.text)
	case len(n.text) > 0:
		p.text, _ = jsontext.AppendQuote(append(p.text, `,"#text":`...), n.text)
		fallthrough
	default:
		p.text = append(p.text, '}')
	}
}

// resolve makes a field of what a path leads to, from the record or else from any element in it.
// Several matches make an array.
func (p *xmlParser) resolve(path fieldPath) {
	p.matches = p.matches[:0]
	p.collect(0, path.steps)
	if len(p.matches) == 1 && !strings.ContainsAny(path.name, "@:") && len(p.tree.nodes[p.matches[0]].path) == len(path.steps) && p.has(p.tree.nodes[p.matches[0]].path) {
		return // it is a field already, which --map finds in any spelling
	}
	if len(p.matches) == 0 {
		if rest, ok := afterStep(path.steps, p.tree.root.local); ok && rest != "" {
			p.collect(0, rest)
		}
	}
	if len(p.matches) == 0 {
		for at := 1; at < len(p.tree.nodes); at++ {
			p.collect(at, path.steps)
		}
	}
	p.putMatches(path.name)
}

// putMatches makes a field of p.matches, if there are any.
func (p *xmlParser) putMatches(name string) {
	p.name = append(p.name[:0], name...)
	switch {
	case len(p.matches) == 0:
	case len(p.matches) == 1 && !p.fillsArray(&p.tree.nodes[p.matches[0]]):
		p.put(p.valueOf(p.matches[0]))
	default:
		from, opener := len(p.text), byte('[')
		for _, at := range p.matches {
			p.text, opener = append(p.text, opener), ','
			p.appendJSON(at)
		}
		p.text = append(p.text, ']')
		p.put(record.Value{Kind: record.JSON, Data: p.kept(from)})
	}
}

// collect adds the nodes that steps lead to from parent. A number picks one of a run.
func (p *xmlParser) collect(parent int, steps string) {
	if steps == "" {
		p.matches = append(p.matches, parent)
		return
	}
	nodes := p.tree.nodes
	for first := nodes[parent].child; first != 0; first = nodes[first].sibling {
		rest, ok := afterStep(steps, nodes[first].name)
		if !ok {
			if rest, ok = afterStep(steps, p.tree.label(parent, first)); !ok {
				continue
			}
		}
		picked := -1
		if rest != "" && rest[0] <= '9' {
			if number, after, _ := strings.Cut(rest, "."); strings.Trim(number, "0123456789") == "" {
				picked, _ = strconv.Atoi(number)
				rest = after
			}
		}
		for at, i := first, 0; at != 0; at, i = nodes[at].again, i+1 {
			if picked < 0 || picked == i {
				p.collect(at, rest)
			}
		}
	}
}
