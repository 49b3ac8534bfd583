package job

import "strings"

// SplitFields returns the fields in a sharded table's name, without its schema, and the texts around them,
// which are one more.
func SplitFields(table string) (texts, fields []string, err error) {
	for rest := table; ; {
		text, after, opened := strings.Cut(rest, "{")
		field, after, closed := strings.Cut(after, "}")
		badField := opened && (!closed || field == "" || strings.Contains(field, "{"))
		noField := !opened && fields == nil
		if badField || noField || strings.Contains(text, "}") {
			return nil, nil, Usagef("--table %s: put a field's name between braces in the table's name, "+
				"as in inventory_{day}", table)
		}
		texts = append(texts, text)
		if !opened {
			return texts, fields, nil
		}
		fields, rest = append(fields, field), after
	}
}
