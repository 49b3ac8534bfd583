package phrase

import (
	"slices"
	"strings"
	"testing"
)

func TestPhrases(t *testing.T) {
	for _, c := range [][2]string{
		{Clip("Käse", 5), "Käse"},
		{Clip("Käse", 3), "Kä…"},
		{Clip([]byte("Käse"), 2), "K…"},
		{Clip("\x80\x80\x80", 1), "…"},
		{List([]string{"a", "b"}), "a, b"},
		{List(slices.Repeat([]string{"a"}, maxListed+2)), strings.Repeat("a, ", maxListed-1) + "a and 2 more"},
		{ShellWord("größe=a.b"), "größe=a.b"},
		{ShellWord(""), "''"},
		{ShellWord("it's $x"), `'it'\''s $x'`},
		{ShellWord("a\n'b"), `$'a\n\'b'`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
