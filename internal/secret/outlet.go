package secret

import (
	"encoding/json"
	"io"
	"reflect"
	"regexp"
)

// MaskAll returns a copy of a value in which every exported string is masked as a message, and every
// slice of bytes as a record. A field that is added to a report is so masked without anyone's asking.
func MaskAll[T any](value T) T {
	maskIn(reflect.ValueOf(&value).Elem())
	return value
}

func maskIn(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(Mask(v.String()))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(MaskRecord(string(v.Bytes()))))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			maskIn(v.Field(i))
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			maskIn(v.Index(i))
		}
	case kind == reflect.Pointer:
		v.Set(maskedCopy(v.Elem()).Addr())
	case kind == reflect.Map:
		copied := reflect.MakeMap(v.Type())
		for key, element := range v.Seq2() {
			copied.SetMapIndex(key, maskedCopy(element))
		}
		v.Set(copied)
	}
}

func maskedCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	maskIn(copied)
	return copied
}

// JSONWriter masks the strings of the JSON that is written to it, one whole value at a time, as a log does.
type JSONWriter struct{ Out io.Writer }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func (w JSONWriter) Write(p []byte) (int, error) {
	_, err := w.Out.Write(jsonString.ReplaceAllFunc(p, func(quoted []byte) []byte {
		var text string
		if json.Unmarshal(quoted, &text) != nil {
			text = unquoted(string(quoted))
		}
		if masked := Mask(text); masked != text {
			quoted, _ = json.Marshal(masked) // a string always encodes
		}
		return quoted
	}))
	return len(p), err
}
