package json

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
)

const (
	// wholeDocument is the --record that makes each top-level object a record.
	wholeDocument = "."
	// wrapperDepth is how many objects deep an array of records is looked for.
	wrapperDepth = 8
)

// recordPath says which values of a document are its records.
type recordPath struct {
	path     string // of their array: in full, or the end of it
	exact    bool   // path is the full one
	anywhere bool   // the user wants every array of that name, however it is nested

	guessed bool
	shape   *document.RecordShape // of a guess
	wanted  document.WantedNames
}

// namedArray reads --record, which may start as a JSONPath does.
func namedArray(flag string) recordPath {
	if path, ok := strings.CutPrefix(flag, "$.."); ok {
		return recordPath{path: path, anywhere: true}
	}
	path, exact := strings.CutPrefix(flag, "$.")
	return recordPath{path: path, exact: exact}
}

// at reports whether the array or object with this path holds records.
func (r *recordPath) at(path string) bool {
	return r.path != "" && (path == r.path || !r.exact && strings.HasSuffix(path, "."+r.path))
}

// export puts records in an array that has their path.
func (r *recordPath) export() source.Export {
	head, tail := "[\n", "\n]"
	if r.path != wholeDocument {
		name, _ := jsontext.AppendQuote(nil, r.path) // a name with dots has the same path as nested ones
		head, tail = "{"+string(name)+": "+head, tail+"}"
	}
	return source.Export{Extension: ".json", Head: head, Between: ",\n", Tail: tail + "\n"}
}

// findArray chooses the array of objects that a document wraps from its start, or else wholeDocument.
// The walk through all of it checks the choice, and reports faults in their turn.
func findArray(s scanner, evidence source.Evidence) (recordPath, error) {
	whole := recordPath{path: wholeDocument}
	if c, _, _ := s.next(); c != '{' {
		return whole, nil
	}
	head := newWalker(s, recordPath{}, cutter.TextCheck{})
	var arrays, empty []*document.Branch
	others := 0
	var visit func(b *document.Branch, depth int) error
	visit = func(b *document.Branch, depth int) error {
		switch c := s.Data()[0]; {
		case c == '{' && depth < wrapperDepth:
			return head.object(b, func(child *document.Branch) error { return visit(child, depth+1) })
		case c == '[' && s.holds('{'):
			arrays = append(arrays, b)
		case c == '[' && s.holds(']'):
			empty = append(empty, b)
		default:
			others++
		}
		return head.descend(b, depth, false)
	}
	err := visit(head.around.Root, 0)
	if _, followed, _ := s.next(); err == nil && followed {
		return whole, nil
	}

	wanted := document.NewWantedNames(evidence.Names)
	chosen := head.around.Find(evidence.Part)
	switch named := wanted.Choose(arrays); {
	case chosen != nil && (chosen.Repeats || slices.Contains(empty, chosen)):
	case named != nil:
		chosen = named
	case len(arrays) == 1:
		chosen = arrays[0]
	case len(arrays) == 0 && len(empty) == 1 && others == 0:
		chosen = empty[0]
	case len(arrays)+len(empty) > 0:
		return whole, unclearArray(wanted.Ranked(slices.Concat(arrays, empty)))
	case errors.Is(err, document.ErrPeeked) && others > 0:
		return whole, errors.New("found no array of records near the start of the JSON object; " +
			"name it with --record, or give --record . to take the whole object")
	default:
		return whole, nil
	}
	if better := wanted.BetterInside(chosen); len(better) > 0 {
		return whole, unclearArray(wanted.Ranked(append(better, chosen)))
	}
	records := recordPath{path: chosen.Path, exact: true, guessed: true, wanted: wanted}
	records.shape = document.NewRecordShape(chosen, wanted)
	chosen.MarkRecords()
	return records, records.verify(head.around)
}

// verify refuses a guess beside another array of objects, unless the job's names show that those
// are something else.
func (r *recordPath) verify(o *document.Outline) error {
	var rivals []*document.Branch
	for b := range o.Root.Below() {
		if !b.Repeats || b.Records {
			continue
		}
		if strings.EqualFold(b.Name, r.shape.Name) {
			return twoArrays(b.Line, r.path, b.Path, b.Name)
		}
		width, shared := r.shape.Compare(b)
		if 2*shared > width || !document.FitsFarBetter(r.shape.Fit, r.wanted.Fit(b)) {
			rivals = append(rivals, b)
		}
	}
	if len(rivals) > 0 {
		return unclearArray(r.wanted.Ranked(slices.Insert(rivals, 0, r.shape.Branch)))
	}
	return nil
}

func unclearArray(candidates []*document.Branch) error {
	var paths source.Choices
	for _, b := range candidates {
		paths.Add(b.Path)
	}
	return fmt.Errorf("it is not clear what the records are; name their array with --record (%s), "+
		"or give --record . to take the whole object as one", source.ListOf(paths))
}

func twoArrays(line int64, first, second, name string) error {
	return source.ErrorAt(line, "there are records in %s, and also in %s; give --record %s to read every such array, "+
		"or --record %s to read only the first", first, second, "'$.."+name+"'", "'$."+first+"'")
}
