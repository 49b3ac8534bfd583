package json_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/formats"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestJSONLines(t *testing.T) {
	Check(t, "a.jsonl", []Example{
		{Name: "empty file"},
		{
			Name:    "kinds",
			Content: `{"n":12345678901234567890.10,"s":"a\n\u00e9","z":null,"b":true,"o":{"x": [1.0, "\u00e9 <"]}}`,
			Want:    []string{"1: n=#12345678901234567890.10 s=a\né z=null b=?true o=json:" + `{"x":[1.0,"\u00e9 <"]}`},
		},
		{Name: "own fields", Content: "\ufeff{\"a\":1}\r\n\r\n{\"b\":2,\"a\":3}\n{}\n",
			Want: []string{"1: a=#1", "3: a=#3 b=#2", "4:"}},
		{Name: "bad lines", Content: "{\"a\":\n[1]\n{\"a\":1,\"a\":2}\n{\"a\":1} x\n{\"a\":1}\n", Want: []string{
			"1: rejected: not valid JSON: it ends too early", "2: rejected: the record is not a JSON object",
			`3: rejected: the object has "a" twice`, "4: rejected: not valid JSON: more follows the object on its line",
			"5: a=#1",
		}},
		{
			Name: "paths", Content: `{"a":{"b":[{"c":"x"}],"d.e":1},"f.g":2}` + "\n" + `{"a":7}`,
			Reading: job.Reading{Paths: []string{"a.b.0.c", "$.A.b[0]", "a.d.e", "f.g", "a.none"}},
			Want: []string{`1: a=json:{"b":[{"c":"x"}],"d.e":1} f.g=#2 a.b.0.c=x $.A.b[0]=json:{"c":"x"} a.d.e=#1`,
				"2: a=#7"},
		},
		{Name: "invalid text", Content: "{}\n{\"a\":\"\xe4\"}\n", Fails: []string{"a.jsonl:2: ", "--encoding"}},
		{Name: "lone CR", Content: "{\"a\":1}\r{\"a\":2}\r", Want: []string{"1: a=#1", "2: a=#2"}},
		{Name: "an array after all", Content: "[\n{\"a\":1}]", Want: []string{"2: a=#1"}},
	})
}

func TestJSONDocuments(t *testing.T) {
	two := []string{"1: a=#1", "2: a=#2"}
	Check(t, "a.json", []Example{
		{Name: "empty file"},
		{Name: "empty array", Content: " [ ] "},
		{Name: "minified", Content: `[{"a":1},{"a":2}]`, Want: two},
		{Name: "indented", Content: "[\n {\n  \"a\": \"]\\\"}\"\n },\n {\"a\": 2},\n]\n",
			Want: []string{`2: a=]"}`, "5: a=#2"}},
		{Name: "bad elements", Content: `[7,{"a":2}]`,
			Want: []string{"1: rejected: the record is not a JSON object", "2: a=#2"}},
		{Name: "JSON Lines", Content: "{\"a\":1}\n{\"a\":\n{\"a\":2}\n",
			Want: []string{"1: a=#1", "2: rejected: not valid JSON: it ends too early", "3: a=#2"}},
		{Name: "objects in a row", Content: "{\"a\":1}{\n\"a\":2}", Want: two},
		{Name: "one object", Content: `{"a":1,"b":[2]}`, Want: []string{"1: a=#1 b=json:[2]"}},
		{Name: "wrapped", Content: `{"n":2,"errors":[],"data":{"items":[{"a":1},{"a":2}]},"next":null}`, Want: two},
		{Name: "wrapped and empty", Content: `{"items":[]}`},
		{Name: "two arrays", Content: `{"x":[{}],"y":[{}]}`, Fails: []string{"--record (x, y)"}},
		{Name: "second array far down", Content: `{"x":[{"a":"` + strings.Repeat("a", 3*document.SniffBytes) +
			`"}],"y":[{}]}`, Fails: []string{"--record (x, y)"}},
		{Name: "named array", Content: `{"x":[{}],"in":{"y":[{"a":1}]}} {"y":[{"a":2}]}`,
			Reading: job.Reading{Record: "y"}, Want: two},
		{Name: "whole object", Content: `{"x":[{}]}`, Reading: job.Reading{Record: "."},
			Want: []string{"1: x=json:[{}]"}},
		{Name: "missing array", Content: `{"x":[{}]}`, Reading: job.Reading{Record: "y"},
			Fails: []string{`no "y"`, "arrays: x"}},
		{Name: "cut in a record", Content: "[{\"a\":1},\n{\"a\":", Fails: []string{"a.json:2: ", "cut short"}},
		{Name: "cut after a record", Content: `{"x":[{"a":1}]`, Fails: []string{"cut short"}},
		{Name: "missing comma", Content: "[{}\n{}]", Fails: []string{"a.json:2: ", "a comma"}},
		{Name: "string never closed", Content: "[{},\n{\"a\":\"x},\n{}]", Fails: []string{"a.json:2: ", "not closed"}},
		{Name: "not JSON", Content: "<html>", Fails: []string{"a.json:1: ", "not JSON"}},
		{Name: "invalid text", Content: "[{\n\"a\":\"\xe4\"}]", Fails: []string{"a.json:2: ", "--encoding"}},
	})
}

