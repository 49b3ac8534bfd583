package target

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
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

func TestOrderOfSortsAnyKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.StringMatching(`(SKU-)?0{0,12}[0-2]{0,3}`), 1, 300).Draw(t, "keys")
		var got []string
		for _, i := range orderOf(len(keys), func(i uint64) []byte { return []byte(keys[i]) }) {
			got = append(got, keys[i])
		}
		if slices.Sort(keys); !slices.Equal(got, keys) {
			t.Fatalf("got %q, want %q", got, keys)
		}
	})
}
