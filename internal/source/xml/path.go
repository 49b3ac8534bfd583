package xml

import (
	"strconv"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/document"
)

// resolve makes a field of what a path leads to, from the record or else from any element in it.
// Several matches make an array.
func (p *parser) resolve(path document.FieldPath) {
	p.matches = p.matches[:0]
	p.collect(0, path.Steps)
	if len(p.matches) == 1 && !strings.ContainsAny(path.Name, "@:") &&
		len(p.tree.nodes[p.matches[0]].path) == len(path.Steps) && p.Has(p.tree.nodes[p.matches[0]].path) {
		return // it is a field already, which --map finds in any spelling
	}
	if len(p.matches) == 0 {
		if rest, ok := document.AfterStep(path.Steps, p.tree.root.local); ok && rest != "" {
			p.collect(0, rest)
		}
	}
	if len(p.matches) == 0 {
		for at := 1; at < len(p.tree.nodes); at++ {
			p.collect(at, path.Steps)
		}
	}
	p.putMatches(path.Name)
}

// putMatches makes a field of p.matches, if there are any.
func (p *parser) putMatches(name string) {
	p.name = append(p.name[:0], name...)
	switch {
	case len(p.matches) == 0:
	case len(p.matches) == 1 && !p.fillsArray(&p.tree.nodes[p.matches[0]]):
		p.put(p.valueOf(p.matches[0]))
	default:
		from, opener := len(p.Text), byte('[')
		for _, at := range p.matches {
			p.Text, opener = append(p.Text, opener), ','
			p.appendJSON(at)
		}
		p.Text = append(p.Text, ']')
		p.put(record.Value{Kind: record.JSON, Data: p.Kept(from)})
	}
}

// collect adds the nodes that steps lead to from parent. A number picks one of a run.
func (p *parser) collect(parent int, steps string) {
	if steps == "" {
		p.matches = append(p.matches, parent)
		return
	}
	nodes := p.tree.nodes
	for first := nodes[parent].child; first != 0; first = nodes[first].sibling {
		rest, ok := document.AfterStep(steps, nodes[first].name)
		if !ok {
			if rest, ok = document.AfterStep(steps, p.tree.label(parent, first)); !ok {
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
