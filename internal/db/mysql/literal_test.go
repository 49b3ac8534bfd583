package mysql

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzEscaping(f *testing.F) {
	f.Add([]byte("plain text of some length"))
	f.Add([]byte("12345678\\"))
	f.Add([]byte("it's\ta\nline\x00 with \x80\xff in it'"))
	literal := strings.NewReplacer("\x00", `\0`, `'`, `\'`, `\`, `\\`)
	field := strings.NewReplacer("\x00", `\0`, "\t", `\t`, "\n", `\n`, `\`, `\\`)
	f.Fuzz(func(t *testing.T, data []byte) {
		for escapes, slowly := range map[*[256]byte]*strings.Replacer{&literalEscapes: literal, &fieldEscapes: field} {
			if got, want := string(appendEscaped(nil, data, escapes)), slowly.Replace(string(data)); got != want {
				t.Errorf("%q became %q, want %q", data, got, want)
			}
		}
	})
}

func TestEveryByteIsEscapedInEveryPlace(t *testing.T) {
	for b := range 256 {
		for at := range 19 {
			data := bytes.Repeat([]byte{'x'}, 19)
			data[at] = byte(b)
			for _, escapes := range []*[256]byte{&literalEscapes, &fieldEscapes} {
				if escaped := len(appendEscaped(nil, data, escapes)) > len(data); escaped != (escapes[b] != 0) {
					t.Fatalf("%q: escaped is %t", data, escaped)
				}
			}
		}
	}
}
