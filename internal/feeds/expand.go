package feeds

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/secret"
)

// minUndigested is the length from which a variable's value stays out of a feed's digest.
const minUndigested = 4

// row is a row of for_each, by its columns' names in lower case.
type row map[string]sql.NullString

var (
	// placeholder matches ${NAME}, and $${, which stands for ${.
	placeholder = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	// urlStart matches the literal text before a placeholder in a URL. Its groups are the path and
	// the query so far.
	urlStart = regexp.MustCompile(`^[a-zA-Z]+://[^/?]*(/[^?]*)?(\?.*)?$`)
	// userEnd matches the literal text after a placeholder in a URL's user or password.
	userEnd = regexp.MustCompile(`^[^/?]*@`)

	errNoRow = errors.New("it needs a row of for_each")
	errNull  = errors.New("is NULL")
)

func usesRow(text string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(text, -1),
		func(p string) bool { return strings.HasPrefix(p, "${row.") })
}

// expander fills in placeholders in one pass, so that no value is ever read as one.
type expander struct {
	env func(string) (string, bool)
	row row
	// placeholders are those that it has filled in.
	placeholders []secret.Placeholder
	// undigested maps the values that stay out of a feed's digest to the placeholders that gave them.
	undigested map[string]string
}

func newExpander(env func(string) (string, bool), columns row) *expander {
	return &expander{env: env, row: columns, undigested: map[string]string{}}
}

// secrets returns those among the values that were filled in.
func (x *expander) secrets() (set secret.Set) {
	for _, p := range x.placeholders {
		set = append(set, secret.InPlaceholder(p)...)
	}
	return set
}

// expandAll leaves out a value that is nothing but a column that is NULL.
func (x *expander) expandAll(texts []string, private bool) ([]string, error) {
	var values []string
	var needsRow error
	for _, text := range texts {
		switch value, err := x.expand(text, private); {
		case err == nil:
			values = append(values, value)
		case errors.Is(err, errNoRow):
			needsRow = err
		case !errors.Is(err, errNull) || placeholder.FindString(text) != text:
			return nil, err
		}
	}
	return values, needsRow
}

// expand fills in text. With private, the columns in it stay out of the digest, as variables do.
func (x *expander) expand(text string, private bool) (string, error) {
	var out strings.Builder
	var needsRow error
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		out.WriteString(text[done:at[0]])
		done = at[1]
		written := text[at[0]:at[1]]
		if written == "$${" {
			out.WriteString("${")
			continue
		}
		value, err := x.lookUp(written)
		if errors.Is(err, errNoRow) {
			needsRow = err
		} else if err != nil {
			return "", err
		}
		escaped, credential := inURL(value, text[:at[0]], text[done:])
		if (private || credential || !usesRow(written)) && len(value) >= minUndigested {
			x.undigested[value], x.undigested[escaped] = written, written
		}
		filled := secret.Placeholder{Written: written, Value: escaped, Data: usesRow(written)}
		filled.Before, filled.After = out.String(), text[done:]
		x.placeholders = append(x.placeholders, filled)
		out.WriteString(escaped)
	}
	return out.String() + text[done:], needsRow
}

func (x *expander) lookUp(written string) (string, error) {
	name, closed := strings.CutSuffix(written[2:], "}")
	column, ofRow := strings.CutPrefix(name, "row.")
	switch {
	case !closed:
		return "", errors.New("a ${ has no }; write $${ for the text itself")
	case !ofRow:
		if value, _ := x.env(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %q is not set, or is empty", name)
	case x.row == nil:
		return "", errNoRow
	}
	value, ok := x.row[strings.ToLower(column)]
	if !ok {
		return "", fmt.Errorf("for_each gives no column %q; it gives %s",
			column, strings.Join(slices.Sorted(maps.Keys(x.row)), ", "))
	}
	if !value.Valid {
		return "", fmt.Errorf("the column %s %w", column, errNull)
	}
	return value.String, nil
}

// inURL escapes a value for the part of a URL that it stands in, if it stands in one, and reports
// whether that part may hold credentials.
func inURL(value, before, after string) (escaped string, credential bool) {
	parts := urlStart.FindStringSubmatch(placeholder.ReplaceAllString(before, ""))
	switch {
	case parts == nil:
		return value, false
	case parts[2] != "" || parts[1] == "" && userEnd.MatchString(after):
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), true
	case parts[1] != "":
		return (&url.URL{Path: value}).EscapedPath(), false
	}
	return value, false
}
