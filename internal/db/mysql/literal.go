package mysql

import (
	"database/sql/driver"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// AddValue adds a literal, since a statement has a limit on its arguments.
func (*dialect) AddValue(s *db.Statement, at int, cell row.Cell) {
	switch kind := s.Table.Columns[at].Type.Kind; {
	case cell.State != row.Present:
		s.Text = append(s.Text, "NULL"...)
	case kind.IsExact() && isNumber(cell.Data):
		s.Text = append(s.Text, cell.Data...)
	case kind.IsBytes():
		s.Text = appendQuoted(append(s.Text, "_binary"...), cell.Data)
	case kind == column.Timestamp:
		var room [32]byte
		s.Text = appendQuoted(s.Text, appendLocal(room[:0], s, cell.Data))
	default:
		s.Text = appendQuoted(s.Text, cell.Data)
	}
}

// AddPlace gives an ENUM or a SET by its number, since those sort by that and compare as text.
func (d *dialect) AddPlace(s *db.Statement, at int, value driver.Value) {
	t := &s.Table.Columns[at].Type
	cell := s.Table.Readers[at].Decode(t, value, nil)
	var rank uint64
	switch t.Kind {
	case column.Enum:
		rank = uint64(slices.Index(t.Members, string(cell.Data)) + 1)
	case column.Set:
		for member := range strings.SplitSeq(string(cell.Data), ",") {
			if bit := slices.Index(t.Members, member); bit >= 0 {
				rank |= 1 << bit
			}
		}
	default:
		d.AddValue(s, at, cell)
		return
	}
	s.Text = strconv.AppendUint(s.Text, rank, 10)
}

func (*dialect) Adapt(t *db.Table) {
	for at, c := range t.Columns {
		r := db.ColumnReader{SQL: t.Quoted[at], Decode: db.Decode}
		switch {
		case c.Type.Kind == column.Float:
			r.SQL += "+0e0"
		case c.Type.Kind == column.Timestamp: // exact in any time zone, but only on a table's own column
			r = db.ColumnReader{SQL: "UNIX_TIMESTAMP(" + r.SQL + ")", Decode: decodeTimestamp}
		case c.Type.Kind == column.Bit:
			r.SQL = "CAST(" + r.SQL + " AS UNSIGNED)"
		case c.ZeroFill > 0:
			r.SQL += "+0"
		}
		t.Readers = append(t.Readers, r)
	}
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

// appendQuoted appends a string. Our sessions never have NO_BACKSLASH_ESCAPES.
func appendQuoted(dst, data []byte) []byte {
	return append(appendEscaped(append(dst, '\''), data, &literalEscapes), '\'')
}
