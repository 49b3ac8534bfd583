// Package secret owns what a secret is and how it is masked. It imports nothing of Towline's.
//
// A secret is found where it enters: in a flag, a variable or a feeds file. The process then holds
// it, and every text that leaves goes through Mask, which knows it by its value, whoever repeats it.
// Masking is only for what is shown or stored beside the data. Rows, digests and whatever else
// decides what a job does are made from the real text.
package secret

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Stars stands for a secret that has no name.
const Stars = "***"

// Pattern is one spelling of a secret, with as much around it as it takes to know it by.
type Pattern struct {
	Text      string `json:"text"` // in lower case
	From      int    `json:"from"` // Text[From:To] is the secret
	To        int    `json:"to"`
	Shown     string `json:"shown"`
	InRecords bool   `json:"inRecords,omitempty"` // it is masked in a rejected record's text too
}

// Set is the patterns of some secrets.
type Set []Pattern

// certainty says how sure it is that a value is a secret, and so how far from its place it is masked.
type certainty int

const (
	// possible is masked only in its place: the user of a web URL, an unknown parameter.
	possible certainty = iota
	// likely is masked in any message, but in a record only in its place: a path's token may also be
	// an id that every record has.
	likely
	// certain is masked everywhere.
	certain
)

// finding is a secret in its place. One that could be ordinary text, such as the password "shop", is
// masked only between before and after, however certain it is.
type finding struct {
	before, value, after string
	certainty            certainty
}

// spellings are the ways in which a message or a server may repeat a text.
var spellings = []func(string) string{
	func(text string) string { return text },
	url.QueryEscape,
	func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") },
	func(text string) string { return (&url.URL{Path: text}).EscapedPath() },
	func(text string) string { return unquoted(strconv.Quote(text)) },
	func(text string) string {
		encoded, _ := json.Marshal(text) // a string always encodes
		return unquoted(string(encoded))
	},
	func(text string) string { return strings.ReplaceAll(text, "/", `\/`) }, // PHP's JSON
}

func unquoted(text string) string { return text[1 : len(text)-1] }

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// setOf returns every pattern by which the findings are known.
func setOf(findings []finding, shown string) (set Set) {
	for _, f := range findings {
		unusual := isUnusual(unescape(f.value), f.certainty)
		anywhere := unusual && f.certainty > possible
		for _, form := range slices.Compact([]finding{f, f.spelled(unescape)}) {
			for _, spell := range spellings {
				spelled := form.spelled(spell)
				if anywhere {
					set = set.with(finding{value: spelled.value}.pattern(shown, f.certainty == certain))
				}
				if f.before+f.after != "" {
					set = set.with(spelled.pattern(shown, unusual))
				}
			}
		}
		if anywhere && strings.Contains(f.value, "-") { // as part of a table's or a column's name
			set = set.with(finding{value: strings.ReplaceAll(f.value, "-", "_")}.pattern(shown, false))
		}
	}
	return set
}

func (f finding) spelled(spell func(string) string) finding {
	return finding{spell(f.before), spell(f.value), spell(f.after), f.certainty}
}

func (f finding) pattern(shown string, inRecords bool) Pattern {
	return Pattern{
		Text: lower(f.before + f.value + f.after), From: len(f.before), To: len(f.before) + len(f.value),
		Shown: shown, InRecords: inRecords,
	}
}

// maxSpellings is how far back with looks for a pattern that it already has.
const maxSpellings = 32

func (s Set) with(p Pattern) Set {
	if slices.Contains(s[max(len(s)-maxSpellings, 0):], p) {
		return s
	}
	return append(s, p)
}

// Except returns the set without the guesses that occur in a text which is public, such as a feed's name.
func (s Set) Except(public string) Set {
	public = lower(public)
	return slices.DeleteFunc(slices.Clone(s), func(p Pattern) bool {
		return !p.InRecords && strings.Contains(public, p.Text)
	})
}

// lower folds ASCII only, which keeps every byte in its place.
func lower(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}
