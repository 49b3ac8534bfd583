package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/source"
)

// maxDepth bounds the nesting of a schema, in which a list takes two levels.
const maxDepth = 200

// node is an element of a file's schema: a column of values, or a group of other nodes.
type node struct {
	*format.SchemaElement
	children []*node
	leaves   []*leaf // the columns at or below it
	// definition is the level from which a value of one of those shows that the node is there, and
	// repetition the level at which a value starts another element of it.
	definition, repetition int
}

// schema turns a file's flat list of elements into a tree.
type schema struct {
	elements []format.SchemaElement // that are left
	columns  int                    // so far
}

// topNodes returns the fields of a file's rows.
func topNodes(elements []format.SchemaElement) ([]*node, error) {
	root, s := &node{SchemaElement: &elements[0]}, schema{elements: elements[1:]}
	if root.NumChildren.V > source.MaxFields {
		return nil, refusef("it has more than the limit of %d fields", source.MaxFields)
	}
	err := s.addChildren(root, 0)
	return root.children, err
}

func (s *schema) addChildren(parent *node, depth int) error {
	if depth > maxDepth {
		return refusef("its fields are nested deeper than the limit of %d", maxDepth/2)
	}
	if parent.NumChildren.V <= 0 {
		return fmt.Errorf("the group %q has no fields", parent.Name)
	}
	for range parent.NumChildren.V {
		n := &node{SchemaElement: &s.elements[0], definition: parent.definition, repetition: parent.repetition}
		s.elements = s.elements[1:]
		if n.RepetitionType.V != format.Required {
			n.definition++
		}
		if n.isRepeated() {
			n.repetition++
		}
		if n.Type.Valid && n.NumChildren.V == 0 {
			n.leaves = []*leaf{{position: s.columns, repeats: n.repetition > 0, valueType: typeOf(n.SchemaElement)}}
			_, n.leaves[0].decimal = logicalType(n.SchemaElement).(*format.DecimalType)
			s.columns++
		} else if err := s.addChildren(n, depth+1); err != nil {
			return err
		}
		parent.children, parent.leaves = append(parent.children, n), append(parent.leaves, n.leaves...)
	}
	return nil
}

func (n *node) isRepeated() bool { return n.RepetitionType.V == format.Repeated }

// isNested reports whether the node's values are JSON that is put together from its columns.
func (n *node) isNested() bool { return n.children != nil || n.isRepeated() }

// entries returns the repeated node inside a list or a map, or nil for any other node.
func (n *node) entries() *node {
	if len(n.children) != 1 || !n.children[0].isRepeated() {
		return nil
	}
	if _, isList := n.LogicalType.Value.(*format.ListType); isList || n.is(deprecated.List) || n.isMap() {
		return n.children[0]
	}
	return nil
}

func (n *node) isMap() bool {
	_, isMap := n.LogicalType.Value.(*format.MapType)
	return isMap || n.is(deprecated.Map) || n.is(deprecated.MapKeyValue)
}

func (n *node) is(annotation deprecated.ConvertedType) bool {
	return n.ConvertedType.Valid && n.ConvertedType.V == annotation
}

// wrapsElement reports whether a list's repeated node only holds the element, as the standard has it.
// In the lists of older writers it is the element itself.
func (n *node) wrapsElement() bool {
	entries := n.children[0]
	return len(entries.children) == 1 && !entries.children[0].isRepeated() &&
		entries.Name != "array" && entries.Name != n.Name+"_tuple"
}

// hasVariant reports whether there is a VARIANT at or below the node.
func (n *node) hasVariant() bool {
	_, isVariant := n.LogicalType.Value.(*format.VariantType)
	return isVariant || slices.ContainsFunc(n.children, (*node).hasVariant)
}

// column returns the field as a column of a created table.
func (n *node) column() column.Column {
	c := column.Column{Name: n.Name, Type: n.leaves[0].column, Nullable: true}
	c.Exact = len(n.leaves) == 1 && n.leaves[0].decimal
	if n.isNested() {
		c.Type = column.Type{Kind: column.JSON}
	}
	return c
}
