package column

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
)

// maxArrayDepth is how many dimensions PostgreSQL gives an array.
const maxArrayDepth = 6

var errNoArray = errors.New(`is not an array: write it as [1, 2] or as {1,2}`)

// array takes a JSON array, or one as PostgreSQL writes it: {1,NULL,"a b"}.
func (t *Type) array(dst []byte, v record.Value) ([]byte, error) {
	text := bytes.TrimSpace(v.Data)
	r := arrayReader{element: t.Element, rest: text, dst: dst, open: '{', close: '}'}
	if bytes.HasPrefix(text, []byte("[")) && jsontext.Value(text).IsValid() {
		r.open, r.close = '[', ']'
	}
	err := errNoArray
	if t.Element != nil && r.take(r.open) {
		err = r.list(1)
	}
	if err == nil && len(r.rest) > 0 {
		err = errNoArray
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s", Show(v.Data), err.Error()) // an element's doubt cannot be settled
	}
	return r.dst, nil
}

// arrayReader turns either spelling of an array into its cell.
type arrayReader struct {
	element     *Type
	rest, dst   []byte
	open, close byte
	cell        []byte
}

func (r *arrayReader) take(sign byte) bool {
	r.rest = bytes.TrimLeft(r.rest, " \t\r\n")
	if len(r.rest) == 0 || r.rest[0] != sign {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// list reads what follows an opening bracket.
func (r *arrayReader) list(depth int) (err error) {
	if depth > maxArrayDepth {
		return fmt.Errorf("nests deeper than %d levels", maxArrayDepth)
	}
	r.dst = append(r.dst, '[')
	for first := true; !r.take(r.close); first = false {
		if !first && !r.take(',') {
			return errNoArray
		}
		if !first {
			r.dst = append(r.dst, ',')
		}
		switch {
		case r.take(r.open):
			err = r.list(depth + 1)
		case r.open == '[':
			err = r.add(r.nextOfJSON())
		default:
			err = r.add(r.nextOfBraces())
		}
		if err != nil {
			return err
		}
	}
	r.dst = append(r.dst, ']')
	return nil
}

// nextOfJSON reads an element of a valid document.
func (r *arrayReader) nextOfJSON() record.Value {
	size := bytes.IndexAny(r.rest, ",] \t\r\n")
	if r.rest[0] == '"' || r.rest[0] == '{' {
		reader, _ := documentReaders.Get().(*documentReader)
		defer documentReaders.Put(reader)
		reader.decoder.Reset(bytes.NewBuffer(r.rest))
		_ = reader.decoder.SkipValue()
		size = int(reader.decoder.InputOffset())
	}
	v := record.Value{Kind: record.Number, Data: r.rest[:size]}
	switch r.rest = r.rest[size:]; v.Data[0] {
	case '"':
		v.Kind = record.Text
		v.Data, _ = jsontext.AppendUnquote(nil, v.Data)
	case '{':
		v.Kind = record.JSON
	case 't', 'f':
		v.Kind = record.Bool
	case 'n':
		v.Kind = record.Null
	}
	return v
}

// nextOfBraces reads an element of PostgreSQL's spelling. It is absent if there is none.
func (r *arrayReader) nextOfBraces() record.Value {
	if !r.take('"') {
		size := max(bytes.IndexAny(r.rest, `,{}"\`), 0)
		word := bytes.TrimRight(r.rest[:size], " \t\r\n")
		switch r.rest = r.rest[size:]; {
		case len(word) == 0:
			return record.Value{}
		case bytes.EqualFold(word, []byte("NULL")):
			return record.Value{Kind: record.Null}
		}
		return record.Value{Kind: record.Text, Data: word}
	}
	var text []byte
	for i := 0; i < len(r.rest); i++ {
		if r.rest[i] == '"' {
			r.rest = r.rest[i+1:]
			return record.Value{Kind: record.Text, Data: text}
		}
		if r.rest[i] == '\\' && i+1 < len(r.rest) {
			i++
		}
		text = append(text, r.rest[i])
	}
	return record.Value{}
}

func (r *arrayReader) add(v record.Value) error {
	if v.Kind == record.Absent {
		return errNoArray
	}
	t := r.element
	if t.Infinite && string(v.Data) == "NaN" { // as text, it would stand for no value
		v.Kind = record.Number
	}
	cell, null, err := AppendCell(r.cell[:0], t, v, &record.Spelling{Decimal: PointOnly, HasNull: true})
	if err != nil {
		return fmt.Errorf("has an element that does not fit: %w", err)
	}
	r.cell = cell
	number := (t.Kind.IsExact() || t.Kind == Float) && !null && isDigit(cell[len(cell)-1])
	switch {
	case null:
		r.dst = append(r.dst, "null"...)
	case t.Kind == Boolean:
		r.dst = strconv.AppendBool(r.dst, cell[0] == '1')
	case number && t.Kind == Float && t.Bits == 32:
		wide, _ := strconv.ParseFloat(string(cell), 64)
		r.dst = strconv.AppendFloat(r.dst, wide, 'g', -1, 32)
	case number:
		r.dst = append(r.dst, cell...)
	default:
		r.dst, err = jsontext.AppendQuote(r.dst, cell)
	}
	return err
}
