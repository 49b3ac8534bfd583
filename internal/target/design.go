package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
)

// InnoDB's limits, in bytes. A character counts for four.
const (
	charBytes = 4
	// maxPageBytes is what a row may keep in its page. A column of more than maxInline bytes can
	// move out of it, and leaves at most lobBytes behind.
	maxPageBytes = 8000
	maxInline    = 255
	lobBytes     = 41
	// fixedBytes covers any number or date.
	fixedBytes = 30
	// pathChars is the longest path that fits in a key beside a line's number.
	pathChars = 760
	// floatDigits is how many digits of a decimal survive in one of SQLite's floats.
	floatDigits = 15
)

// design lays out a new table.
type design struct {
	fit
	server     database.Server
	collations []string // those that the server knows; a copied column may name another's
}

// statement returns the table's DDL and its key, and leaves its columns in d.Columns.
func (d *design) statement(columns []column.Column) (string, []int, error) {
	if len(columns) == 0 {
		return "", nil, job.Usagef("there is no table %s, and no fields to make it from: create it, or name a model with --like", d.label)
	}
	d.Columns = slices.Clone(columns)
	for i, c := range d.Columns {
		d.Columns[i] = column.Column{Name: c.Name, Type: c.Type, Nullable: c.Nullable || c.Default || c.Generated}
	}
	key, err := d.key()
	if err != nil {
		return "", nil, err
	}
	if at := column.Position(d.Columns, "file"); d.spec.Weights && at >= 0 {
		d.Columns[at].Type = column.Type{Kind: column.Text, Chars: pathChars}
	}
	d.fitKey(key)
	if d.server.Flavor != database.SQLite {
		d.fitRow(key)
	}
	var lines []string
	for i, c := range d.Columns {
		if err := database.CheckName(c.Name); err != nil {
			return "", nil, fmt.Errorf("cannot make a column: %w; give it another name with --map", err)
		}
		declared, err := d.declare(c.Type, slices.Contains(key, i))
		if err != nil {
			return "", nil, fmt.Errorf("cannot make the column %q: %w", c.Name, err)
		}
		if !c.Nullable {
			declared += " NOT NULL"
		} else if c.Type.Kind == column.Timestamp {
			declared += " NULL"
		}
		lines = append(lines, strings.TrimSpace(database.Quote(c.Name)+" "+declared))
	}
	options := " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC"
	if d.server.Flavor == database.SQLite {
		// Storing rows by their key saves an index where keys come in order, as lines and ids do.
		// Shuffled keys would make each batch rewrite most of the table.
		if options = ""; d.spec.Weights || len(key) == 1 && d.Columns[key[0]].Type.Kind == column.Integer {
			options = " WITHOUT ROWID"
		}
	}
	mark := ""
	if d.spec.Guessed && d.server.Flavor == database.SQLite {
		mark = " /* " + database.GuessedMark + " */"
	} else if d.spec.Guessed {
		options += " COMMENT='" + database.GuessedMark + "'"
	}
	if key != nil {
		lines = append(lines, "PRIMARY KEY ("+d.list(key, true)+")")
	} else if d.server.NeedsPrimaryKey {
		lines = append(lines, "`towline_id` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
	}
	return "CREATE TABLE IF NOT EXISTS " + d.name.SQL() + " (" + mark + "\n  " + strings.Join(lines, ",\n  ") + "\n)" + options, key, nil
}

// width returns the most bytes that a value takes in a key or a row, and 0 for TEXT and the like.
func width(t column.Type) int64 {
	switch t.Kind {
	case column.Text:
		return t.Chars * charBytes
	case column.Binary:
		if t.Bytes >= column.MaxRowBytes {
			return 0
		}
		return t.Bytes
	case column.Integer:
		return 8
	case column.JSON, column.Geometry, column.Any:
		return 0
	default:
		return fixedBytes
	}
}

// fitKey forbids NULL in the key, and shortens its widest columns until an index can hold it.
func (d *design) fitKey(key []int) {
	for _, at := range key {
		d.Columns[at].Nullable = false
	}
	if d.server.Flavor == database.SQLite {
		return
	}
	size := func(at int) int64 { return cmp.Or(width(d.Columns[at].Type), column.MaxRowBytes) }
	room := int64(column.MaxKeyBytes)
	for i, at := range slices.SortedFunc(slices.Values(key), func(a, b int) int { return cmp.Compare(size(a), size(b)) }) {
		t := &d.Columns[at].Type
		if share := room / int64(len(key)-i); size(at) > share && t.Kind == column.Binary {
			*t = column.Type{Kind: column.Binary, Bytes: share}
		} else if size(at) > share {
			*t = column.Type{Kind: column.Text, Chars: share / charBytes, Charset: t.Charset, Collation: t.Collation}
		}
		room -= size(at)
	}
}

// fitRow turns the widest columns outside the key into TEXT or BLOB until a row can hold them all.
func (d *design) fitRow(key []int) {
	for {
		var inRow, inPage int64
		widest, widestInline := -1, -1
		wider := func(i, than int) bool { return than < 0 || width(d.Columns[i].Type) > width(d.Columns[than].Type) }
		for i, c := range d.Columns {
			size := cmp.Or(width(c.Type), lobBytes)
			inRow += size + 3 // with its length and its NULL flag
			if size > maxInline {
				inPage += lobBytes
			} else {
				inPage += size + 1
			}
			if size <= lobBytes || slices.Contains(key, i) {
				continue
			}
			if wider(i, widest) {
				widest = i
			}
			if size <= maxInline && wider(i, widestInline) {
				widestInline = i
			}
		}
		if inRow <= column.MaxRowBytes {
			if inPage <= maxPageBytes {
				return
			}
			widest = widestInline
		}
		if widest < 0 {
			return // the server has the last word
		}
		t := &d.Columns[widest].Type
		t.Chars, t.Bytes, t.Fixed = 0, max(width(*t), column.MaxRowBytes), false
	}
}
