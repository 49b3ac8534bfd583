package db

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

const grantName = "(`(?:[^`]|``)+`|[^`. ]+)"

var (
	grantForm = regexp.MustCompile(`^(GRANT|REVOKE) (.+?) ON ` + grantName + `\.` + grantName + ` (?:TO|FROM) `)
	// wildcards turns a quoted pattern of a database's name into a regular expression.
	wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")
)

// seesTriggers reports whether the user has the TRIGGER privilege on the table. Only SHOW GRANTS
// counts what roles give.
func (c *catalog) seesTriggers(ctx context.Context) (bool, error) {
	var line string
	var grants []string
	err := EachRow(ctx, c.q, "SHOW GRANTS", nil, []any{&line}, func() error {
		grants = append(grants, line)
		return nil
	})
	if Number(err) == 1290 { // skip-grant-tables
		return true, nil
	}
	return grantsTrigger(grants, c.schema, c.table, c.server.Caseless), err
}

func grantsTrigger(grants []string, schema, table string, caseless bool) bool {
	same := func(a, b string) bool { return a == b || caseless && strings.EqualFold(a, b) }
	var global, revoked, onTable, named, onSchema, onPattern bool
	for _, grant := range grants {
		parts := grantForm.FindStringSubmatch(grant)
		if parts == nil {
			continue
		}
		privileges, pattern := strings.Split(parts[2], ", "), unquote(parts[3])
		has := slices.Contains(privileges, "TRIGGER") || slices.Contains(privileges, "ALL PRIVILEGES")
		switch exact := same(pattern, schema) || same(strings.ReplaceAll(pattern, `\`, ""), schema); {
		case parts[1] == "REVOKE":
			revoked = revoked || exact && has
		case parts[3] == "*":
			global = global || has
		case parts[4] != "*":
			onTable = onTable || exact && same(unquote(parts[4]), table) && has
		case exact:
			named, onSchema = true, onSchema || has
		case has && !onPattern:
			onPattern, _ = regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", schema)
		}
	}
	// A grant that names the database hides those whose pattern matches it.
	return global && !revoked || onTable || onSchema || onPattern && !named
}
