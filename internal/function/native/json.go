package native

import (
	"bytes"
	"context"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// wrappedBytes is how bytes stand in a record and in an answer.
type wrappedBytes struct {
	Base64 string `json:"_base64"`
}

// options are those of encoding/json, but for what would change a value: bytes stay bytes, a number in an
// interface keeps its digits, and text that is not UTF-8 is an error.
var options = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.AllowInvalidUTF8(false),
	jsontext.EscapeForHTML(false),
	json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(writeBytes), json.MarshalFunc(writeNumber))),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(readBytes), json.UnmarshalFunc(readNumber), json.UnmarshalFromFunc(keepDigits))),
)

// The library does not know the Number of encoding/json.
func writeNumber(n stdjson.Number) ([]byte, error)    { return stdjson.Marshal(n) }
func readNumber(text []byte, n *stdjson.Number) error { return stdjson.Unmarshal(text, n) }

func writeBytes(e *jsontext.Encoder, data []byte) error {
	if data == nil {
		return e.WriteToken(jsontext.Null)
	}
	return json.MarshalEncode(e, wrappedBytes{base64.StdEncoding.EncodeToString(data)})
}

func readBytes(d *jsontext.Decoder, data *[]byte) error {
	if d.PeekKind() == '{' {
		var wrapped wrappedBytes
		err := json.UnmarshalDecode(d, &wrapped, json.RejectUnknownMembers(true))
		if err == nil {
			*data, err = base64.StdEncoding.DecodeString(wrapped.Base64)
		}
		return err
	}
	var text *string
	err := json.UnmarshalDecode(d, &text)
	if text != nil {
		*data = []byte(*text)
	}
	return err
}

func keepDigits(d *jsontext.Decoder, value *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported // which leaves it to the library
	}
	number, err := d.ReadValue()
	*value = stdjson.Number(number)
	return err
}

// Typed returns a function of Go values as one of JSON records.
func Typed[In, Out any](f func(context.Context, []In) ([]Out, error)) func(context.Context, [][]byte) ([]any, error) {
	return func(ctx context.Context, records [][]byte) ([]any, error) {
		ins := make([]In, len(records))
		for i, record := range records {
			if err := json.Unmarshal(record, &ins[i], options); err != nil {
				return nil, fmt.Errorf("the record does not fit the function's argument: %w", err)
			}
		}
		outs, err := f(ctx, ins)
		if err != nil {
			return nil, err
		}
		if len(outs) != len(ins) {
			return nil, fmt.Errorf("the function returned %d answers for %d records", len(outs), len(ins))
		}
		results := make([]any, len(outs))
		for i := range outs {
			results[i] = &outs[i]
		}
		return results, nil
	}
}

func encode(result any) ([]byte, error) { return json.Marshal(result, options) }

// checkShape refuses valid JSON that is no answer.
func checkShape(answer []byte) error {
	switch jsontext.Value(answer).Kind() {
	case '{', '0', 'n':
		return nil
	case '[':
		d := jsontext.NewDecoder(bytes.NewBuffer(answer), jsontext.AllowDuplicateNames(true))
		_, err := d.ReadToken()
		for err == nil && d.PeekKind() == '{' {
			err = d.SkipValue()
		}
		if d.PeekKind() == ']' {
			return nil
		}
	}
	return errors.New("returned no rows: return a struct or a map, a slice of those, a number or nil")
}
