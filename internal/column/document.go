package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
)

// maxDepth is how deep MySQL lets a document nest.
const maxDepth = 100

type documentReader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var documentReaders = sync.Pool{New: func() any { return new(documentReader) }}

// document accepts the JSON that MySQL keeps whole. It would drop a repeated name, and round a
// number that is neither a 64-bit integer nor a float64.
func (t *Type) document(dst []byte, v record.Value) ([]byte, error) {
	if v.Kind == record.Time {
		return strconv.AppendQuote(dst, string(v.Data)), nil
	}
	r, _ := documentReaders.Get().(*documentReader)
	defer documentReaders.Put(r)
	r.input.Reset()
	r.input.Write(v.Data)
	r.decoder.Reset(&r.input)
	for {
		var err error
		if r.decoder.PeekKind() == '0' && !t.ExactNumbers {
			var number jsontext.Value
			if number, err = r.decoder.ReadValue(); err == nil && !keptInDocument(number) {
				return nil, refuse(v.Data,
					"has the number %s, which a JSON column would round: quote it, or use a text column", Show(number))
			}
		} else {
			_, err = r.decoder.ReadToken()
		}
		switch depth := r.decoder.StackDepth(); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return nil, refuse(v.Data, "repeats a name, and a JSON column would keep only one")
		case err != nil:
			return nil, refuse(v.Data, "is not JSON")
		case depth > maxDepth:
			return nil, refuse(v.Data, "nests deeper than %d levels", maxDepth)
		case depth == 0:
			if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
				return nil, refuse(v.Data, "is not JSON")
			}
			return append(dst, v.Data...), nil
		}
	}
}

// documentNumbers are the ways in which MySQL holds a document's numbers.
var documentNumbers = []Type{{Kind: Float}, {Kind: Integer}, {Kind: Integer, Unsigned: true}}

func keptInDocument(number []byte) bool {
	types := documentNumbers
	if bytes.ContainsAny(number, ".eE") {
		types = types[:1]
	}
	var room scratch
	v := record.Value{Kind: record.Number, Data: number}
	for i := range types {
		if _, err := types[i].parsed(room[:0], v, &record.Spelling{}); err == nil {
			return true
		}
	}
	return false
}

// geometry checks the head of a shape: its SRID, byte order and type. The server checks the rest.
func geometry(dst []byte, v record.Value) ([]byte, error) {
	const head, lastType = 9, 7
	if v.Kind == record.Bytes && len(v.Data) > head && v.Data[4] <= 1 {
		shape := binary.LittleEndian.Uint32(v.Data[5:])
		if v.Data[4] == 0 {
			shape = binary.BigEndian.Uint32(v.Data[5:])
		}
		if shape >= 1 && shape <= lastType {
			return append(dst, v.Data...), nil
		}
	}
	return nil, refuse(v.Data, "is not a geometry in MySQL's binary form")
}
