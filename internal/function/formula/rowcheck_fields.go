package formula

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// A check is judged where the stored row is, and no record gets there. So a row carries a cell for each use of a
// field that is no column: its kind, its spelling as JSON, a line end, and its text.

var errNotCarried = errors.New("a row came without the fields that it needs; this is a fault in Towline")

// Reads returns the names of the fields that the check uses.
func (c *RowCheck) Reads() []string { return c.formula.Reads() }

// CheckFields is Formula.Check.
func (c *RowCheck) CheckFields(open bool, headers ...*record.Header) error {
	return c.formula.Check(open, headers...)
}

// AppendFields appends the Fields of a row that was made of a record. Its error may wrap a column.UnsettledError,
// since only the source's other values can settle a spelling.
func (c *RowCheck) AppendFields(dst row.Cells, from, made *record.Record) (row.Cells, error) {
	f := c.formula
	f.Begin("", from)
	f.visit(made)
	for _, r := range f.where.references {
		v, spelling := f.valueOf(r)
		if v.Kind == record.Absent {
			dst = dst.Append(row.Cell{})
			continue
		}
		if text := f.load(v, spelling); text.textual() && !text.wordy() && !text.blank() {
			_, asNumber := f.readNumber(&text)
			_, asDate := f.readMoment(&text)
			_, _ = f.worked(asNumber), f.worked(asDate)
		}
		f.arena = append(append(f.arena[:0], byte(v.Kind)), c.spellings.encode(*spelling)...)
		f.arena = append(append(f.arena, '\n'), v.Data...)
		dst = dst.Append(row.Cell{State: row.Present, Data: f.arena})
	}
	f.blame(f.where)
	return dst, f.err
}

// carried compiles the use of a field that has this place among a row's Fields.
func (c *RowCheck) carried(place int, name string) step {
	return c.use(name, func() value {
		if place >= len(c.fields) {
			return c.formula.fail(errNotCarried)
		}
		head, text, _ := bytes.Cut(c.fields[place].Data, []byte{'\n'})
		if len(head) == 0 {
			return value{}
		}
		return c.formula.load(record.Value{Kind: record.Kind(head[0]), Data: text}, c.spellings.decode(head[1:]))
	})
}

// spellingCodec remembers the few spellings that a source has.
type spellingCodec struct {
	texts     map[record.Spelling][]byte
	spellings map[string]*record.Spelling
}

func (c *spellingCodec) encode(s record.Spelling) []byte {
	if c.texts == nil {
		c.texts = map[record.Spelling][]byte{}
	}
	if c.texts[s] == nil {
		c.texts[s], _ = json.Marshal(s) // it always encodes
	}
	return c.texts[s]
}

func (c *spellingCodec) decode(text []byte) *record.Spelling {
	if c.spellings == nil {
		c.spellings = map[string]*record.Spelling{}
	}
	s := c.spellings[string(text)]
	if s == nil {
		s = new(record.Spelling)
		_ = json.Unmarshal(text, s) // a spelling that is not settled reads nothing by a guess
		c.spellings[string(text)] = s
	}
	return s
}
