package db

import (
	"bytes"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/row"
)

// Table is what statements need to know of a table. Positions are those of a row's cells, whatever the table's
// own order. It never changes once the dialect has adapted it.
type Table struct {
	Name      string // as SQL
	Columns   []column.Column
	Storage   []Storage
	Quoted    []string // each column's name as SQL
	Key       Key      // the job's scope and key; empty if it has none
	Version   int      // the version column, or -1
	Contested []bool   // the column feeds a unique index other than the key's

	Triggers bool
	Policies bool // see Description
	Blind    bool // it may have triggers that the user cannot see
	// Ordered says that writing one row can affect another, so that rows must go strictly in source order.
	Ordered bool

	Readers []ColumnReader
	// Screen says why the database would silently alter a row, or returns "". It is nil if that cannot happen.
	Screen func(cells []row.Cell) string
}

// ColumnReader reads a column with every digit.
type ColumnReader struct {
	SQL string
	// Decode returns the cell of a value that SQL gave. It may use scratch.
	Decode func(t *column.Type, value driver.Value, scratch []byte) row.Cell
}

// Decode is a ColumnReader's Decode for numbers, text and bytes.
func Decode(t *column.Type, value driver.Value, scratch []byte) row.Cell {
	var data []byte
	switch v := value.(type) {
	case []byte:
		return row.Cell{State: row.Present, Data: v}
	case string:
		return row.Cell{State: row.Present, Data: append(scratch[:0], v...)}
	case int64:
		data = strconv.AppendInt(scratch[:0], v, 10)
		if t.Kind == column.Year && v == 0 {
			data = append(data, "000"...)
		}
	case float64:
		data = column.AppendFloat(scratch[:0], v)
	default:
		return row.Cell{State: row.Null}
	}
	if t.Kind == column.Decimal && t.Scale > 0 && !bytes.ContainsRune(data, 'e') { // a cell has all its decimals
		if !bytes.ContainsRune(data, '.') {
			data = append(data, '.')
		}
		for len(data)-bytes.IndexByte(data, '.') <= t.Scale {
			data = append(data, '0')
		}
	}
	return row.Cell{State: row.Present, Data: data}
}

// Changes reports whether writing a cell would change the stored one. An absent stored cell is
// one that is not known.
func (t *Table) Changes(at int, stored, cell row.Cell) bool {
	switch {
	case cell.State == row.Absent:
		return false
	case cell.State != stored.State:
		return true
	case bytes.Equal(cell.Data, stored.Data):
		return false
	case t.Storage[at].ParsedJSON:
		a, b := jsontext.Value(stored.Data).Clone(), jsontext.Value(cell.Data).Clone()
		order, floats := jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true)
		return a.Format(order, floats) != nil || b.Format(order, floats) != nil || !bytes.Equal(a, b)
	}
	return true
}

// Newer is the version rule: it reports whether a version is higher than the stored one. NULL is the lowest.
func Newer(cell, stored row.Cell) bool {
	if cell.State != row.Present || stored.State != row.Present {
		return cell.State == row.Present
	}
	a, errA := decimal.NewFromString(string(cell.Data))
	b, errB := decimal.NewFromString(string(stored.Data))
	if errA == nil && errB == nil {
		return a.GreaterThan(b)
	}
	return bytes.Compare(cell.Data, stored.Data) > 0 // dates sort as text
}

// List returns the names of some columns as SQL.
func (t *Table) List(columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = t.Quoted[at]
	}
	return strings.Join(names, ",")
}

// InKey reports whether a column is part of the job's scope or key.
func (t *Table) InKey(at int) bool { return slices.Contains(t.Key.Columns, at) }

// Upsertable reports whether an upsert of these columns does the same to a stored row as an update: no other
// unique index can match, no trigger takes the row for a new one, and it would be fine as such.
func (t *Table) Upsertable(columns []int) bool {
	for at, c := range t.Columns {
		if t.Contested[at] || (c.Required() || t.Storage[at].AutoIncrement) && !slices.Contains(columns, at) {
			return false
		}
	}
	return !t.Ordered && !t.Blind
}

// Key is a unique index by which rows can be looked up.
type Key struct {
	Name       string // as SQL
	Columns    []int
	Terms      []string       // each column as SQL that compares as the index does
	Collations map[int]string // by column, where the index chooses its own
}

// Term returns one of Terms by its column.
func (k *Key) Term(at int) string { return k.Terms[slices.Index(k.Columns, at)] }

// Append appends the key's cells of a row, and reports whether each has a value.
func (k *Key) Append(dst row.Cells, cells []row.Cell) (key row.Cells, whole bool) {
	whole = true
	for _, at := range k.Columns {
		dst, whole = dst.Append(cells[at]), whole && cells[at].State == row.Present
	}
	return dst, whole
}

// Write is rows of one table that all name the same columns.
type Write struct {
	Table   *Table
	Columns []int
	Rows    []row.Cells
	Stored  []row.Cells // in an update, each row as the table has it; absent cells are not known
	// InOrder says that the rows of an update must change in their order.
	InOrder bool
	// MayUpsert lets an update insert a row that has vanished since it was read.
	MayUpsert bool
	OnRefusal OnRefusal
}

// OnRefusal is what an insert may do with a row that a constraint refuses. A dialect that cannot do it fails instead.
type OnRefusal int

// The choices.
const (
	Fail    OnRefusal = iota
	Skip              // leave it out, and count it
	Replace           // delete the rows that a new one clashes with
)

// Part returns the write of the rows from one up to another.
func (w Write) Part(from, to int) Write {
	w.Rows = w.Rows[from:to]
	if w.Stored != nil {
		w.Stored = w.Stored[from:to]
	}
	return w
}

// Changed returns the columns that an update must set: those that differ in any of its rows, and those that the
// database would otherwise set by itself.
func (w Write) Changed() []int {
	t := w.Table
	differs := make([]bool, len(t.Columns))
	for i, cells := range w.Rows {
		stored := w.Stored[i]
		for at := range differs {
			var old, cell row.Cell
			old, stored = stored.Next()
			cell, cells = cells.Next()
			differs[at] = differs[at] || t.Changes(at, old, cell)
		}
	}
	return slices.DeleteFunc(slices.Clone(w.Columns), func(at int) bool {
		return t.InKey(at) || !differs[at] && !t.Storage[at].Stamped && !t.Triggers
	})
}

// ErrSkipped says that a statement wrote fewer rows than it was given.
var ErrSkipped = &Error{Kind: Altered, Message: "the database skipped the row"}
