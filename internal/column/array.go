package column

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
)

// maxArrayDepth is how many dimensions PostgreSQL gives an array.
const maxArrayDepth = 6

var errNoArray = errors.New(`is not an array: write it as [1, 2] or as {1,2}`)

// inBraces escapes a quoted element of PostgreSQL's spelling.
var inBraces = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// array takes a JSON array, or one as PostgreSQL writes it: {1,NULL,"a b"}. Bytes are \x00ff in its cell. The cell of
// an array of documents is in PostgreSQL's spelling, since JSON could not tell a document from a dimension or a NULL.
func (t *Type) array(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	r := arrayReader{element: t.Element, dst: dst, exact: s.Exact, toBraces: t.Element != nil && t.Element.Kind == JSON}
	return r.read(v.Data)
}

// ArrayValue returns an array that PostgreSQL wrote as JSON or, if that could not hold all of it, as text.
func (t *Type) ArrayValue(text []byte) record.Value {
	v := record.Value{Kind: record.Text, Data: text}
	data, err := (&arrayReader{element: t.Element}).read(text)
	if err != nil { // it may have bounds of its own
		return v
	}
	asJSON := record.Value{Kind: record.JSON, Data: data}
	if t.Element.Kind == JSON {
		want, _ := t.array(nil, v, &record.Spelling{})
		if got, _ := t.array(nil, asJSON, &record.Spelling{}); !bytes.Equal(got, want) {
			return v
		}
	}
	return asJSON
}

// arrayReader turns either spelling of an array into its cell.
type arrayReader struct {
	element     *Type
	rest, dst   []byte
	open, close byte
	cell        []byte
	exact       bool // see record.Spelling
	toBraces    bool // the result is in PostgreSQL's spelling
}

func (r *arrayReader) read(text []byte) ([]byte, error) {
	r.rest, r.open, r.close = bytes.TrimSpace(text), '{', '}'
	if bytes.HasPrefix(r.rest, []byte("[")) && jsontext.Value(r.rest).IsValid() {
		r.open, r.close = '[', ']'
	}
	err := errNoArray
	if r.element != nil && r.take(r.open) {
		err = r.list(1)
	}
	if err == nil && len(r.rest) > 0 {
		err = errNoArray
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s", Show(text), err.Error()) // an element's doubt cannot be settled
	}
	return r.dst, nil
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
	brackets := "[]"
	if r.toBraces {
		brackets = "{}"
	}
	r.dst = append(r.dst, brackets[0])
	for first := true; !r.take(r.close); first = false {
		if !first && !r.take(',') {
			return errNoArray
		}
		if !first {
			r.dst = append(r.dst, ',')
		}
		switch {
		case (r.open == '{' || r.element.Kind != JSON) && r.take(r.open): // else it starts a document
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
	r.dst = append(r.dst, brackets[1])
	return nil
}

// nextOfJSON reads an element of a valid document.
func (r *arrayReader) nextOfJSON() record.Value {
	r.rest = bytes.TrimLeft(r.rest, " \t\r\n")
	size := bytes.IndexAny(r.rest, ",] \t\r\n")
	if r.rest[0] == '"' || r.rest[0] == '{' || r.rest[0] == '[' {
		reader, _ := documentReaders.Get().(*documentReader)
		defer documentReaders.Put(reader)
		reader.decoder.Reset(bytes.NewBuffer(r.rest))
		_ = reader.decoder.SkipValue()
		size = int(reader.decoder.InputOffset())
	}
	v := record.Value{Kind: record.Number, Data: r.rest[:size]}
	if r.rest = r.rest[size:]; r.element.Kind == JSON && v.Data[0] != 'n' {
		return record.Value{Kind: record.JSON, Data: v.Data}
	}
	switch v.Data[0] {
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
	if t.Kind == JSON && v.Kind == record.Text { // as text, an empty one would stand for no value
		v.Kind = record.JSON
	}
	var cell []byte
	var null bool
	var err error
	switch {
	case t.Kind != Binary || v.Kind == record.Null || v.UnwrapBytes().Kind == record.Bytes:
		spelling := record.Spelling{Decimal: PointOnly, HasNull: true, Exact: r.exact}
		cell, null, err = AppendCell(r.cell[:0], t, v, &spelling)
	case r.open == '[' && !bytes.HasPrefix(v.Data, []byte(hexPrefix)): // JSON has bytes in base64 as often as not
		err = refuse(v.Data, `is not bytes: write them as "\\x00ff" or as {"%s": "AP8="}`, record.Base64Field)
	default:
		cell, err = bytea(r.cell[:0], v.Data)
	}
	if err != nil {
		return fmt.Errorf("has an element that does not fit: %w", err)
	}
	r.cell = cell
	number := (t.Kind.IsExact() || t.Kind == Float) && !null && isDigit(cell[len(cell)-1])
	switch {
	case null:
		r.dst = append(r.dst, "null"...)
	case r.toBraces:
		r.dst = append(append(append(r.dst, '"'), inBraces.Replace(string(cell))...), '"')
	case t.Kind == Binary:
		r.dst = append(hex.AppendEncode(append(r.dst, `"\\x`...), cell), '"')
	case t.Kind == Boolean:
		r.dst = strconv.AppendBool(r.dst, cell[0] == '1')
	case number && t.Kind == Float && t.Bits == 32:
		wide, _ := strconv.ParseFloat(string(cell), 64)
		r.dst = strconv.AppendFloat(r.dst, wide, 'g', -1, 32)
	case number, t.Kind == JSON:
		r.dst = append(r.dst, cell...)
	default:
		r.dst, err = jsontext.AppendQuote(r.dst, cell)
	}
	return err
}
