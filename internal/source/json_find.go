package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// wholeDocument is the --record that makes each top-level object a record.
	wholeDocument = "."
	// wrapperDepth is how many objects deep an array of records is looked for.
	wrapperDepth = 8
)

// jsonRecords says which values of a document are its records.
type jsonRecords struct {
	path     string // of their array: in full, or the end of it
	exact    bool   // path is the full one
	anywhere bool   // the user wants every array of that name, however it is nested

	guessed bool
	shape   *recordShape // of a guess
	wanted  wantedNames
}

// namedArray reads --record, which may start as a JSONPath does.
func namedArray(flag string) jsonRecords {
	if path, ok := strings.CutPrefix(flag, "$.."); ok {
		return jsonRecords{path: path, anywhere: true}
	}
	path, exact := strings.CutPrefix(flag, "$.")
	return jsonRecords{path: path, exact: exact}
}

// at reports whether the array or object with this path holds records.
func (r *jsonRecords) at(path string) bool {
	return r.path != "" && (path == r.path || !r.exact && strings.HasSuffix(path, "."+r.path))
}

// findArray chooses the array of objects that a document wraps from its start, or else wholeDocument.
// The walk through all of it checks the choice, and reports faults in their turn.
func findArray(s jsonScanner, evidence Evidence) (jsonRecords, error) {
	whole := jsonRecords{path: wholeDocument}
	if c, _, _ := s.next(); c != '{' {
		return whole, nil
	}
	head := newJSONWalker(s, jsonRecords{}, textCheck{})
	var arrays, empty []*branch
	others := 0
	var visit func(b *branch, depth int) error
	visit = func(b *branch, depth int) error {
		switch c := s.data()[0]; {
		case c == '{' && depth < wrapperDepth:
			return head.object(b, func(child *branch) error { return visit(child, depth+1) })
		case c == '[' && s.holds('{'):
			arrays = append(arrays, b)
		case c == '[' && s.holds(']'):
			empty = append(empty, b)
		default:
			others++
		}
		return head.descend(b, depth, false)
	}
	err := visit(head.around.root, 0)
	if _, followed, _ := s.next(); err == nil && followed {
		return whole, nil
	}

	wanted := newWantedNames(evidence.Names)
	chosen := head.around.find(evidence.Part)
	switch named := wanted.choose(arrays); {
	case chosen != nil && (chosen.repeats || slices.Contains(empty, chosen)):
	case named != nil:
		chosen = named
	case len(arrays) == 1:
		chosen = arrays[0]
	case len(arrays) == 0 && len(empty) == 1 && others == 0:
		chosen = empty[0]
	case len(arrays)+len(empty) > 0:
		return whole, unclearArray(wanted.ranked(slices.Concat(arrays, empty)))
	case errors.Is(err, errPeeked) && others > 0:
		return whole, errors.New("found no array of records near the start of the JSON object; " +
			"name it with --record, or give --record . to take the whole object")
	default:
		return whole, nil
	}
	if better := wanted.betterInside(chosen); len(better) > 0 {
		return whole, unclearArray(wanted.ranked(append(better, chosen)))
	}
	records := jsonRecords{path: chosen.path, exact: true, guessed: true, wanted: wanted}
	records.shape = newRecordShape(chosen, wanted)
	chosen.markRecords()
	return records, records.verify(head.around)
}

// verify refuses a guess beside another array of objects, unless the job's names show that those
// are something else.
func (r *jsonRecords) verify(o *outline) error {
	var rivals []*branch
	for b := range o.root.below() {
		if !b.repeats || b.records {
			continue
		}
		if strings.EqualFold(b.name, r.shape.name) {
			return twoArrays(b.line, r.path, b.path, b.name)
		}
		if width, shared := r.shape.compare(b); 2*shared > width || !outfits(r.shape.fit, r.wanted.fit(b)) {
			rivals = append(rivals, b)
		}
	}
	if len(rivals) > 0 {
		return unclearArray(r.wanted.ranked(slices.Insert(rivals, 0, r.shape.branch)))
	}
	return nil
}

func unclearArray(candidates []*branch) error {
	var paths choices
	for _, b := range candidates {
		paths.add(b.path)
	}
	return fmt.Errorf("it is not clear what the records are; name their array with --record (%s), "+
		"or give --record . to take the whole object as one", listOf(paths))
}

func twoArrays(line int64, first, second, name string) error {
	return errorAt(line, "there are records in %s, and also in %s; give --record %s to read every such array, "+
		"or --record %s to read only the first", first, second, "'$.."+name+"'", "'$."+first+"'")
}
