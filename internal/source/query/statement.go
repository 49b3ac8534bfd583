package query

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// statement is a user's query, and the little that must be known of its text. Whatever is not
// understood only costs a key or an exact type: the text is wrapped, and never rewritten.
type statement struct {
	flag   string // --query or --each
	text   string
	syntax *db.Syntax
	params int

	tables []tableRef   // of FROM; none after WITH or with a UNION
	items  []selectItem // of SELECT
	// plain says that each row is one row of the only table.
	plain   bool
	limited bool
	// order names the result's columns in ORDER BY. Any other term, or DESC, is an empty name.
	order []string
	// usesVariables says that the text uses variables, whose values depend on the rows before.
	usesVariables bool
	// timestamps holds the folded names of the fields that fill TIMESTAMP columns.
	timestamps []string
}

type tableRef struct {
	name  db.Name
	alias string
}

// selectItem is one entry of a select list.
type selectItem struct {
	table  string   // the alias in front, if any
	column string   // "*", or empty for an expression
	name   string   // in the result
	uses   []string // the columns and functions in an expression
}

var clauses = []string{
	"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "FETCH", "FOR", "LOCK",
}

// afterTable holds the keywords that may follow a table's name, and so are not its alias.
var afterTable = []string{"ON", "USING", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "USE", "FORCE", "IGNORE"}

func parse(flag, text string, syntax *db.Syntax) (*statement, error) {
	tokens := tokenize(text, syntax)
	for len(tokens) > 0 && tokens[len(tokens)-1].is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 || !tokens[0].is("SELECT", "WITH", "VALUES", "TABLE", "(") || has(tokens, ";", "INTO") {
		return nil, job.Usagef("%s takes one SELECT, which only reads", flag)
	}
	named := func(t token) bool { // and not $$text$$
		return len(t.text) > 1 && strings.Contains(syntax.ParameterSigns, t.text[:1]) && !strings.HasSuffix(t.text, "$")
	}
	if slices.ContainsFunc(tokens, named) {
		return nil, job.Usagef("%s has a parameter with a name or a number; write a plain ? for each value", flag)
	}
	s := &statement{flag: flag, text: text[:tokens[len(tokens)-1].end], syntax: syntax}
	s.params = len(split(tokens, "?")) - 1
	s.usesVariables = has(tokens, "@") && has(tokens, ":") || has(tokens, "ROWNUM")

	outer := slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return t.depth > 0 })
	s.limited = has(outer, "LIMIT", "FETCH") || has(clause(outer, "ORDER"), "OFFSET") ||
		len(outer) > 2 && outer[len(outer)-2].is("OFFSET") && !db.BareName.MatchString(outer[len(outer)-1].text)
	hidden := slices.ContainsFunc(outer, func(t token) bool { return strings.HasPrefix(t.text, "/*") })
	if tokens[0].is("SELECT") && !hidden && !has(outer, "UNION", "INTERSECT", "EXCEPT") {
		s.readItems(clause(outer, "SELECT"), tokens)
		single := s.readTables(clause(outer, "FROM"))
		s.plain = single && !s.usesVariables &&
			!has(outer, "DISTINCT", "DISTINCTROW", "GROUP", "HAVING", "OVER", "FOR", "LOCK")
	}
	if terms := clause(outer, "ORDER"); len(terms) > 0 {
		s.readOrder(terms[1:])
	}
	return s, nil
}

// clause returns what stands between a keyword and the next clause.
func clause(outer []token, keyword string) []token {
	at := slices.IndexFunc(outer, func(t token) bool { return t.is(keyword) })
	if at < 0 {
		return nil
	}
	return split(outer[at+1:], clauses...)[0]
}

