package source

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/source/markup"
)

// xmlRecords says which elements of a document are its records: those that --record names, those of
// a standard, or a guess. Unless the user named them, it also judges what lies around them.
type xmlRecords struct {
	path     string // in full if it was guessed, else the end of it; empty if the document seems to be
	standard *xmlStandard
	names    []string // that no element with fields may have elsewhere
	shape    *recordShape

	guessed    bool
	remembered bool // the last good run made the same guess
	wanted     wantedNames
}

func namedRecords(flag string) xmlRecords {
	var r xmlRecords
	for step := range strings.SplitSeq(strings.Trim(flag, "<>/"), "/") {
		r.path += "/" + string(markup.Local([]byte(step)))
	}
	return r
}

func (r *xmlRecords) label() string { return strings.TrimPrefix(r.path, "/") }

// at reports whether the element with this path is a record.
func (r *xmlRecords) at(place []byte) bool {
	switch {
	case r.standard != nil:
		return r.standard.places.Match(place)
	case r.guessed:
		return string(place) == r.path
	}
	return len(place) >= len(r.path) && bytes.EqualFold(place[len(place)-len(r.path):], []byte(r.path))
}

// verify looks through an outline for anything that could be records, and is not read.
func (r *xmlRecords) verify(o *outline) error {
	var read *branch
	var others []*branch
	for b := range o.root.below() {
		if b.records {
			read = b
			continue
		}
		if err := r.checkName(b); err != nil {
			return err
		}
		if !b.encloses {
			others = append(others, b)
		}
	}
	if !r.guessed || read == nil {
		return nil
	}
	if rivals := slices.DeleteFunc(others, func(b *branch) bool { return !r.isRival(b, read) }); len(rivals) > 0 {
		return unclearElement(r.wanted.ranked(slices.Insert(rivals, 0, r.shape.branch)))
	}
	return nil
}

// checkName refuses elements that have the records' name, and are not where the records are. Plain
// text under that name is no record among records that have fields, and nor is their wrapper.
func (r *xmlRecords) checkName(b *branch) error {
	switch {
	case !slices.ContainsFunc(r.names, func(name string) bool { return strings.EqualFold(name, b.name) }):
		return nil
	case !b.fields && (r.shape == nil || r.shape.branch.fields):
		return nil
	case r.guessed && strings.HasPrefix(r.path, b.path+"/") && !r.shape.resembles(b):
		return nil
	}
	only := "--record " + r.label()
	if r.standard != nil {
		only = "their path"
	}
	return errorAt(b.line, "the records seemed to be %s, but there is also %s; "+
		"give --record %s to read every <%[3]s>, or %s to read only those", r.label(), b.path[1:], b.name, only)
}

// isRival reports whether other elements could be records just as well as those that are read.
func (r *xmlRecords) isRival(other, read *branch) bool {
	own, fit := r.shape.fit, r.wanted.fit(other)
	switch {
	case r.shape.resembles(other) && (other.repeats || other.parent == read.parent):
		return true
	case !other.repeats:
		return r.wanted.convincing(fit) && outfits(fit, own)
	case fit > own:
		return true
	case outfits(own, fit) || r.remembered:
		return false
	}
	// The names leave it open. Schemas and lists to look things up in are small, and come first or are narrow.
	values := read.count * r.shape.values / r.shape.count
	if !other.fields {
		return other.values > values
	}
	width, _ := r.shape.compare(other)
	return valueLead*other.values > values || fit == own && other.order > read.order && width > len(r.shape.fields)
}

func unclearElement(candidates []*branch) error {
	var names choices
	for _, b := range candidates {
		names.add(b.name)
	}
	return fmt.Errorf("it is not clear what the records are; name their element with --record (%s)", listOf(names))
}
