package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

const (
	// maxPrecision is the most digits in a DECIMAL.
	maxPrecision = 65
	// pathChars is the longest path that fits in a key beside a line's number.
	pathChars = 760
	// floatDigits is how many digits of a decimal survive in one of SQLite's floats.
	floatDigits = 15
)

// design lays out a new table.
type design struct {
	fit
	server     db.Server
	collations []string // those that the server knows; a copied column may name another's
}

// statement returns the table's DDL and its key, and leaves its columns in d.Columns.
func (d *design) statement(columns []column.Column) (string, []int, error) {
	if len(columns) == 0 {
		return "", nil, job.Usagef("there is no table %s, and no fields to make it from: create it, or name a model with --like", d.label)
	}
	d.Columns = slices.Clone(columns)
	for i, c := range d.Columns {
		d.Columns[i] = column.Column{
			Name: c.Name, Type: d.supported(c.Type), Nullable: c.Nullable || c.Default || c.Generated,
			ZeroFill: c.ZeroFill, Seen: c.Seen,
		}
	}
	key, err := d.key()
	if err != nil {
		return "", nil, err
	}
	if at := column.Position(d.Columns, "file"); d.spec.Weights && at >= 0 {
		d.Columns[at].Type, d.Columns[at].Seen = column.Type{Kind: column.Text, Chars: pathChars}, nil
	}
	for _, at := range key {
		d.Columns[at].Nullable = false
	}
	if d.server.Flavor != db.SQLite {
		if err := fitKey(d.Columns, key); err != nil {
			return "", nil, err
		}
		d.Columns = fitRow(d.Columns, key)
	}
	var lines []string
	for i, c := range d.Columns {
		if err := db.CheckName(c.Name); err != nil {
			return "", nil, fmt.Errorf("cannot make a column: %w; give it another name with --map", err)
		}
		line, err := d.define(c, slices.Contains(key, i))
		if err != nil {
			return "", nil, fmt.Errorf("cannot make the column %q: %w", c.Name, err)
		}
		lines = append(lines, line)
	}
	options := " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC"
	if d.server.Flavor == db.SQLite {
		// Storing rows by their key saves an index where keys come in order, as lines and ids do.
		// Shuffled keys would make each batch rewrite most of the table.
		if options = ""; d.spec.Weights || len(key) == 1 && d.Columns[key[0]].Type.Kind == column.Integer {
			options = " WITHOUT ROWID"
		}
	}
	mark := ""
	if d.spec.Guessed && d.server.Flavor == db.SQLite {
		mark = " /* " + db.GuessedMark + " */"
	} else if d.spec.Guessed {
		options += " COMMENT='" + db.GuessedMark + "'"
	}
	if key != nil {
		lines = append(lines, "PRIMARY KEY ("+d.list(key, true)+")")
	} else if d.server.NeedsPrimaryKey {
		lines = append(lines, "`towline_id` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
	}
	return "CREATE TABLE IF NOT EXISTS " + d.name.SQL() + " (" + mark + "\n  " + strings.Join(lines, ",\n  ") + "\n)" + options, key, nil
}

// supported returns the type, without what another database has and this one lacks.
func (d *design) supported(t column.Type) column.Type {
	if t.Kind == column.Vector && !d.server.HasVectors() {
		return column.Type{Kind: column.JSON}
	}
	if !slices.Contains(d.collations, t.Collation) {
		t.Charset, t.Collation = "", ""
	}
	return t
}
