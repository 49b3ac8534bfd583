package postgres

import (
	"bytes"
	"database/sql/driver"
	"encoding/hex"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// input returns a cell as the server reads its type: the cell itself, or else a text that uses room.
func input(room *[]byte, t *column.Type, cell []byte) []byte {
	text := (*room)[:0]
	switch t.Kind {
	case column.Binary:
		text = hex.AppendEncode(append(text, `\x`...), cell)
	case column.Timestamp:
		text = appendInstant(text, cell)
	case column.Vector:
		text = column.VectorValue(text, cell).Data
	case column.Array:
		if t.Element.Kind == column.JSON { // its cell is spelled so already
			return cell
		}
		text = appendArray(text, t.Element, cell)
	default:
		return cell
	}
	*room = text
	return text
}

// appendArray turns an array's cell into PostgreSQL's spelling. The server refuses what a malformed one gives.
func appendArray(dst []byte, element *column.Type, cell []byte) []byte {
	var text, room []byte
	for i := 0; i < len(cell); i++ {
		switch cell[i] {
		case '[':
			dst = append(dst, '{')
		case ']':
			dst = append(dst, '}')
		case '"':
			start := i
			for i++; i < len(cell) && cell[i] != '"'; i++ {
				if cell[i] == '\\' {
					i++
				}
			}
			text, _ = jsontext.AppendUnquote(text[:0], cell[start:min(i+1, len(cell))])
			value := text
			if element.Kind != column.Binary { // which is in hex already
				value = input(&room, element, text)
			}
			dst = appendElement(dst, value, &elementEscapes)
		default: // numbers, true, false and null read the same
			dst = append(dst, cell[i])
		}
	}
	return dst
}

// escapes gives the text that stands for each byte that needs one.
type escapes [256]string

var (
	literalEscapes = escapes{'\'': `''`}
	elementEscapes = escapes{'"': `\"`, '\\': `\\`}
	// listEscapes is for an element of an array that is itself a literal.
	listEscapes  = escapes{'"': `\"`, '\\': `\\`, '\'': `''`}
	fieldEscapes = escapes{'\t': `\t`, '\n': `\n`, '\r': `\r`, '\\': `\\`}
)

func appendEscaped(dst, text []byte, e *escapes) []byte {
	from := 0
	for i, b := range text {
		if len(e[b]) > 0 {
			dst, from = append(append(dst, text[from:i]...), e[b]...), i+1
		}
	}
	return append(dst, text[from:]...)
}

func appendElement(dst, text []byte, e *escapes) []byte {
	return append(appendEscaped(append(dst, '"'), text, e), '"')
}

// quoted returns a literal. Our connections always have standard_conforming_strings.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// textArray returns an argument of the type text[].
func textArray(texts []string) string {
	var list []byte
	for _, text := range texts {
		list = append(appendElement(list, []byte(text), &elementEscapes), ',')
	}
	return "{" + strings.TrimSuffix(string(list), ",") + "}"
}

// AddValue adds a literal of no type. The server gives it the column's, and refuses what a cast would cut.
func (*dialect) AddValue(s *db.Statement, at int, cell row.Cell) {
	if cell.State != row.Present {
		s.Add("NULL")
		return
	}
	text := input(new([]byte), &s.Table.Columns[at].Type, cell.Data)
	s.Text = append(appendEscaped(append(s.Text, '\''), text, &literalEscapes), '\'')
}

func (d *dialect) AddPlace(s *db.Statement, at int, value driver.Value) {
	d.AddValue(s, at, decode(&s.Table.Columns[at].Type, value, nil))
}

func (*dialect) Argument(_ db.Querier, t column.Type, data []byte) (any, error) {
	return string(input(new([]byte), &t, data)), nil
}

// decode returns the cell of a value that the driver gave.
func decode(t *column.Type, value driver.Value, scratch []byte) row.Cell {
	switch v := value.(type) {
	case bool:
		value = int64(0)
		if v {
			value = int64(1)
		}
	case float32:
		value = float64(v)
	case []byte:
		switch {
		case t.Kind == column.DateTime, t.Kind == column.Timestamp, t.Kind == column.Time:
			v = withFraction(scratch[:0], v, t.Scale)
		case t.Kind == column.Array, t.Kind == column.Vector, t.Literal == column.Range:
			if cell, _, err := t.Cell(scratch[:0], record.Value{Kind: record.Text, Data: v},
				record.Spelling{}); err == nil {
				v = cell
			}
		}
		return row.Cell{State: row.Present, Data: v}
	}
	return db.Decode(t, value, scratch)
}

// withFraction gives a time all the digits of a second that its cell has.
func withFraction(dst, text []byte, scale int) []byte {
	if scale == 0 || text[len(text)-1] > '9' { // an infinity, or a time before Christ
		return text
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	dst = append(append(append(dst, whole...), '.'), fraction...)
	return append(dst, "000000"[:max(scale-len(fraction), 0)]...)
}
