package db

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline/towline/internal/column"
)

func FuzzParseName(f *testing.F) {
	for _, seed := range []string{"t", "shop.t", "`a.b`.`c``d`", "`", "a.b.c", "`a`b`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseName(text)
		if err != nil {
			return
		}
		for _, spelled := range []string{name.String(), (&Syntax{NameQuote: "`"}).SQL(name)} {
			if again, err := ParseName(spelled); again != name || err != nil {
				t.Fatalf("%q is %#v, but %q is %#v: %v", text, name, spelled, again, err)
			}
		}
	})
}

func TestNamesSurviveTheirText(t *testing.T) {
	part := rapid.StringMatching("[a-cé.` ]{0,5}[a-c.`]")
	rapid.Check(t, func(t *rapid.T) {
		name := Name{Schema: rapid.OneOf(rapid.Just(""), part).Draw(t, "schema"), Table: part.Draw(t, "table")}
		if got, err := ParseName(name.String()); err != nil || got != name {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
	})
	for _, text := range []string{"", "a.", "a.b.c", "a\x00b", strings.Repeat("x", column.MaxName+1)} {
		if _, err := ParseName(text); err == nil {
			t.Errorf("%q was taken for a name", text)
		}
	}
}