func TestJSONLimitsCostOnlyTheRecord(t *testing.T) {
	var wide strings.Builder
	for i := range source.MaxFields + 1 {
		fmt.Fprintf(&wide, `"f%d":0,`, i)
	}
	deep := strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6)
	got := Load(t, "a.json", `[{`+wide.String()+`"a":0},{"a":`+deep+`},{"a":1}]`, job.Reading{})
	Must(t, got.Err)
	if !strings.Contains(got.Records[0], "limit of 4096 fields") || !strings.Contains(got.Records[1], "depth") ||
		got.Records[2] != "3: a=#1" {
		t.Fatalf("got %.100q", got.Records)
	}
}

func TestRecordsStaySmallWhenNamesAreData(t *testing.T) {
	var data []byte
	for i := range 5000 {
		data = fmt.Appendf(data, "{\"user%d\":1}\n", i)
	}
	parser, err := formats.NewParser(Load(t, "a.jsonl", string(data), job.Reading{}).Layout)
	Must(t, err)
	records, err := parser.Parse(data, 1)
	Must(t, err)
	values := 0
	for i := range records {
		WantLines(t, []string{Show(&records[i])}, fmt.Sprintf("%d: user%d=#1", i+1, i))
		values += len(records[i].Values)
	}
	if values > 1<<19 {
		t.Fatalf("%d records of one field take %d values", len(records), values)
	}
}

func TestNamesInAnyCase(t *testing.T) {
	filler := strings.Repeat(`{"qty":0}`+"\n", source.SampleLimit.Records)
	got := Load(t, "a.jsonl", filler+`{"Qty":1}
{"Qty":2,"qty":3}
{"qty":4,"Qty":5}
{"Qty":6}
{"Qty":7,"Qty":8}`, job.Reading{})
	WantLines(t, got.Records[source.SampleLimit.Records:], "1001: qty=#1", "1002: qty=#3 Qty=#2", "1003: qty=#4 Qty=#5",
		"1004: qty=#6",
		`1005: rejected: the object has "Qty" twice`)
	Check(t, "a.jsonl", []Example{
		{Name: "both in a first record", Content: `{"t":1,"T":2}` + "\n" + `{"T":3}`,
			Want: []string{"1: t=#1 T=#2", "2: T=#3"}},
		{Name: "both mapped", Content: `{"t":1}` + "\n" + `{"T":3}`, Reading: job.Reading{Paths: []string{"t", "T"}},
			Want: []string{"1: t=#1", "2: T=#3"}},
		{Name: "XML", File: "a.xml", Content: "<l><i><qty>1</qty></i>\n<i><Qty>2</Qty></i></l>",
			Want: []string{"1: qty=1", "2: qty=2"}},
	})
}
