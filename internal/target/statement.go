package target

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

const (
	// statementBytes is where a statement of many rows ends. Larger ones are no faster.
	statementBytes = 256 << 10
	// packetSlack is what a packet needs beside its statement.
	packetSlack = 64
	// maxPooledBytes keeps one huge row from pinning its buffer.
	maxPooledBytes = 8 << 20
)

// statement builds and runs one statement after another on a transaction. A server gets values as
// literals, which have no limit on their number; SQLite gets them as arguments.
type statement struct {
	tx     *db.Tx
	t      *table
	text   []byte
	args   []driver.NamedValue
	cells  []row.Cell // scratch
	steps  []step     // scratch
	moment []byte     // scratch
	// wrote says that a statement may have changed rows, and is cleared by whoever looks.
	wrote    bool
	affected int64 // the sum of what the database counted
	// lenient lets an insert skip rows, which skipped counts.
	lenient bool
	skipped int64
}

var statements = sync.Pool{New: func() any { return new(statement) }}

func newStatement(tx *db.Tx) *statement {
	s, _ := statements.Get().(*statement)
	s.tx = tx
	return s
}

func (s *statement) release() {
	if cap(s.text) <= maxPooledBytes {
		clear(s.steps)
		*s = statement{text: s.text, steps: s.steps[:0]}
		statements.Put(s)
	}
}

// roomFor returns an empty list that can hold n steps, valid until the next call.
func (s *statement) roomFor(n int) []step {
	if n > len(s.steps) {
		s.steps = slices.Grow(s.steps[:0], n)[:n]
	}
	return s.steps[:0:n]
}

// start begins a statement about a table.
func (s *statement) start(t *table, words ...string) {
	s.t, s.text, s.args = t, s.text[:0], s.args[:0]
	s.add(words...)
}

func (s *statement) add(words ...string) {
	for _, word := range words {
		s.text = append(s.text, word...)
	}
}

// between adds a separator before every element of a list but the first.
func (s *statement) between(i int, separator string) {
	if i > 0 {
		s.text = append(s.text, separator...)
	}
}

// split returns a row's cells, valid until the next call.
func (s *statement) split(cells row.Cells) []row.Cell {
	s.cells = cells.Split(s.cells[:0])
	return s.cells
}

// value adds a cell of a column. An absent one is NULL.
func (s *statement) value(at int, cell row.Cell) {
	if s.t.sqlite() {
		var value driver.Value
		if cell.State == row.Present {
			value = s.t.bound(at, cell.Data)
		}
		s.argument(value)
		return
	}
	switch kind := s.t.columns[at].Type.Kind; {
	case cell.State != row.Present:
		s.text = append(s.text, "NULL"...)
	case isExact(kind) && isNumber(cell.Data):
		s.text = append(s.text, cell.Data...)
	case kind.IsBytes():
		s.text = appendQuoted(append(s.text, "_binary"...), cell.Data)
	case kind == column.Timestamp:
		s.text = appendQuoted(s.text, s.local(cell))
	default:
		s.text = appendQuoted(s.text, cell.Data)
	}
}

// local returns a TIMESTAMP's cell as the session spells it, valid until the next call. Without a transaction
// the statement is for a session in UTC.
func (s *statement) local(cell row.Cell) []byte {
	if s.tx == nil {
		return cell.Data
	}
	s.moment = s.tx.Offset().AppendLocal(s.moment[:0], cell.Data)
	return s.moment
}

func (s *statement) argument(value driver.Value) {
	s.text, s.args = append(s.text, '?'), append(s.args, driver.NamedValue{Ordinal: len(s.args) + 1, Value: value})
}

// isNumber reports whether data can stand unquoted. Cells come over the network.
func isNumber(data []byte) bool {
	digits, points := 0, 0
	for i, b := range data {
		switch {
		case b >= '0' && b <= '9':
			digits++
		case b == '.':
			points++
		case b != '-' || i > 0:
			return false
		}
	}
	return digits > 0 && points <= 1
}

// Each table gives the letter that follows the backslash for a byte that needs one.
var (
	literalEscapes = [256]byte{0: '0', '\'': '\'', '\\': '\\'}
	fieldEscapes   = [256]byte{0: '0', '\t': 't', '\n': 'n', '\\': '\\'}
)

func appendEscaped(dst, data []byte, escapes *[256]byte) []byte {
	from := 0
	for i := 0; i < len(data); {
		if at := min(i, len(data)-8); at >= 0 && !mayEscape(binary.LittleEndian.Uint64(data[at:])) {
			i += 8
			continue
		}
		for end := min(i+8, len(data)); i < end; i++ {
			if letter := escapes[data[i]]; letter != 0 {
				dst, from = append(append(dst, data[from:i]...), '\\', letter), i+1
			}
		}
	}
	return append(dst, data[from:]...)
}

// mayEscape reports whether any of eight bytes is a quote, a backslash, or at most a line feed.
func mayEscape(word uint64) bool {
	const each = 0x0101010101010101
	below := func(word, limit uint64) uint64 { return (word - limit*each) &^ word }
	return (below(word, '\n'+1)|below(word^'\''*each, 1)|below(word^'\\'*each, 1))&(0x80*each) != 0
}

// appendQuoted appends a MySQL string. Our sessions never have NO_BACKSLASH_ESCAPES.
func appendQuoted(dst, data []byte) []byte {
	return append(appendEscaped(append(dst, '\''), data, &literalEscapes), '\'')
}

// fitting returns how many of n things go into one statement: at most limit, and at least one.
// Escapes can double each one's size.
func (t *table) fitting(n, limit int, size func(i int) int) int {
	room := min(statementBytes, t.server.MaxPacket/4)
	for i := range min(n, limit) {
		if room -= size(i); room < 0 {
			return max(i, 1)
		}
	}
	return min(n, limit)
}

// write runs the statement, which inserts the given number of rows. It returns a RowError if the
// database skipped any, or warned of anything.
func (s *statement) write(ctx context.Context, inserts int) error {
	if len(s.text)+packetSlack > s.t.server.MaxPacket {
		return &db.RowError{Reason: fmt.Sprintf("the row takes %d bytes, and the server's max_allowed_packet is %d: raise it",
			len(s.text), s.t.server.MaxPacket)}
	}
	return s.run(ctx, string(s.text), inserts)
}

func (s *statement) run(ctx context.Context, text string, inserts int) error {
	affected, err := s.tx.Run(ctx, text, s.args)
	s.wrote = s.wrote || err == nil || s.t.sqlite() // RAISE(FAIL) leaves half a statement behind
	s.affected += affected
	skipped := max(int64(inserts)-affected, 0)
	switch {
	case err != nil:
		return err
	case skipped > 0 && !s.lenient:
		return errSkipped
	case s.t.sqlite():
		return nil
	}
	s.skipped += skipped
	return s.tx.CheckWarnings(ctx, skipped) // one for each skipped row
}

func (s *statement) read(ctx context.Context, f func([]driver.Value)) error {
	return s.tx.Read(ctx, string(s.text), s.args, f)
}
