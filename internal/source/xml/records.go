package xml

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/xmltoken"
)

// recordPath says which elements of a document are its records: those that --record names, those of
// a standard, or a guess. Unless the user named them, it also judges what lies around them.
type recordPath struct {
	path     string // in full if it was guessed, else the end of it; "" if the document seems to be empty
	standard *standard
	names    []string // of the records; an element with fields and such a name at another path is an error
	shape    *document.RecordShape

	guessed    bool
	remembered bool // the last good run made the same guess
	wanted     document.WantedNames
}

func namedRecords(flag string) recordPath {
	var r recordPath
	for step := range strings.SplitSeq(strings.Trim(flag, "<>/"), "/") {
		r.path += "/" + string(xmltoken.Local([]byte(step)))
	}
	return r
}

func (r *recordPath) label() string { return strings.TrimPrefix(r.path, "/") }

// export puts records inside the elements of their path.
func (r *recordPath) export() source.Export {
	parents := strings.Split(r.label(), "/")
	if parents = parents[:len(parents)-1]; len(parents) == 0 || r.standard != nil {
		parents = []string{"records"}
	}
	head := "<" + strings.Join(parents, "><") + ">\n"
	slices.Reverse(parents)
	return source.Export{Extension: ".xml", Head: head, Tail: "\n</" + strings.Join(parents, "></") + ">\n"}
}

// at reports whether the element with this path is a record.
func (r *recordPath) at(place []byte) bool {
	switch {
	case r.standard != nil:
		return r.standard.places.Match(place)
	case r.guessed:
		return string(place) == r.path
	}
	return len(place) >= len(r.path) && bytes.EqualFold(place[len(place)-len(r.path):], []byte(r.path))
}

// verify looks through an outline for anything that could be records, and is not read.
func (r *recordPath) verify(o *document.Outline) error {
	var read *document.Branch
	var others []*document.Branch
	for b := range o.Root.Below() {
		if b.Records {
			read = b
			continue
		}
		if err := r.checkName(b); err != nil {
			return err
		}
		if !b.Encloses {
			others = append(others, b)
		}
	}
	if !r.guessed || read == nil {
		return nil
	}
	rivals := slices.DeleteFunc(others, func(b *document.Branch) bool { return !r.isRival(b, read) })
	if len(rivals) > 0 {
		return unclearElement(r.wanted.Ranked(slices.Insert(rivals, 0, r.shape.Branch)))
	}
	return nil
}

// checkName refuses elements that have the records' name, and are not where the records are. Plain
// text under that name is no record among records that have fields, and nor is their wrapper.
func (r *recordPath) checkName(b *document.Branch) error {
	switch {
	case !slices.ContainsFunc(r.names, func(name string) bool { return strings.EqualFold(name, b.Name) }):
		return nil
	case !b.Fields && (r.shape == nil || r.shape.Branch.Fields):
		return nil
	case r.guessed && strings.HasPrefix(r.path, b.Path+"/") && !r.shape.Resembles(b):
		return nil
	}
	only := "--record " + r.label()
	if r.standard != nil {
		only = "their path"
	}
	return source.ErrorAt(b.Line, "the records seemed to be %s, but there is also %s; "+
		"give --record %s to read every <%[3]s>, or %s to read only those", r.label(), b.Path[1:], b.Name, only)
}

// isRival reports whether other elements could be records just as well as those that are read.
func (r *recordPath) isRival(other, read *document.Branch) bool {
	own, fit := r.shape.Fit, r.wanted.Fit(other)
	switch {
	case r.shape.Resembles(other) && (other.Repeats || other.Parent == read.Parent):
		return true
	case !other.Repeats:
		return r.wanted.IsMost(fit) && document.FitsFarBetter(fit, own)
	case fit > own:
		return true
	case document.FitsFarBetter(own, fit) || r.remembered:
		return false
	}
	// The names leave it open. Schemas and lists to look things up in are small, and come first or are narrow.
	values := read.Count * r.shape.Values / r.shape.Count
	if !other.Fields {
		return other.Values > values
	}
	width, _ := r.shape.Compare(other)
	return valueLead*other.Values > values || fit == own && other.Order > read.Order && width > len(r.shape.Fields)
}

func unclearElement(candidates []*document.Branch) error {
	var names source.Choices
	for _, b := range candidates {
		names.Add(b.Name)
	}
	return fmt.Errorf("it is not clear what the records are; name their element with --record (%s)",
		source.ListOf(names))
}
