package query

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
)

// tableNames returns each table, view and WITH query that a text selects from, at any depth.
func (s *statement) tableNames(text string) (names []db.Name) {
	tokens := tokenize(text, s.syntax)
	inFrom, next := map[int]bool{}, false // by depth; next says that a table may stand here
	for i, t := range tokens {
		switch {
		case t.is("FROM", "JOIN", "TABLE"):
			inFrom[t.depth], next = true, true
		case t.is(clauses...):
			inFrom[t.depth], next = false, false
		case next && t.is("ONLY") && i+1 < len(tokens) && tokens[i+1].name(s.syntax) != "" &&
			!tokens[i+1].is(clauses...):
			names = append(names, db.Name{Table: t.text}) // it is a table's name, or stands before one
		case t.is("("):
			inFrom[t.depth+1] = next
		case next:
			if path, _ := s.path(tokens[i:]); len(path) > 0 {
				names = append(names, db.Name{Schema: strings.Join(path[:len(path)-1], "."), Table: path[len(path)-1]})
			}
			next = false
		default:
			next = inFrom[t.depth] && t.is(",", "STRAIGHT_JOIN")
		}
	}
	return names
}

// countReads counts how often a text selects from a table, also through views. hidden says that it
// selects from a view whose text the account may not see.
func (r *result) countReads(ctx context.Context, text string, is func(db.Name) bool, seen map[db.Name]bool) (
	n int, hidden bool, err error,
) {
	for _, name := range r.tableNames(text) {
		if is(name) {
			n++
		}
		if is(name) || seen[name] {
			continue
		}
		seen[name] = true
		view, err := r.db.ViewText(ctx, name)
		if errors.Is(err, sql.ErrNoRows) {
			continue
		}
		if err != nil {
			return 0, false, err
		}
		more, within, err := r.countReads(ctx, view, is, seen)
		if err != nil {
			return 0, false, err
		}
		n, hidden = n+more, cmp.Or(hidden, within, view == "")
	}
	return n, hidden, nil
}

// columnNames returns the names in the statement that may be columns of the table with an alias.
func (s *statement) columnNames(alias string) (names []string) {
	tokens := tokenize(s.text, s.syntax)
	for i := 1; i < len(tokens); i++ {
		foreign := i > 1 && tokens[i-1].is(".") && !strings.EqualFold(tokens[i-2].name(s.syntax), alias)
		if !foreign && !tokens[i-1].is("AS", "FROM", "JOIN") {
			names = append(names, tokens[i].name(s.syntax))
		}
	}
	return names
}

// groupColumns returns the names that decide which group of --each a row is in: those in a join, and
// in a condition with a ? other than the first shared ones.
func (s *statement) groupColumns(shared int) (names []string) {
	tokens := tokenize(s.text, s.syntax)
	from := slices.IndexFunc(tokens, func(t token) bool { return t.depth == 0 && t.is("FROM") })
	shared -= len(split(tokens[:from+1], "?")) - 1
	for i, part := range split(tokens[from+1:], "WHERE", "HAVING", "GROUP", "ORDER", "LIMIT") {
		for _, condition := range split(part, "AND", "OR") {
			params := len(split(condition, "?")) - 1
			shared -= params
			// The AND of a BETWEEN leaves a ? by itself, so a condition just before a group's counts if it has one.
			between := shared <= 0 && has(condition, "BETWEEN") && has(part, "?")
			if i == 0 || params > 0 && shared < 0 || between {
				for _, t := range condition {
					names = append(names, t.name(s.syntax))
				}
			}
		}
	}
	return names
}
