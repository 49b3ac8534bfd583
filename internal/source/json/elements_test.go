package json

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

var elementCases = map[string]string{
	`[]`:                       "",
	`["a", null, " ", 2]`:      "1: own=a; 4: own=2",
	`{"a": 1}`:                 "1: a=1",
	`[{"a":"x\ny"},{"b":[]}]`:  "1: a=x\ny; 2: b=[]",
	`[{"u":"kg","#text":"2"}]`: "1: u=kg own=2",
	`[{"p":{"cur":"EUR","#text":"2"},"q":1}]`: "1: p.cur=EUR p=2 q=1",
	`[{"p": {"net": 1}}]`:                     `1: p.net=1 p={"net":1}`,
	`[{"l":[{"x":7}]}]`:                       `1: l=[{"x":7}] l.0.x=7`,
	`[{"a":1,"a":2}]`:                         `1:it has "a" twice`,
	`[{"a":1}`:                                "is not valid JSON: it ends too early",
	`[1] 2`:                                   "is not valid JSON: more follows byte 3",
}

func TestElementsAreRecords(t *testing.T) {
	for list, want := range elementCases {
		records, err := NewElements(source.Layout{Paths: []string{"l.0.x"}}, "own").Parse([]byte(list))
		var got []string
		for _, r := range records {
			text := fmt.Sprint(r.Line, ":", r.Reject)
			for i, v := range r.Values {
				if v.Kind != record.Absent {
					text += fmt.Sprintf(" %s=%s", r.Header.Fields[i].Name, v.Data)
				}
			}
			got = append(got, text)
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}

func FuzzElements(f *testing.F) {
	for list := range elementCases {
		f.Add([]byte(list))
	}
	e := NewElements(source.Layout{Paths: []string{"l.0.x"}}, "own")
	f.Fuzz(func(t *testing.T, list []byte) {
		if _, err := e.Parse(list); err == nil && !json.Valid(bytes.TrimSpace(list)) {
			t.Errorf("%q passed", list)
		}
	})
}
