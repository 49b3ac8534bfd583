package xml

import "github.com/towline/towline/internal/record"

// Some XML spells out each field's name as data.
const (
	// <key>sku</key><value>A1</value>, in SOAP's maps.
	pairKey   = "key"
	pairValue = "value"
	// <field name="sku">A1</field>, in MySQL's own XML.
	namedField = "field"
	// <column name="sku">A1</column>, in phpMyAdmin's, where a row is a <table name="products">.
	namedColumn = "column"
	exportedRow = "table"
)

func isNamedField(element string) bool { return element == namedField || element == namedColumn }

// pair returns the nodes that hold the name and the value of a field that an element spells out,
// or zeros if it does not.
func (p *parser) pair(at int) (key, value int) {
	nodes := p.tree.nodes
	key = nodes[at].child
	switch k := &nodes[key]; {
	case key == 0 || k.again != 0 || len(k.text) == 0:
	case isNamedField(nodes[at].name) && k.name == "@name" && k.sibling == 0:
		return key, at
	case k.name == pairKey && k.sibling != 0:
		if v := &nodes[k.sibling]; v.name == pairValue && v.again == 0 && v.sibling == 0 {
			return key, k.sibling
		}
	}
	return 0, 0
}

// pairs makes a field of each element of a record that is nothing but pairs. In any other record the
// keys are data, and it returns false.
func (p *parser) pairs() bool {
	nodes := p.tree.nodes
	first := nodes[0].child
	exported := nodes[0].local == exportedRow && nodes[first].name == "@name" &&
		nodes[nodes[first].sibling].name == namedColumn
	if exported {
		first = nodes[first].sibling
	}
	if first == 0 || nodes[first].sibling != 0 {
		return false
	}
	for at := first; at != 0; at = nodes[at].again {
		if key, _ := p.pair(at); key == 0 {
			return false
		}
	}
	for at := first; at != 0; at = nodes[at].again {
		key, holder := p.pair(at)
		value := p.valueOf(holder)
		if exported && string(value.Data) == "NULL" { // phpMyAdmin has no other way to write it
			value = record.Value{Kind: record.Null}
		}
		p.name = append(p.name[:0], nodes[key].text...)
		p.put(value)
	}
	return true
}
