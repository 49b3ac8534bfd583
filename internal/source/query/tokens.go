package query

import (
	"regexp"
	"slices"
	"strings"
)

// token is a piece of SQL that is neither space nor a comment.
type token struct {
	text  string
	end   int // its offset in the statement
	depth int // the parentheses around it; a parenthesis is outside itself
}

const wordForm = `[\w$[:^ascii:]]+`

// Each form's first group is what a server skips. It runs what is in /*! */, so that is a token.
var (
	serverTokens = regexp.MustCompile(`(?s)/\*M?!.*?\*/|(\s+|#[^\n]*|--(?:[ \t\r][^\n]*|\n|$)|/\*.*?\*/)|` +
		`'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|` + "`(?:[^`]|``)*`|" + wordForm + `|.`)
	sqliteTokens = regexp.MustCompile(`(?s)(\s+|--[^\n]*|/\*.*?\*/)|` +
		`'(?:[^']|'')*'|"(?:[^"]|"")*"|\[[^\]]*\]|\?\d+|[:@]\w+|` + "`(?:[^`]|``)*`|" + wordForm + `|.`)
	bareName = regexp.MustCompile(`^\d*[A-Za-z_$[:^ascii:]][\w$[:^ascii:]]*$`)
)

func tokenize(text string, sqlite bool) []token {
	form := serverTokens
	if sqlite {
		form = sqliteTokens
	}
	var tokens []token
	depth := 0
	for _, at := range form.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 {
			continue
		}
		t := token{text: text[at[0]:at[1]], end: at[1]}
		if t.text == ")" {
			depth--
		}
		t.depth = depth
		if t.text == "(" {
			depth++
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// is reports whether the token is one of these keywords or signs.
func (t token) is(words ...string) bool {
	return containsFold(words, t.text)
}

// name returns what the token names, or "" if it is no name. Only SQLite is sure to take double
// quotes for a name.
func (t token) name(sqlite bool) string {
	switch quote := t.text[:1]; {
	case bareName.MatchString(t.text):
		return t.text
	case len(t.text) < 2:
	case quote == "`", quote == `"` && sqlite, quote == "[":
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
