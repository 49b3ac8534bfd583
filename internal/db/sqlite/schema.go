package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// textSuffix ends the name of a type, as in DECIMAL_TEXT(30,2), whose values are kept as
// text so that SQLite does not turn them into floats.
const textSuffix = "_TEXT"

var typeName = regexp.MustCompile(`^\s*\w*`)

// parseType reads a declared type as its MySQL namesake, except that SQLite's own five have no limits.
func parseType(declared string) column.Type {
	first := typeName.FindString(declared)
	name := strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(first)), textSuffix)
	t := db.ParseType(name + declared[len(first):])
	switch {
	case t.Kind == column.Float:
		t.Bits, t.Precision, t.Scale = 64, 0, 0
	case name == "TEXT", name == "BLOB":
		t.Bytes = 0
	case t.Kind == column.Date, t.Kind == column.DateTime, t.Kind == column.Timestamp:
		t.ZeroDates = true
	case t.Kind != column.Unknown && t.Kind != column.Vector:
	case strings.Contains(strings.ToUpper(declared), "INT"):
		t = column.Type{Kind: column.Integer, Bits: 64}
	default:
		t = column.Type{Kind: column.Text}
	}
	return t
}

func (*dialect) Design(_ context.Context, t db.NewTable) (string, []column.Column, error) {
	for i := range t.Columns {
		c := &t.Columns[i].Type
		if c.Kind == column.Decimal && c.Precision == 0 { // which keeps any digits as they are
			*c = column.Type{Kind: column.Text}
		}
		*c = db.Portable(*c)
		c.Charset, c.Collation = "", ""
		if c.Kind == column.Vector {
			*c = column.Type{Kind: column.JSON}
		}
	}
	lines, err := t.Definitions(&syntax, func(c column.Column, inKey bool) (string, error) {
		declared, err := declare(c.Type, t.Guessed && !inKey)
		switch {
		case !c.Nullable:
			declared += " NOT NULL"
		case c.Type.Kind == column.Timestamp:
			declared += " NULL"
		}
		if c.Type.Unpadded && inKey {
			declared += " /* " + db.UnpaddedMark + " */"
		}
		return declared, err
	})
	statement := "CREATE TABLE IF NOT EXISTS " + syntax.SQL(t.Name) + " ("
	if t.Guessed {
		statement += " /* " + db.GuessedMark + " */"
	}
	statement += "\n  " + strings.Join(lines, ",\n  ") + "\n)"
	// Storing rows by their key saves an index where keys come in order, as lines and ids do.
	// Shuffled keys would make each batch rewrite most of the table.
	byID := len(t.Key) == 1 && t.Columns[t.Key[0]].Type.Kind == column.Integer && !t.Columns[t.Key[0]].AutoIncrement
	if t.Sequential || byID {
		statement += " WITHOUT ROWID"
	}
	return statement, t.Columns, err
}

// declare returns a type in which SQLite keeps every value exactly. A guessed one comes from the first rows only.
func declare(t column.Type, guessed bool) (string, error) {
	wide := (t.Kind == column.Integer || t.Kind == column.Bit) && cmp.Or(t.Bits, 64) == 64
	declared, err := db.DeclareType(t)
	switch {
	case wide && guessed: // later rows may have fractions, and SQLite cannot alter a column
		declared = "NUMERIC"
	case wide && (t.Unsigned || t.Kind == column.Bit):
		declared = "DECIMAL" + textSuffix + "(20,0)"
	case t.Kind == column.Decimal && cmp.Or(t.Precision, column.MaxPrecision) > floatDigits:
		declared = strings.Replace(declared, "(", textSuffix+"(", 1)
	case t.Kind == column.JSON:
		declared += textSuffix
	case t.Kind == column.Any:
		declared = ""
	case strings.HasSuffix(declared, "TEXT"), strings.HasSuffix(declared, "BLOB"):
		declared = declared[len(declared)-len("TEXT"):]
	}
	return declared, err
}

const (
	anyName = `(?:"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|'(?:[^']|'')*'|\[[^\]]*\]|[^\s("'\[` + "`" + `]+)`
	between = `(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)*`
)

// createHead matches a statement of sqlite_schema up to its list of columns.
var createHead = regexp.MustCompile(`^CREATE (TABLE|INDEX|UNIQUE INDEX) ` + anyName + between +
	`(?:(?i:ON)` + between + anyName + between + `)?\(`)

func (d *dialect) DesignLike(ctx context.Context, name, model db.Name) ([]string, error) {
	statements, err := db.Texts(ctx, d.db, `SELECT sql FROM sqlite_schema
		WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index') AND sql NOT NULL ORDER BY type DESC, name`,
		model.Table)
	if err == nil && statements == nil {
		err = job.Usagef("--like: %s has no table %s", d.db.Label(), model)
	}
	for i, text := range statements {
		head := createHead.FindStringSubmatch(text)
		if head == nil {
			return nil, job.Usagef("--like: cannot copy %s, which is not an ordinary table", model)
		}
		subject := syntax.SQL(name)
		if head[1] != "TABLE" {
			subject = syntax.Quote(fmt.Sprintf("%s_index_%d", name.Table, i)) + " ON " + syntax.Quote(name.Table)
		}
		statements[i] = "CREATE " + head[1] + " " + subject + " (" + text[len(head[0]):]
	}
	return statements, err
}

func (*dialect) DesignOwn(definition string) string {
	return "CREATE TABLE IF NOT EXISTS " + definition
}

func (d *dialect) Alter(ctx context.Context, statements ...string) error {
	return d.db.Transact(ctx, func(tx *db.Tx) error {
		_, err := tx.ExecContext(ctx, strings.Join(statements, ";"))
		return err
	})
}

// Swap copies the rows. Renaming would take the table's views and the names of its indexes along.
func (d *dialect) Swap(ctx context.Context, s db.Swap, commit func(func(*db.Tx) (int64, error)) error) error {
	return commit(func(tx *db.Tx) (int64, error) {
		// None that is generated.
		names, err := db.Texts(ctx, tx, "SELECT name FROM pragma_table_info(?)", s.Table.Table)
		if err != nil {
			return 0, err
		}
		for i, name := range names {
			names[i] = syntax.Quote(name)
		}
		table := syntax.SQL(s.Table)
		oldRows, err := tx.Run(ctx, "DELETE FROM "+table, nil)
		if err == nil {
			_, err = tx.ExecContext(ctx,
				fmt.Sprintf("INSERT INTO %[1]s (%[3]s) SELECT %[3]s FROM %[2]s; DROP TABLE %[2]s",
					table, syntax.SQL(s.Staged), strings.Join(names, ", ")))
		}
		return oldRows, err
	})
}
