package record

import (
	"bytes"
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"
)

// Base64Field is the one field of a JSON object that stands for bytes.
const Base64Field = "_base64"

// UnwrapBytes returns the bytes that {"_base64": "…"} stands for, and any other value as it is.
func (v Value) UnwrapBytes() Value {
	if v.Kind != JSON {
		return v
	}
	rest := v.Data
	for _, token := range [...]string{"{", `"` + Base64Field + `"`, ":"} {
		var found bool
		if rest, found = bytes.CutPrefix(bytes.TrimSpace(rest), []byte(token)); !found {
			return v
		}
	}
	text, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(rest[:len(rest)-1]))
	if err != nil {
		return v
	}
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return v
	}
	return Value{Kind: Bytes, Data: data}
}
