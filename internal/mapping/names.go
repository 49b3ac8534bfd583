package mapping

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// names finds names as people type them.
type names struct {
	all    []string
	folded map[string][]int
}

func (n *names) add(name string) {
	if n.folded == nil {
		n.folded = map[string][]int{}
	}
	fold := record.Fold(name)
	n.folded[fold] = append(n.folded[fold], len(n.all))
	n.all = append(n.all, name)
}

// find returns the positions of the best matches: the same name, else the same in another case,
// else the same letters and digits.
func (n *names) find(name string) []int {
	alike := n.folded[record.Fold(name)]
	if len(alike) < 2 {
		return alike
	}
	var same, caseless []int
	for _, i := range alike {
		if n.all[i] == name {
			same = append(same, i)
		} else if strings.EqualFold(n.all[i], name) {
			caseless = append(caseless, i)
		}
	}
	switch {
	case len(same) > 0:
		return same
	case len(caseless) > 0:
		return caseless
	}
	return alike
}

// one returns the position of the one best match, or -1.
func (n *names) one(name string) int {
	if found := n.find(name); len(found) == 1 {
		return found[0]
	}
	return -1
}

// fieldNames finds a header's fields. Of two with one name, it finds the computed one.
type fieldNames struct {
	names
	fields []record.Field
}

func newFieldNames(fields []record.Field) *fieldNames {
	n := &fieldNames{fields: fields}
	for _, f := range fields {
		n.add(f.Name)
	}
	return n
}

// field returns the position of the field that a flag names, or -1 and whether several fit.
func (n *fieldNames) field(name string) (position int, several bool) {
	found := n.find(name)
	for _, i := range found {
		if n.fields[i].Computed {
			return i, false
		}
	}
	if len(found) == 1 {
		return found[0], false
	}
	return -1, len(found) > 1
}

// columnName returns a name that every database takes, and the field's own if it is one.
func columnName(field string) string {
	name := []rune(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case r > 0xffff || unicode.IsControl(r):
			return '_'
		}
		return r
	}, strings.TrimSpace(field)))
	switch {
	case len(name) == 0:
		return "unnamed"
	case len(name) > column.MaxName: // long headers, such as a survey's questions, often differ only at their ends
		return fmt.Sprintf("%s_%08x", string(name[:column.MaxName-9]), uint32(xxhash.Sum64String(field)))
	}
	return string(name)
}

// lastPart returns the end of a path such as price.net, or nothing for a name that is not a path.
func lastPart(name string) string {
	i := strings.LastIndexByte(name, '.')
	if i <= 0 || strings.ContainsFunc(name, unicode.IsSpace) {
		return ""
	}
	return name[i+1:]
}

func fieldList(h *record.Header) string { return phrase.List(newFieldNames(h.Fields).all) }
