package query

import (
	"slices"
	"strings"
	"unicode"

	"github.com/towline/towline/internal/db"
)

// token is a piece of SQL that is neither space nor a comment.
type token struct {
	text  string
	end   int // its offset in the statement
	depth int // the parentheses around it; a parenthesis is outside itself
}

func tokenize(text string, syntax *db.Syntax) []token {
	var tokens []token
	depth := 0
	for _, at := range syntax.Tokens.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 {
			continue
		}
		t := token{text: text[at[0]:at[1]], end: at[1]}
		if syntax.LowersNames && db.BareName.MatchString(t.text) {
			t.text = strings.Map(lowerASCII, t.text)
		}
		if t.is(")", "]") {
			depth--
		}
		t.depth = depth
		if t.is("(", "[") {
			depth++
		}
		tokens = append(tokens, t)
	}
	return tokens
}

func lowerASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToLower(r)
}

// is reports whether the token is one of these keywords or signs.
func (t token) is(words ...string) bool {
	return containsFold(words, t.text)
}

// name returns what the token names, or "" if it is no name.
func (t token) name(syntax *db.Syntax) string { return t.nameWithin(syntax.NameQuotes) }

func (t token) nameWithin(quotes string) string {
	switch quote := t.text[:1]; {
	case db.BareName.MatchString(t.text):
		return t.text
	case len(t.text) < 2:
	case strings.Contains(quotes, quote):
		return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
	}
	return ""
}

// split cuts tokens at each of the separators.
func split(tokens []token, separators ...string) [][]token {
	parts := [][]token{nil}
	for _, t := range tokens {
		if t.is(separators...) {
			parts = append(parts, nil)
		} else {
			parts[len(parts)-1] = append(parts[len(parts)-1], t)
		}
	}
	return parts
}

func has(tokens []token, words ...string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return t.is(words...) })
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
