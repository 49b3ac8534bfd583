package source

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/markup"
)

// elementKind counts the elements that have one path.
type elementKind struct {
	path     string
	name     string
	children []*elementKind
	values   int  // attributes and innermost elements, in all of them
	count    int  // how many there are
	fields   bool // one has children or attributes
	text     bool // one holds text
	repeats  bool // two have one parent
	parent   int  // the last one's parent, as that kind's count
}

// outline returns the kinds of element at the start of a document, below one that stands for it.
func outline(s xmlScanner) (*elementKind, error) {
	open := []*elementKind{{count: 1}}
	kinds := map[string]*elementKind{}
	for innermost := false; ; {
		token, ok, err := s.next()
		if !ok {
			if errors.Is(err, errPeeked) {
				err = nil
			}
			return open[0], err
		}
		values := 0
		if token.Kind == markup.Start || token.Kind == markup.Empty {
			parent, kind := open[len(open)-1], kinds[string(s.place)]
			if kind == nil {
				kind = &elementKind{path: string(s.place), name: string(markup.Local(token.Name))}
				kinds[kind.path], parent.children = kind, append(parent.children, kind)
			}
			kind.count++
			kind.repeats, kind.parent = kind.repeats || kind.parent == parent.count, parent.count
			for name, _, rest, _ := markup.Attribute(token.Body); name != nil; name, _, rest, _ = markup.Attribute(rest) {
				if !isMachinery(name) {
					values++
				}
			}
			kind.fields, parent.fields = kind.fields || values > 0, true
			open, innermost = append(open, kind), true
		}
		if (token.Kind == markup.Text || token.Kind == markup.CDATA) && len(markup.TrimSpace(token.Body)) > 0 {
			open[len(open)-1].text = true
		}
		closes := token.Kind == markup.End || token.Kind == markup.Empty
		if closes && innermost {
			values++
		}
		for _, kind := range open {
			kind.values += values
		}
		if closes {
			open, innermost = open[:len(open)-1], false
		}
		s.pass(token)
	}
}

func (k *elementKind) isPair() bool {
	return k.name == namedField && k.fields && k.text && len(k.children) == 0 ||
		len(k.children) == 2 && k.children[0].name == pairKey && k.children[1].name == pairValue
}

// candidates returns the outermost elements below k that could be records.
func (k *elementKind) candidates() []*elementKind {
	var found []*elementKind
	for _, child := range k.children {
		// <products> is a list also on a day when it holds one <product>.
		stem := strings.TrimSuffix(record.Fold(child.name), "y")
		listed := len(k.children) == 1 && len(k.name) > len(child.name) && strings.HasPrefix(record.Fold(k.name), stem)
		pairs := k.path != "" && len(child.children) == 1 && child.children[0].isPair()
		if child.fields && (child.repeats || pairs) {
			found = append(found, child)
			continue
		}
		// Then it is the record, unless it is mostly a list itself: a <catalog> in <catalogs>.
		inner, held := child.candidates(), 0
		for _, kind := range inner {
			held += kind.values
		}
		listed = listed && child.fields && 10*held < 9*child.values
		if listed {
			found = append(found, child)
		}
		if !listed || 2*held > child.values {
			found = append(found, inner...)
		}
	}
	return found
}

// standards are formats whose records may be few, or come after megabytes of other lists. They
// are known by their root element.
var standards = map[string]struct {
	label  string
	places *regexp.Regexp
}{
	"bmecat": {"BMEcat's ARTICLE or PRODUCT", regexp.MustCompile(`^(?i)/BMECAT/T_\w+/(ARTICLE|PRODUCT)$`)},
	"rss":    {"rss/channel/item", regexp.MustCompile(`^(?i)/rss/channel/item$`)},
}

// findRecords returns the path of a document's records or, with their places, a standard's label.
func findRecords(s xmlScanner) (string, *regexp.Regexp, error) {
	document, err := outline(s)
	if len(document.children) > 0 {
		root := document.children[0]
		standard, ok := standards[strings.ToLower(root.name)]
		// Some writers take a standard's root and nothing else of it.
		if ok && slices.ContainsFunc(root.children, func(k *elementKind) bool {
			return k.name == "channel" || strings.HasPrefix(strings.ToUpper(k.name), "T_")
		}) {
			return standard.label, standard.places, nil
		}
	}
	found, err := findElement(document, err)
	return found, nil, err
}

// findElement returns the path of the obvious records of an outline, or "" if it has none. err is
// the fault that ended the outline, if one did.
func findElement(document *elementKind, err error) (string, error) {
	if len(document.children) == 0 {
		return "", err
	}
	found := document.candidates()
	slices.SortStableFunc(found, func(a, b *elementKind) int { return cmp.Compare(b.values, a.values) })
	if len(found) > 0 {
		const lead = 4 // how many times more values the records hold than the next best
		if best := found[0]; 2*best.values > document.values && (len(found) == 1 || best.values >= lead*found[1].values) {
			return best.path, nil
		}
	}
	// Else the document is one record, or a list of plain values.
	only := document.children[0]
	for len(only.children) == 1 && (only.children[0].fields || only.children[0].repeats) {
		only = only.children[0]
	}
	wrapped := only != document.children[0]
	nested := slices.ContainsFunc(only.children, func(k *elementKind) bool { return len(k.children) > 0 })
	plain := slices.ContainsFunc(only.children, func(k *elementKind) bool { return !k.fields })
	switch {
	case err != nil:
		return "", err
	case !wrapped && !nested && !only.text && !slices.ContainsFunc(only.children, func(k *elementKind) bool { return k.text || k.fields }):
		return "", nil
	case len(found) == 0 && (!nested || wrapped && plain):
		return only.path, nil
	}
	return "", fmt.Errorf("it is not clear what the records are; name their element with --record (%s)", listOf(only.suggestions(found)))
}

// suggestions names the candidates, and then the elements with the most values near the top.
func (k *elementKind) suggestions(candidates []*elementKind) choices {
	kinds := slices.Clone(k.children)
	for _, child := range k.children {
		kinds = append(kinds, child.children...)
	}
	kinds = append(kinds, candidates...)
	slices.SortStableFunc(kinds, func(a, b *elementKind) int { return cmp.Compare(b.values, a.values) })
	var names choices
	for _, kind := range append(kinds, k) {
		if kind.fields {
			names.add(path.Base(kind.path))
		}
	}
	return names
}