// path reads names joined by dots, of which the last may be *.
func (s *statement) path(tokens []token) (names []string, rest []token) {
	for len(tokens) > 0 {
		name := tokens[0].name(s.syntax)
		if tokens[0].is("*") {
			name = "*"
		}
		if name == "" {
			return nil, tokens
		}
		if names, tokens = append(names, name), tokens[1:]; len(tokens) < 2 || !tokens[0].is(".") {
			break
		}
		tokens = tokens[1:]
	}
	return names, tokens
}

func skip(tokens []token, words ...string) []token {
	for len(tokens) > 0 && tokens[0].is(words...) {
		tokens = tokens[1:]
	}
	return tokens
}

func (s *statement) readItems(list, all []token) {
	for _, tokens := range split(skip(list, "ALL", "DISTINCT", "DISTINCTROW", "STRAIGHT_JOIN", "SQL_NO_CACHE"), ",") {
		if len(tokens) == 0 {
			continue
		}
		last := tokens[len(tokens)-1]
		it := selectItem{name: last.nameWithin(s.syntax.NameQuotes + `"`)}
		if strings.HasPrefix(last.text, "'") {
			it.name = strings.Trim(last.text, "'")
		}
		names, rest := s.path(tokens)
		if len(names) > 0 && len(skip(rest, "AS")) <= 1 && !tokens[0].is("NOT", "BINARY") {
			it.column = names[len(names)-1]
			if len(names) > 1 {
				it.table = names[len(names)-2]
			}
		}
		if it.column == "" || containsFold(localClocks, it.column) { // CURRENT_TIMESTAMP needs no parentheses
			it.uses = s.namesBetween(all, tokens[0], last)
		}
		s.items = append(s.items, it)
	}
}

// namesBetween returns the names from one token up to another, also within parentheses.
func (s *statement) namesBetween(all []token, first, last token) (names []string) {
	for _, t := range all[slices.Index(all, first):slices.Index(all, last)] {
		names = append(names, t.name(s.syntax))
	}
	return names
}

// readTables reports whether FROM holds one table and nothing else.
func (s *statement) readTables(from []token) (single bool) {
	refs := split(from, ",", "JOIN", "STRAIGHT_JOIN")
	for _, tokens := range refs {
		names, rest := s.path(tokens)
		if len(names) == 0 || len(names) > 2 || len(rest) > 0 && rest[0].is("(") {
			continue
		}
		ref := tableRef{name: db.Name{Table: names[len(names)-1]}, alias: names[len(names)-1]}
		if len(names) == 2 {
			ref.name.Schema = names[0]
		}
		rest = skip(rest, "AS")
		if len(rest) > 0 && !rest[0].is(afterTable...) {
			ref.alias, rest = rest[0].name(s.syntax), rest[1:]
		}
		s.tables = append(s.tables, ref)
		single = len(refs) == 1 && len(skip(rest, "USE", "FORCE", "IGNORE", "INDEX", "KEY", "(", ")")) == 0
	}
	return single
}

func (s *statement) readOrder(terms []token) {
	for _, tokens := range split(terms, ",") {
		name := ""
		if names, rest := s.path(tokens); len(names) > 0 && len(skip(rest, "ASC")) == 0 {
			name = names[len(names)-1]
			// t.a is the table's column, even where the result calls something else a.
			if len(names) > 1 && !strings.EqualFold(s.origin(name).column, name) {
				name = ""
			}
		}
		s.order = append(s.order, name)
	}
}

// origin returns the item behind one of the result's columns. For one that a * gave, its table
// is empty unless a single * names one.
func (s *statement) origin(name string) selectItem {
	var stars []selectItem
	for _, it := range s.items {
		if it.column == "*" {
			stars = append(stars, it)
		} else if strings.EqualFold(it.name, name) {
			return it
		}
	}
	switch len(stars) {
	case 0:
		return selectItem{}
	case 1:
		return selectItem{table: stars[0].table, column: name}
	}
	return selectItem{column: name}
}

// wrapped returns the statement as the table q.
func (s *statement) wrapped() string { return "(" + s.text + ") AS q" }
