package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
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
	grants, err := db.Texts(ctx, c.q, "SHOW GRANTS")
	if number(err) == 1290 { // skip-grant-tables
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
		privileges, pattern := strings.Split(parts[2], ", "), db.Unquote(parts[3])
		has := slices.Contains(privileges, "TRIGGER") || slices.Contains(privileges, "ALL PRIVILEGES")
		switch exact := same(pattern, schema) || same(strings.ReplaceAll(pattern, `\`, ""), schema); {
		case parts[1] == "REVOKE":
			revoked = revoked || exact && has
		case parts[3] == "*":
			global = global || has
		case parts[4] != "*":
			onTable = onTable || exact && same(db.Unquote(parts[4]), table) && has
		case exact:
			named, onSchema = true, onSchema || has
		case has && !onPattern:
			onPattern, _ = regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", schema)
		}
	}
	// A grant that names the database hides those whose pattern matches it.
	return global && !revoked || onTable || onSchema || onPattern && !named
}

// CheckPrivileges prepares statements, which makes the server check them, and runs none.
func (d *dialect) CheckPrivileges(ctx context.Context, name db.Name, column string, needs db.Privileges) error {
	// A user who has a privilege on some columns may have it on all that the job needs.
	const columnDenied = 1143
	table, first := syntax.SQL(name), syntax.Quote(column)
	for _, need := range []struct {
		needed    bool
		statement string
	}{
		{true, "SELECT " + first + " FROM " + table},
		{needs.Insert, "INSERT INTO " + table + " (" + first + ") VALUES (?)"},
		{needs.Update, "UPDATE " + table + " SET " + first + " = ? LIMIT 0"},
		{needs.Delete, "DELETE FROM " + table + " LIMIT 0"},
	} {
		if !need.needed {
			continue
		}
		stmt, err := d.pool.PrepareContext(ctx, need.statement)
		if err == nil {
			err = stmt.Close()
		}
		if err := d.db.Translate(err); db.IsDenied(err) && number(err) != columnDenied {
			return err
		}
	}
	return nil
}
