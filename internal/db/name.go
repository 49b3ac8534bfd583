package db

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
)

// Name is a table's name. An empty Schema is the database of the URL.
type Name struct{ Schema, Table string }

const namePart = "(`(?:[^`]|``)+`|[^.]+)"

var nameForm = regexp.MustCompile(`^(?:` + namePart + `\.)??` + namePart + `$`)

// ParseName reads t or db.t. A part that holds a dot stands in backticks.
func ParseName(text string) (Name, error) {
	parts := nameForm.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, job.Usagef("%q is not a table's name: write table or database.table", text)
	}
	name := Name{Schema: Unquote(parts[1]), Table: Unquote(parts[2])}
	if name.Schema != "" {
		if err := CheckName(name.Schema); err != nil {
			return Name{}, err
		}
	}
	return name, CheckName(name.Table)
}

// Unquote returns a name without the backticks around it.
func Unquote(part string) string {
	if len(part) > 2 && part[0] == '`' && part[len(part)-1] == '`' {
		return strings.ReplaceAll(part[1:len(part)-1], "``", "`")
	}
	return part
}

// CheckName says why a table or a column cannot have a name.
func CheckName(name string) error {
	odd := func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError || r > 0xFFFF }
	switch {
	case utf8.RuneCountInString(name) > column.MaxName:
		return job.Usagef("the name %.80q is longer than %d characters", name, column.MaxName)
	case name == "" || strings.HasSuffix(name, " ") || strings.ContainsFunc(name, odd):
		return job.Usagef("the name %q is empty, ends in a space, or holds an emoji or a control character", name)
	}
	return nil
}

// Beside names another table in the same schema.
func (n Name) Beside(table string) Name { return Name{Schema: n.Schema, Table: table} }

// String returns the name as ParseName reads it.
func (n Name) String() string {
	part := func(s string) string {
		if strings.ContainsAny(s, ".`") {
			return quote("`", s)
		}
		return s
	}
	if n.Schema == "" {
		return part(n.Table)
	}
	return part(n.Schema) + "." + part(n.Table)
}

func quote(sign, name string) string { return sign + strings.ReplaceAll(name, sign, sign+sign) + sign }

// Quote returns one identifier as SQL.
func (s *Syntax) Quote(name string) string { return quote(s.NameQuote, name) }

// SQL returns a table's name as SQL.
func (s *Syntax) SQL(n Name) string {
	if n.Schema == "" {
		return s.Quote(n.Table)
	}
	return s.Quote(n.Schema) + "." + s.Quote(n.Table)
}

// List returns the names of some columns as SQL.
func (s *Syntax) List(columns []column.Column, some []int) string {
	names := make([]string, len(some))
	for i, at := range some {
		names[i] = s.Quote(columns[at].Name)
	}
	return strings.Join(names, ", ")
}

// BareName matches a name that needs no quotes.
var BareName = regexp.MustCompile(`^\d*[A-Za-z_$[:^ascii:]][\w$[:^ascii:]]*$`)
