package source

import (
	"iter"
	"strings"

	"github.com/towline/towline/internal/record"
)

// maxOutline bounds the memory of an outline, for a document that uses its data as names.
const maxOutline = 32 << 20

// outline sums up the structure of an XML or JSON document, or of the part that was read.
type outline struct {
	root *branch // stands for the document
	join func(parent, name string) string
	size int // about the memory that it holds
}

// branch counts the XML elements, or the JSON values, that have one path.
type branch struct {
	name, path string
	line       int64 // of the first one
	parent     *branch
	children   []*branch
	byName     map[string]*branch
	labels     map[string]bool // the names of fields that are not children, such as attributes

	count    int
	values   int   // attributes and innermost elements, in all of them
	textLine int64 // where one first holds text, or 0
	order    int   // grows with the place of the first one
	fields   bool  // one has children or attributes
	repeats  bool  // two have one parent, or they are the objects of a JSON array
	within   int   // the last one's parent, as that branch's count

	records  bool // they are read as records
	encloses bool // there are records inside them
}

func newOutline(join func(parent, name string) string) *outline {
	return &outline{root: &branch{count: 1}, join: join}
}

func (o *outline) full() bool { return o.size > maxOutline }

// child finds or adds a branch. A full outline gives a new one that it does not keep.
func (o *outline) child(parent *branch, name []byte, line int64) *branch {
	const overhead = 250
	if last := len(parent.children) - 1; last >= 0 && parent.children[last].name == string(name) {
		return parent.children[last] // as for each record of a list
	}
	if known := parent.byName[string(name)]; known != nil {
		return known
	}
	b := &branch{name: string(name), line: line, parent: parent, order: o.size}
	b.path = o.join(parent.path, b.name)
	if o.full() {
		return b
	}
	if parent.byName == nil {
		parent.byName = map[string]*branch{}
	}
	parent.byName[b.name] = b
	parent.children = append(parent.children, b)
	o.size += overhead + len(b.name) + len(b.path)
	return b
}

func (o *outline) label(b *branch, name []byte) {
	const overhead = 50
	if b.labels[string(name)] || o.full() {
		return
	}
	if b.labels == nil {
		b.labels = map[string]bool{}
	}
	b.labels[string(name)] = true
	o.size += overhead + len(name)
}

// find returns the branch that has a path, or nil.
func (o *outline) find(path string) *branch {
	for b := range o.root.below() {
		if b.path == path {
			return b
		}
	}
	return nil
}

func (b *branch) markRecords() {
	b.records = true
	for above := b.parent; above != nil; above = above.parent {
		above.encloses = true
	}
}

func (b *branch) hasText() bool { return b.textLine > 0 }

// below yields the branches inside b, each before those inside it, and none inside of records.
func (b *branch) below() iter.Seq[*branch] {
	return func(yield func(*branch) bool) { b.visit(yield) }
}

func (b *branch) visit(yield func(*branch) bool) bool {
	for _, child := range b.children {
		if !yield(child) || !child.records && !child.visit(yield) {
			return false
		}
	}
	return true
}

// fieldPaths returns the fields that b's elements would have as records. A list is one field.
func (b *branch) fieldPaths() []string {
	var paths []string
	var collect func(at *branch, path string)
	collect = func(at *branch, path string) {
		if at != b && at.repeats || at.hasText() || !at.fields {
			paths = append(paths, path)
		}
		if at == b || !at.repeats {
			for label := range at.labels {
				paths = append(paths, joinPath(path, label))
			}
			for _, child := range at.children {
				if !child.records {
					collect(child, joinPath(path, child.name))
				}
			}
		}
	}
	collect(b, "")
	return paths
}

// spellings returns the folded names by which a column or a flag can mean one of b's fields.
func (b *branch) spellings() map[string]bool {
	names := map[string]bool{}
	for _, path := range b.fieldPaths() {
		if path == "" { // its own text
			path = b.name
		}
		first, _, _ := strings.Cut(path, ".")
		last := path[strings.LastIndexByte(path, '.')+1:]
		for _, name := range []string{path, first, last} {
			names[record.Fold(name)] = true
		}
	}
	return names
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
