package workbook

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/xmltoken"
)

// maxColumns is how many a sheet has.
const maxColumns = 16384

// Row is a row of a sheet that is not empty.
type Row struct {
	Number int64          // from 1, as the sheet shows it
	Values []record.Value // by column, up to the last that is not empty; a gap is empty text
	Fault  string         // why a cell has no value, if one has none
}

// Rows reads a sheet.
type Rows struct {
	book *Workbook
	in   *tokens
	row  Row
	text []byte
}

// Rows returns a reader of the XML that Sheet.Open gives. One goroutine at a time reads a
// workbook's sheets.
func (w *Workbook) Rows(sheet io.Reader) *Rows { return &Rows{book: w, in: newTokens(sheet)} }

// Next returns the next row, which holds until the next call, or io.EOF.
func (r *Rows) Next() (Row, error) {
	for {
		token, err := r.in.next()
		switch {
		case err != nil:
		case string(token.Name) == "row" && token.Kind != xmltoken.End:
			if err = r.readRow(token); err == nil && (len(r.row.Values) > 0 || r.row.Fault != "") {
				return r.row, nil
			}
		case string(token.Name) == "worksheet" && token.Kind != xmltoken.Start:
			if err = r.in.drain(); err == nil {
				return Row{}, io.EOF
			}
		}
		if err != nil {
			return Row{}, fmt.Errorf("cannot read the sheet at row %d: %w", max(r.row.Number, 1), err)
		}
	}
}

// whole returns the number that digits spell, or -1.
func whole(digits []byte) int64 {
	const most = 18
	if len(digits) == 0 || len(digits) > most {
		return -1
	}
	var n int64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

func (r *Rows) readRow(start *xmltoken.Token) error {
	r.row, r.text = Row{Number: r.row.Number + 1, Values: r.row.Values[:0]}, r.text[:0]
	name, value, rest, _ := xmltoken.Attribute(start.Body)
	for ; name != nil; name, value, rest, _ = xmltoken.Attribute(rest) {
		if string(name) == "r" {
			r.row.Number = max(r.row.Number, whole(value))
			break
		}
	}
	for column, open := 0, start.Kind == xmltoken.Start; open; {
		c := cell{column: column, kind: 'n'}
		if len(r.book.styles) > 0 {
			c.style = r.book.styles[0]
		}
		filled := r.usualCell(&c)
		if !filled {
			token, err := r.in.next()
			switch {
			case err != nil || token.Kind == xmltoken.End && string(token.Name) == "row":
				return err
			case token.Kind == xmltoken.End || string(token.Name) != "c":
				continue
			}
			if err := r.describeAll(&c, token.Body); err != nil {
				return err
			}
			filled = token.Kind == xmltoken.Start
		}
		if c.column < 0 || c.column >= maxColumns {
			return errors.New("a cell lies outside of the sheet")
		}
		if filled {
			if err := r.readCell(c); err != nil {
				return err
			}
		}
		column = c.column + 1
	}
	return nil
}

// cell is what a cell's attributes say.
type cell struct {
	column int
	style  style
	kind   byte // n number, s shared text, b boolean, d ISO date, t any other text
}

// usualCell reads a start tag such as <c r="B7" s="2" t="s">, written just so, if one comes next.
func (r *Rows) usualCell(into *cell) bool {
	c, data := *into, r.in.chunk
	if len(data) < len("<c>") || string(data[:2]) != "<c" {
		return false
	}
	at := 2
	for at+4 < len(data) && data[at] == ' ' && data[at+2] == '=' && data[at+3] == '"' {
		end := at + 4
		for end < len(data)-1 && data[end] != '"' {
			end++
		}
		r.describe(&c, data[at+1], data[at+4:end])
		at = end + 1
	}
	if at == len(data) || data[at] != '>' || data[at-1] != '"' {
		return false
	}
	*into, r.in.chunk = c, data[at+1:]
	return true
}

func (r *Rows) describeAll(c *cell, attributes []byte) error {
	for {
		name, value, rest, err := xmltoken.Attribute(attributes)
		if name == nil {
			return err
		}
		if attributes = rest; len(name) == 1 {
			r.describe(c, name[0], value)
		}
	}
}

// describe applies the attribute whose name is one letter.
func (r *Rows) describe(c *cell, name byte, value []byte) {
	switch name {
	case 'r':
		c.column = columnOf(value)
	case 's':
		if i := whole(value); i >= 0 && i < int64(len(r.book.styles)) {
			c.style = r.book.styles[i]
		}
	case 't':
		if c.kind = 't'; len(value) == 1 && value[0] != 'e' {
			c.kind = value[0]
		}
	}
}

// columnOf returns the column, from 0, of a cell's name such as B7.
func columnOf(name []byte) int {
	column := -1
	for i := 0; i < len(name) && name[i] > '9' && column < maxColumns; i++ {
		column = (column+1)*26 + int(name[i]&^' '-'A')
	}
	return column
}

func (r *Rows) readCell(c cell) error {
	from, formula, saved := len(r.text), false, false
	text, ok := r.in.plain("<v>", "</v></c>")
	if !ok {
		text, ok = r.in.plain("<is><t>", "</t></is></c>")
	}
	if ok && from+len(text) <= maxText {
		r.text = append(r.text, text...)
		return r.store(c, from)
	} else if ok {
		return errTooLong
	}
	for {
		token, err := r.in.next()
		switch {
		case err != nil:
		case string(token.Name) == "f":
			formula = true
		case token.Kind == xmltoken.End && string(token.Name) == "c":
			if formula && r.book.uncalculated && c.kind != 's' && string(r.text[from:]) == "0" {
				r.text, saved = r.text[:from], false
			}
			if formula && len(r.text) == from && (!saved || c.kind == 'n') {
				r.row.Fault = fmt.Sprintf("the formula in column %d has no saved result; "+
					"open the workbook and save it again", c.column+1)
			}
			return r.store(c, from)
		case string(token.Name) == "v" || string(token.Name) == "is":
			if saved = true; token.Kind == xmltoken.Start {
				r.text, err = r.in.appendText(r.text[:from], string(token.Name) == "is")
			}
		}
		if err != nil {
			return err
		}
	}
}

// store gives the row the value that the end of r.text, from from, stands for.
func (r *Rows) store(c cell, from int) error {
	text, kind := r.text[from:], record.Text
	var err error
	switch {
	case len(text) == 0:
	case c.kind == 's':
		r.text, err = r.book.strings.appendString(r.text[:from], whole(bytes.TrimSpace(text)))
	case c.kind == 'n':
		r.text, kind, err = r.book.appendNumber(r.text[:from], text, c.style)
	case c.kind == 'b':
		r.text, kind = strconv.AppendBool(r.text[:from], text[0] == '1' || text[0] == 't'), record.Bool
	case c.kind == 'd':
		// An ISO date is text to the rest of Towline, which reads it in all of its forms.
		r.text = r.text[:from+len(bytes.TrimSuffix(text, []byte("T00:00:00")))]
	}
	if text = slices.Clip(r.text[from:]); err != nil || len(text) == 0 {
		return err
	}
	if kind == record.Text && !utf8.Valid(text) {
		return errors.New("its text is not valid UTF-8")
	}
	r.row.set(c.column, record.Value{Kind: kind, Data: text})
	return nil
}

func (r *Row) set(column int, v record.Value) {
	if len(r.Values) == column {
		r.Values = append(r.Values, v)
		return
	}
	for len(r.Values) <= column {
		r.Values = append(r.Values, record.Value{Kind: record.Text})
	}
	r.Values[column] = v
}
