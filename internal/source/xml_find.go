package source

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
)

// xmlStandard is a format whose records may be few, or come after megabytes of other lists.
type xmlStandard struct {
	label string
	// holder matches an element in the root. Some writers take a standard's root and nothing else of it.
	holder *regexp.Regexp
	places *regexp.Regexp // of the records
	names  []string       // that no element with fields may have elsewhere
	// oneTable marks records whose start tags name a database's table, and so must not differ.
	oneTable bool
}

// xmlStandards are known by their root element.
var xmlStandards = map[string]*xmlStandard{
	"bmecat": {
		label: "BMEcat's ARTICLE or PRODUCT", holder: regexp.MustCompile(`^(?i)T_`),
		places: regexp.MustCompile(`^(?i)/BMECAT/T_\w+/(ARTICLE|PRODUCT)$`), names: []string{"ARTICLE", "PRODUCT"},
	},
	"rss": {
		label: "rss/channel/item", holder: regexp.MustCompile(`^channel$`),
		places: regexp.MustCompile(`^(?i)/rss/channel/item$`), names: []string{"item"},
	},
	"pma_xml_export": {
		label: "phpMyAdmin's database/table", holder: regexp.MustCompile(`^(database|structure_schemas)$`),
		places: regexp.MustCompile(`^/pma_xml_export/database/(.+/)?table$`), oneTable: true,
	},
}

// findRecords chooses a document's records from its start. The walk through all of it checks the choice.
func findRecords(s xmlScanner, evidence Evidence) (xmlRecords, error) {
	head, fault := outlineXML(s)
	if len(head.root.children) == 0 {
		return xmlRecords{guessed: true}, fault
	}
	root := head.root.children[0]
	standard := xmlStandards[strings.ToLower(root.name)]
	holds := func(b *branch) bool { return standard.holder.MatchString(b.name) }
	if standard != nil && slices.ContainsFunc(root.children, holds) {
		return xmlRecords{path: standard.label, standard: standard, names: standard.names}, nil
	}

	wanted := newWantedNames(evidence.Names)
	chosen := head.find("/" + evidence.Part)
	records := xmlRecords{guessed: true, wanted: wanted, remembered: chosen != nil}
	if chosen == nil {
		var err error
		if chosen, err = guessElement(head.root, wanted, fault); chosen == nil {
			return records, err
		}
	}
	if better := wanted.betterInside(chosen); len(better) > 0 {
		return records, unclearElement(wanted.ranked(append(better, chosen)))
	}
	records.path, records.names, records.shape = chosen.path, []string{chosen.name}, newRecordShape(chosen, wanted)
	chosen.markRecords()
	return records, records.verify(head.outline)
}

// valueLead is how many times more values the records hold than the next best list.
const valueLead = 4

// guessElement returns the obvious records of an outline, or nil if it has none. fault is what ended
// the outline early, if anything did.
func guessElement(document *branch, wanted wantedNames, fault error) (*branch, error) {
	found := document.candidates()
	if named := wanted.choose(found); named != nil {
		return named, nil
	}
	slices.SortStableFunc(found, byValues)
	if len(found) > 0 {
		best := found[0]
		if 2*best.values > document.values && (len(found) == 1 || best.values >= valueLead*found[1].values) {
			return best, nil
		}
	}
	// Else the document is one record, or a list of plain values.
	only := document.children[0]
	for len(only.children) == 1 && (only.children[0].fields || only.children[0].repeats) {
		only = only.children[0]
	}
	wrapped := only != document.children[0]
	nested := slices.ContainsFunc(only.children, func(b *branch) bool { return len(b.children) > 0 })
	plain := slices.ContainsFunc(only.children, func(b *branch) bool { return !b.fields })
	filled := only.hasText() ||
		slices.ContainsFunc(only.children, func(b *branch) bool { return b.hasText() || b.fields })
	switch {
	case fault != nil:
		return nil, fault
	case !wrapped && !filled:
		return nil, nil
	case len(found) == 0 && (!nested || wrapped && plain):
		return only, nil
	}
	return nil, unclearElement(wanted.ranked(only.suggestions(found)))
}

func byValues(a, b *branch) int { return cmp.Compare(b.values, a.values) }

// candidates returns the outermost elements below b that could be records.
func (b *branch) candidates() []*branch {
	var found []*branch
	for _, child := range b.children {
		// <products> is a list also on a day when it holds one <product>.
		stem := strings.TrimSuffix(record.Fold(child.name), "y")
		listed := len(b.children) == 1 && len(b.name) > len(child.name) && strings.HasPrefix(record.Fold(b.name), stem)
		pairs := b.path != "" && len(child.children) == 1 && child.children[0].isPair()
		if child.fields && (child.repeats || pairs) {
			found = append(found, child)
			continue
		}
		// Then it is the record, unless it is mostly a list itself: a <catalog> in <catalogs>.
		inner, held := child.candidates(), 0
		for _, list := range inner {
			held += list.values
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

// isPair reports whether b's elements spell out a field's name and value.
func (b *branch) isPair() bool {
	return b.name == namedField && b.fields && b.hasText() && len(b.children) == 0 ||
		len(b.children) == 2 && b.children[0].name == pairKey && b.children[1].name == pairValue
}

// suggestions returns the candidates, and the elements near the top, by how many values they hold.
func (b *branch) suggestions(candidates []*branch) []*branch {
	near := slices.Clone(b.children)
	for _, child := range b.children {
		near = append(near, child.children...)
	}
	near = append(near, candidates...)
	slices.SortStableFunc(near, byValues)
	return slices.DeleteFunc(append(near, b), func(b *branch) bool { return !b.fields })
}
