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
	name := Name{Schema: unquote(parts[1]), Table: unquote(parts[2])}
	if name.Schema != "" {
		if err := CheckName(name.Schema); err != nil {
			return Name{}, err
		}
	}
	return name, CheckName(name.Table)
}

func unquote(part string) string {
	if len(part) > 2 && part[0] == '`' && part[len(part)-1] == '`' {
		return strings.ReplaceAll(part[1:len(part)-1], "``", "`")
	}
	return part
}

// CheckName says why MySQL would refuse the name of a table or a column.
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

// String returns the name as ParseName reads it.
func (n Name) String() string {
	part := func(s string) string {
		if strings.ContainsAny(s, ".`") {
			return Quote(s)
		}
		return s
	}
	if n.Schema == "" {
		return part(n.Table)
	}
	return part(n.Schema) + "." + part(n.Table)
}

// Quote returns one identifier as SQL. Backticks mean the same in every sql_mode, and SQLite never
// takes them for a string.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// SQL returns the name quoted.
func (n Name) SQL() string {
	if n.Schema == "" {
		return Quote(n.Table)
	}
	return Quote(n.Schema) + "." + Quote(n.Table)
}
