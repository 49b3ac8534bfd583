package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

func (d *dialect) Design(ctx context.Context, t db.NewTable) (string, []column.Column, error) {
	collations, err := db.Texts(ctx, d.db, "SELECT COLLATION_NAME FROM information_schema.COLLATIONS")
	if err != nil {
		return "", nil, err
	}
	s := d.server.Load()
	for i := range t.Columns { // a copied column may have what only its own database has
		c := &t.Columns[i].Type
		switch *c = db.Portable(*c); {
		case c.Kind == column.Vector && (s.mariaDB || s.before(9)):
			*c = column.Type{Kind: column.JSON}
		case !slices.Contains(collations, c.Collation):
			c.Charset, c.Collation = "", ""
		}
	}
	if err := fitKey(t.Columns, t.Key); err != nil {
		return "", nil, err
	}
	t.Columns = fitRow(t.Columns, t.Key)
	lines, err := t.Definitions(&syntax, s.declare)
	if t.Key == nil && s.needsPrimaryKey {
		lines = append(lines, "`towline_id` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
	}
	statement := "CREATE TABLE IF NOT EXISTS " + syntax.SQL(t.Name) + " (\n  " + strings.Join(lines, ",\n  ") +
		"\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC"
	if t.Guessed {
		statement += " COMMENT='" + db.GuessedMark + "'"
	}
	return statement, t.Columns, err
}

// declare returns what follows a column's name in a CREATE TABLE.
func (s *server) declare(c column.Column, inKey bool) (string, error) {
	t := c.Type
	declared, err := db.DeclareType(t)
	if t.Kind == column.Enum || t.Kind == column.Set {
		var members []byte
		for _, member := range t.Members {
			members = append(appendQuoted(members, []byte(member)), ',')
		}
		declared = strings.ToUpper(string(t.Kind)) + "(" + strings.TrimSuffix(string(members), ",") + ")"
	}
	declared += s.collate(t, inKey)
	if c.ZeroFill > 0 {
		if t.Kind == column.Integer {
			declared = fmt.Sprintf("%s(%d)", strings.TrimSuffix(declared, " UNSIGNED"), c.ZeroFill)
		}
		declared += " ZEROFILL"
	}
	switch {
	case t.Kind == column.Timestamp && c.Nullable:
		declared += " NULL"
	case t.Kind == column.Timestamp:
		// With explicit_defaults_for_timestamp off, a server gives ON UPDATE to one that has no default.
		declared += fmt.Sprintf(" NOT NULL DEFAULT CURRENT_TIMESTAMP(%d)", t.Scale)
	case !c.Nullable:
		declared += " NOT NULL"
	}
	if t.Unpadded && inKey {
		declared += " COMMENT '" + db.UnpaddedMark + "'"
	}
	return declared, err
}

// collate returns a type's COLLATE clause. Keys and members that differ in any byte stay apart.
func (s *server) collate(t column.Type, inKey bool) string {
	switch {
	case !slices.Contains([]column.Kind{column.Text, column.Enum, column.Set, column.Any}, t.Kind):
		return ""
	case t.Collation != "": // Design has checked it
		return " COLLATE " + t.Collation
	case !inKey && t.Members == nil:
		return ""
	case s.mariaDB:
		return " COLLATE utf8mb4_nopad_bin"
	}
	return " COLLATE utf8mb4_0900_bin"
}

func (*dialect) DesignLike(_ context.Context, name, model db.Name) ([]string, error) {
	return []string{"CREATE TABLE IF NOT EXISTS " + syntax.SQL(name) + " LIKE " + syntax.SQL(model)}, nil
}

func (*dialect) DesignOwn(definition string) string {
	return "CREATE TABLE IF NOT EXISTS " + definition + " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
}
