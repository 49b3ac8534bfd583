package function

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/record"
)

// The names that the protocol keeps for itself, beside those of a record's place.
const (
	rejectName = "_reject"
	retryName  = "_retry"
)

// checkUTF8 returns why a record cannot be given to a program, or "".
func checkUTF8(r *record.Record) string {
	for i, v := range r.Values {
		if v.Kind == record.Text && !utf8.Valid(v.Data) {
			return fmt.Sprintf("%s is not UTF-8, which a program needs: name the source's encoding with --encoding",
				r.Header.Fields[i].Name)
		}
	}
	return ""
}

// encoder writes records as JSON Lines.
type encoder struct {
	header *record.Header
	names  [][]byte // `"name":` for each field; nil for one that is left out
	data   []byte
	guess  int // of the size of data, once that has been given away
	ends   []int
	inputs []call.Input
}

// encode returns an input for each record, or one for them all. They hold until the next call.
func (e *encoder) encode(file string, records []*record.Record, together bool) []call.Input {
	e.ends, e.inputs = e.ends[:0], slices.Grow(e.inputs[:0], len(records))
	place := append(quote([]byte(`"`+record.FileField+`":`), []byte(file)), `,"`+record.LineField+`":`...)
	out := slices.Grow(e.data[:0], e.guess)
	for _, r := range records {
		if r.Header != e.header || len(r.Header.Fields) != len(e.names) {
			e.addFields(r.Header)
		}
		out = append(out, '{')
		for i, v := range r.Values {
			if v.Kind != record.Absent && e.names[i] != nil {
				out = append(appendValue(append(out, e.names[i]...), v), ',')
			}
		}
		out = append(strconv.AppendInt(append(out, place...), r.Line, 10), '}', '\n')
		e.ends = append(e.ends, len(out))
	}
	e.data = out
	if together && len(records) > 0 {
		return append(e.inputs, call.Input{File: file, Line: records[0].Line, JSON: out[:len(out)-1]})
	}
	start := 0
	for i, end := range e.ends {
		e.inputs = append(e.inputs, call.Input{File: file, Line: records[i].Line, JSON: out[start : end-1]})
		start = end
	}
	return e.inputs
}

// disown makes the last inputs hold for good.
func (e *encoder) disown() {
	e.guess, e.data, e.inputs = len(e.data)+len(e.data)/16, nil, nil
}

func (e *encoder) addFields(h *record.Header) {
	if h != e.header {
		e.header, e.names = h, nil
	}
	for _, field := range h.Fields[len(e.names):] {
		var name []byte
		if !slices.Contains([]string{record.FileField, record.LineField}, field.Name) {
			name = append(quote(nil, []byte(field.Name)), ':')
		}
		e.names = append(e.names, name)
	}
}

// quote replaces bytes that are not UTF-8, which only a file's name can have here.
func quote(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

func appendValue(dst []byte, v record.Value) []byte {
	switch v.Kind {
	case record.Null:
		return append(dst, "null"...)
	case record.Number, record.Bool:
		return append(dst, v.Data...)
	case record.JSON:
		return appendOnOneLine(dst, v.Data)
	case record.Bytes:
		dst = append(dst, `{"`+record.Base64Field+`":"`...)
		return append(base64.StdEncoding.AppendEncode(dst, v.Data), `"}`...)
	default:
		return quote(dst, v.Data)
	}
}

// appendOnOneLine appends valid JSON, in which a line end can only be white space.
func appendOnOneLine(dst, document []byte) []byte {
	for _, c := range document {
		if c == '\n' || c == '\r' {
			c = ' '
		}
		dst = append(dst, c)
	}
	return dst
}
