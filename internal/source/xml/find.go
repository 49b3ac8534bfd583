package xml

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
)

// standard is a format whose records may be few, or come after megabytes of other lists.
type standard struct {
	label string
	// holder matches an element in the root. Some writers take a standard's root and nothing else of it.
	holder *regexp.Regexp
	places *regexp.Regexp // of the records
	names  []string       // as in recordPath
	// oneTable marks records whose start tags name a database's table, and so must not differ.
	oneTable bool
}

// standards are known by their root element.
var standards = map[string]*standard{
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
func findRecords(s scanner, evidence source.Evidence) (recordPath, error) {
	head, fault := outlineStart(s)
	if len(head.Root.Children) == 0 {
		return recordPath{guessed: true}, fault
	}
	root := head.Root.Children[0]
	standard := standards[strings.ToLower(root.Name)]
	holds := func(b *document.Branch) bool { return standard.holder.MatchString(b.Name) }
	if standard != nil && slices.ContainsFunc(root.Children, holds) {
		return recordPath{path: standard.label, standard: standard, names: standard.names}, nil
	}

	wanted := document.NewWantedNames(evidence.Names)
	chosen := head.Find("/" + evidence.Part)
	records := recordPath{guessed: true, wanted: wanted, remembered: chosen != nil}
	if chosen == nil {
		var err error
		if chosen, err = guessElement(head.Root, wanted, fault); chosen == nil {
			return records, err
		}
	}
	if better := wanted.BetterInside(chosen); len(better) > 0 {
		return records, unclearElement(wanted.Ranked(append(better, chosen)))
	}
	records.path, records.names = chosen.Path, []string{chosen.Name}
	records.shape = document.NewRecordShape(chosen, wanted)
	chosen.MarkRecords()
	return records, records.verify(head.Outline)
}

// valueLead is how many times more values the records hold than the next best list.
const valueLead = 4

// guessElement returns the obvious records of an outline, or nil if it has none. fault is what ended
// the outline early, if anything did.
func guessElement(root *document.Branch, wanted document.WantedNames, fault error) (*document.Branch, error) {
	found := candidates(root)
	if named := wanted.Choose(found); named != nil {
		return named, nil
	}
	slices.SortStableFunc(found, byValues)
	if len(found) > 0 {
		best := found[0]
		if 2*best.Values > root.Values && (len(found) == 1 || best.Values >= valueLead*found[1].Values) {
			return best, nil
		}
	}
	// Else the document is one record, or a list of plain values.
	only := root.Children[0]
	for len(only.Children) == 1 && (only.Children[0].Fields || only.Children[0].Repeats) {
		only = only.Children[0]
	}
	wrapped := only != root.Children[0]
	nested := slices.ContainsFunc(only.Children, func(b *document.Branch) bool { return len(b.Children) > 0 })
	plain := slices.ContainsFunc(only.Children, func(b *document.Branch) bool { return !b.Fields })
	filled := only.HasText() ||
		slices.ContainsFunc(only.Children, func(b *document.Branch) bool { return b.HasText() || b.Fields })
	switch {
	case fault != nil:
		return nil, fault
	case !wrapped && !filled:
		return nil, nil
	case len(found) == 0 && (!nested || wrapped && plain):
		return only, nil
	}
	return nil, unclearElement(wanted.Ranked(suggestions(only, found)))
}

func byValues(a, b *document.Branch) int { return cmp.Compare(b.Values, a.Values) }

// candidates returns the outermost elements below b that could be records.
func candidates(b *document.Branch) []*document.Branch {
	var found []*document.Branch
	for _, child := range b.Children {
		// <products> is a list also on a day when it holds one <product>.
		stem := strings.TrimSuffix(record.Fold(child.Name), "y")
		listed := len(b.Children) == 1 && len(b.Name) > len(child.Name) && strings.HasPrefix(record.Fold(b.Name), stem)
		pairs := b.Path != "" && len(child.Children) == 1 && isPair(child.Children[0])
		if child.Fields && (child.Repeats || pairs) {
			found = append(found, child)
			continue
		}
		// Then it is the record, unless it is mostly a list itself: a <catalog> in <catalogs>.
		inner, held := candidates(child), 0
		for _, list := range inner {
			held += list.Values
		}
		listed = listed && child.Fields && 10*held < 9*child.Values
		if listed {
			found = append(found, child)
		}
		if !listed || 2*held > child.Values {
			found = append(found, inner...)
		}
	}
	return found
}

// isPair reports whether b's elements spell out a field's name and value.
func isPair(b *document.Branch) bool {
	return b.Name == namedField && b.Fields && b.HasText() && len(b.Children) == 0 ||
		len(b.Children) == 2 && b.Children[0].Name == pairKey && b.Children[1].Name == pairValue
}

// suggestions returns the candidates, and the elements near the top, by how many values they hold.
func suggestions(b *document.Branch, candidates []*document.Branch) []*document.Branch {
	near := slices.Clone(b.Children)
	for _, child := range b.Children {
		near = append(near, child.Children...)
	}
	near = append(near, candidates...)
	slices.SortStableFunc(near, byValues)
	return slices.DeleteFunc(append(near, b), func(b *document.Branch) bool { return !b.Fields })
}
