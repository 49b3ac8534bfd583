package column

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline/towline/internal/record"
)

func arrayCell(element Type, text string) (string, error) {
	v := record.Value{Kind: record.Text, Data: []byte(text)}
	cell, _, err := Type{Kind: Array, Element: &element}.Cell(nil, v, record.Spelling{})
	return string(cell), err
}

func TestArraysInBothSpellings(t *testing.T) {
	money, text := Type{Kind: Decimal, Precision: 5, Scale: 2, Infinite: true}, Type{Kind: Text, Chars: 7}
	for _, c := range []struct {
		element    Type
		text, want string
	}{
		{money, ` [1.5, "2", null, "NaN"] `, `[1.50,2.00,null,"NaN"]`},
		{money, `{{1,NULL},{ 3 ,-Infinity}}`, `[[1.00,null],[3.00,"-Infinity"]]`},
		{money, `{}`, `[]`},
		{money, `[1.005]`, "more than 2 decimals"},
		{text, `{"NULL",null,a b,"\"\\",""}`, `["NULL",null,"a b","\"\\",""]`},
		{text, `[{"a":1},true]`, `["{\"a\":1}","true"]`},
		{text, `["too long"]`, "holds 7"},
		{Type{Kind: Boolean}, `{t,no}`, `[true,false]`},
		{Type{Kind: Float, Bits: 32}, `[0.1]`, `[0.1]`},
		{text, `[[[[[[[1]]]]]]]`, "deeper than 6"},
		{text, `[0:1]={a,b}`, "not an array"},
		{text, `{a,}`, "not an array"},
		{text, `{"a}`, "not an array"},
		{text, `{a}b`, "not an array"},
		{text, `a,b`, "not an array"},
	} {
		got, err := arrayCell(c.element, c.text)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}

func TestAnArraysCellIsJSONAndStaysAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.String(), 1, 4).Draw(t, "texts")
		spelled, _ := json.Marshal(texts)
		cell, err := arrayCell(Type{Kind: Text}, string(spelled))
		var got []string
		if err != nil || json.Unmarshal([]byte(cell), &got) != nil || !reflect.DeepEqual(got, texts) {
			t.Fatalf("%s gives %s, %v", spelled, cell, err)
		}
		noise := rapid.StringMatching(`[{\[][{}\[\]",\\ a1]{0,8}[}\]]`).Draw(t, "noise")
		if cell, err := arrayCell(Type{Kind: Text}, noise); err == nil {
			if again, err := arrayCell(Type{Kind: Text}, cell); again != cell {
				t.Fatalf("%s gives %s, and then %s, %v", noise, cell, again, err)
			}
		}
	})
}
