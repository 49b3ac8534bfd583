package document

import (
	"iter"
	"strings"

	"github.com/towline/towline/internal/record"
)

// maxOutline bounds the memory of an outline, for a document that uses its data as names.
const maxOutline = 32 << 20

// Outline sums up the structure of an XML or JSON document, or of the part that was read.
type Outline struct {
	Root *Branch // stands for the document
	join func(parent, name string) string
	size int // about the memory that it holds
}

// Branch counts the XML elements, or the JSON values, that have one path.
type Branch struct {
	Name, Path string
	Line       int64 // of the first one
	Parent     *Branch
	Children   []*Branch
	byName     map[string]*Branch
	labels     map[string]bool // the names of fields that are not children, such as attributes

	Count    int
	Values   int   // attributes and innermost elements, in all of them
	TextLine int64 // where one first holds text, or 0
	Order    int   // grows with the place of the first one
	Fields   bool  // one has children or attributes
	Repeats  bool  // two have one parent, or they are the objects of a JSON array
	Within   int   // the last one's parent, as that branch's count

	Records  bool // they are read as records
	Encloses bool // there are records inside them
}

// NewOutline returns an empty outline. join spells a path.
func NewOutline(join func(parent, name string) string) *Outline {
	return &Outline{Root: &Branch{Count: 1}, join: join}
}

// Full reports whether the outline has stopped taking new branches.
func (o *Outline) Full() bool { return o.size > maxOutline }

// Child finds or adds a branch. A full outline gives a new one that it does not keep.
func (o *Outline) Child(parent *Branch, name []byte, line int64) *Branch {
	const overhead = 250
	if last := len(parent.Children) - 1; last >= 0 && parent.Children[last].Name == string(name) {
		return parent.Children[last] // as for each record of a list
	}
	if known := parent.byName[string(name)]; known != nil {
		return known
	}
	b := &Branch{Name: string(name), Line: line, Parent: parent, Order: o.size}
	b.Path = o.join(parent.Path, b.Name)
	if o.Full() {
		return b
	}
	if parent.byName == nil {
		parent.byName = map[string]*Branch{}
	}
	parent.byName[b.Name] = b
	parent.Children = append(parent.Children, b)
	o.size += overhead + len(b.Name) + len(b.Path)
	return b
}

// Label gives a branch a field that is not a child, such as an attribute.
func (o *Outline) Label(b *Branch, name []byte) {
	const overhead = 50
	if b.labels[string(name)] || o.Full() {
		return
	}
	if b.labels == nil {
		b.labels = map[string]bool{}
	}
	b.labels[string(name)] = true
	o.size += overhead + len(name)
}

// Find returns the branch that has a path, or nil.
func (o *Outline) Find(path string) *Branch {
	for b := range o.Root.Below() {
		if b.Path == path {
			return b
		}
	}
	return nil
}

// MarkRecords says that b's elements are read as records.
func (b *Branch) MarkRecords() {
	b.Records = true
	for above := b.Parent; above != nil; above = above.Parent {
		above.Encloses = true
	}
}

func (b *Branch) HasText() bool { return b.TextLine > 0 }

// Below yields the branches inside b, each before those inside it, and none inside of records.
func (b *Branch) Below() iter.Seq[*Branch] {
	return func(yield func(*Branch) bool) { b.visit(yield) }
}

func (b *Branch) visit(yield func(*Branch) bool) bool {
	for _, child := range b.Children {
		if !yield(child) || !child.Records && !child.visit(yield) {
			return false
		}
	}
	return true
}

// fieldPaths returns the fields that b's elements would have as records. A list is one field.
func (b *Branch) fieldPaths() []string {
	var paths []string
	var collect func(at *Branch, path string)
	collect = func(at *Branch, path string) {
		if at != b && at.Repeats || at.HasText() || !at.Fields {
			paths = append(paths, path)
		}
		if at == b || !at.Repeats {
			for label := range at.labels {
				paths = append(paths, JoinPath(path, label))
			}
			for _, child := range at.Children {
				if !child.Records {
					collect(child, JoinPath(path, child.Name))
				}
			}
		}
	}
	collect(b, "")
	return paths
}

// foldedNames returns the folded names by which a column or a flag can mean one of b's fields.
func (b *Branch) foldedNames() map[string]bool {
	names := map[string]bool{}
	for _, path := range b.fieldPaths() {
		if path == "" { // its own text
			path = b.Name
		}
		first, _, _ := strings.Cut(path, ".")
		last := path[strings.LastIndexByte(path, '.')+1:]
		for _, name := range []string{path, first, last} {
			names[record.Fold(name)] = true
		}
	}
	return names
}
