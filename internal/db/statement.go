package db

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"sync"

	"github.com/towline/towline/internal/row"
)

const (
	// StatementBytes is where a statement of many rows ends. Larger ones are no faster.
	StatementBytes = 256 << 10
	// maxPooledBytes keeps one huge row from pinning its buffer.
	maxPooledBytes = 8 << 20
)

// Statement builds and runs one statement after another on a transaction.
type Statement struct {
	Tx    *Tx
	Table *Table
	Text  []byte
	// Err is a failure in building the statement, which running it then returns.
	Err error

	args  []driver.NamedValue
	cells []row.Cell
}

var statements = sync.Pool{New: func() any { return new(Statement) }}

// Statement returns a builder, which must be released.
func (tx *Tx) Statement() *Statement {
	s, _ := statements.Get().(*Statement)
	s.Tx = tx
	return s
}

// Release lets others use the builder's buffer.
func (s *Statement) Release() {
	if cap(s.Text) <= maxPooledBytes {
		*s = Statement{Text: s.Text}
		statements.Put(s)
	}
}

// Start begins a statement about a table.
func (s *Statement) Start(t *Table, words ...string) {
	s.Table, s.Text, s.args = t, s.Text[:0], s.args[:0]
	s.Add(words...)
}

// Add adds SQL.
func (s *Statement) Add(words ...string) {
	for _, word := range words {
		s.Text = append(s.Text, word...)
	}
}

// Between adds a separator before every element of a list but the first.
func (s *Statement) Between(i int, separator string) {
	if i > 0 {
		s.Text = append(s.Text, separator...)
	}
}

// Value adds a cell of a column, as the dialect prefers: a literal or an argument.
func (s *Statement) Value(at int, cell row.Cell) { s.Tx.db.AddValue(s, at, cell) }

// Bind adds an argument.
func (s *Statement) Bind(value driver.Value) {
	s.Text = append(s.Text, '?')
	s.args = append(s.args, driver.NamedValue{Ordinal: len(s.args) + 1, Value: value})
}

// Split returns a row's cells, valid until the next call of any method that takes rows or keys.
func (s *Statement) Split(cells row.Cells) []row.Cell {
	s.cells = cells.Split(s.cells[:0])
	return s.cells
}

// Head is Split as far as the last of some columns.
func (s *Statement) Head(cells row.Cells, columns []int) []row.Cell {
	s.cells = cells.Head(s.cells[:0], slices.Max(columns)+1)
	return s.cells
}

// Run runs the statement, and returns the number of rows affected.
func (s *Statement) Run(ctx context.Context) (int64, error) {
	if s.Err != nil {
		return 0, s.Err
	}
	affected, err := s.Tx.Run(ctx, string(s.Text), s.args)
	if deferring, ok := s.Tx.db.Dialect.(Deferring); ok && err == nil {
		err = s.Tx.Raw(ctx, deferring.Violation)
	}
	return affected, err
}

// Read runs the statement as Tx.Read does.
func (s *Statement) Read(ctx context.Context, f func([]driver.Value)) error {
	if s.Err != nil {
		return s.Err
	}
	return s.Tx.Read(ctx, string(s.Text), s.args, f)
}

// Fitting returns how many of n things go into one statement, and at least one. Escapes can double each one's size.
func (s *Statement) Fitting(n int, size func(i int) int) int {
	room := min(StatementBytes, s.Tx.db.server.Load().MaxStatement/4)
	for i := range n {
		if room -= size(i); room < 0 {
			return max(i, 1)
		}
	}
	return n
}

// Into adds all of an INSERT from INTO on, with as many of the first rows as fit. It returns how many that is.
func (s *Statement) Into(columns []int, rows []row.Cells) int {
	n := s.Fitting(len(rows), func(i int) int { return len(rows[i]) + 5*len(columns) + 3 })
	s.Add("INTO ", s.Table.Name, " (", s.Table.List(columns), ") VALUES ")
	s.Tuples(columns, rows[:n])
	return n
}

// Tuples adds some columns of rows, as VALUES takes them.
func (s *Statement) Tuples(columns []int, rows []row.Cells) {
	for i := range rows {
		s.Between(i, ",")
		s.Text = append(s.Text, '(')
		cells := s.Split(rows[i])
		for j, at := range columns {
			s.Between(j, ",")
			s.Value(at, cells[at])
		}
		s.Text = append(s.Text, ')')
	}
}

// AddUpdate adds an UPDATE of some columns of one row, by its key.
func (s *Statement) AddUpdate(verb string, set []int, line row.Cells) {
	t, cells := s.Table, s.Split(line)
	s.Add(verb, " ", t.Name, " SET ")
	for i, at := range set {
		s.Between(i, ",")
		s.Add(t.Quoted[at], "=")
		s.Value(at, cells[at])
	}
	s.Add(" WHERE ")
	for part, at := range t.Key.Columns {
		s.Between(part, " AND ")
		s.Add(t.Key.Terms[part], "=")
		s.Value(at, cells[at])
	}
}

// By adds the table, to be read by an index. A scan would be slow, and would wait for every lock.
func (s *Statement) By(k *Key) { s.Text = fmt.Appendf(s.Text, s.Tx.db.ByIndex, s.Table.Name, k.Name) }

// Varying returns the parts in which keys differ. The scope is never among them.
func (s *Statement) Varying(keys []row.Cells) (parts []int) {
	first := keys[0].Split(nil)
	for _, key := range keys[1:] {
		for part, cell := range s.Split(key) {
			if !bytes.Equal(cell.Data, first[part].Data) && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
		if len(parts) == len(first) {
			break
		}
	}
	return parts
}

// Equal adds the condition that some parts of an index have a key's values.
func (s *Statement) Equal(k *Key, parts []int, key row.Cells) {
	cells := s.Split(key)
	for i, part := range parts {
		s.Between(i, " AND ")
		s.Add(k.Terms[part], "=")
		s.Value(k.Columns[part], cells[part])
	}
}

// Where adds the clause that a row has one of keys.
func (s *Statement) Where(k *Key, keys []row.Cells) {
	varying := s.Varying(keys)
	var fixed []int
	for part := range k.Columns {
		if !slices.Contains(varying, part) {
			fixed = append(fixed, part)
		}
	}
	s.Add(" WHERE ")
	s.Equal(k, fixed, keys[0])
	if len(varying) == 0 {
		return
	}
	s.Between(len(fixed), " AND ")
	if lister, ok := s.Tx.db.Dialect.(Lister); ok {
		lister.AddList(s, k, varying, keys)
		return
	}
	if len(varying) == 1 || s.Tx.db.TupleLists {
		s.in(k, varying, keys)
		return
	}
	s.Add("(")
	for i, key := range keys {
		s.Between(i, " OR ")
		s.Equal(k, varying, key)
	}
	s.Add(")")
}

// in adds the condition that some parts of an index have the values of one of keys.
func (s *Statement) in(k *Key, parts []int, keys []row.Cells) {
	s.Add("(")
	for i, part := range parts {
		s.Between(i, ",")
		s.Add(k.Terms[part])
	}
	s.Add(") IN (")
	opening, closing := "(", ")"
	if len(parts) == 1 {
		opening, closing = "", ""
	}
	for i, key := range keys {
		s.Between(i, ",")
		s.Add(opening)
		cells := s.Split(key)
		for j, part := range parts {
			s.Between(j, ",")
			s.Value(k.Columns[part], cells[part])
		}
		s.Add(closing)
	}
	s.Add(")")
}
