package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestJSONLines(t *testing.T) {
	check(t, "a.jsonl", []example{
		{name: "empty file"},
		{
			name: "kinds", content: `{"n":12345678901234567890.10,"s":"a\n\u00e9","z":null,"b":true,"o":{"x": [1.0, "\u00e9 <"]}}`,
			want: []string{"1: n=#12345678901234567890.10 s=a\né z=null b=?true o=json:" + `{"x":[1.0,"\u00e9 <"]}`},
		},
		{name: "own fields", content: "\ufeff{\"a\":1}\r\n\r\n{\"b\":2,\"a\":3}\n{}\n", want: []string{"1: a=#1", "3: a=#3 b=#2", "4:"}},
		{name: "bad lines", content: "{\"a\":\n[1]\n{\"a\":1,\"a\":2}\n{\"a\":1} x\n{\"a\":1}\n", want: []string{
			"1: rejected: not valid JSON: it ends too early", "2: rejected: the record is not a JSON object",
			`3: rejected: the object has "a" twice`, "4: rejected: not valid JSON: more follows the object on its line", "5: a=#1",
		}},
		{
			name: "paths", content: `{"a":{"b":[{"c":"x"}],"d.e":1},"f.g":2}` + "\n" + `{"a":7}`,
			reading: job.Reading{Paths: []string{"a.b.0.c", "$.A.b[0]", "a.d.e", "f.g", "a.none"}},
			want:    []string{`1: a=json:{"b":[{"c":"x"}],"d.e":1} f.g=#2 a.b.0.c=x $.A.b[0]=json:{"c":"x"} a.d.e=#1`, "2: a=#7"},
		},
		{name: "invalid text", content: "{}\n{\"a\":\"\xe4\"}\n", fails: []string{"a.jsonl:2: ", "--encoding"}},
		{name: "lone CR", content: "{\"a\":1}\r{\"a\":2}\r", want: []string{"1: a=#1", "2: a=#2"}},
		{name: "an array after all", content: "[\n{\"a\":1}]", want: []string{"2: a=#1"}},
	})
}

func TestJSONDocuments(t *testing.T) {
	two := []string{"1: a=#1", "2: a=#2"}
	check(t, "a.json", []example{
		{name: "empty file"},
		{name: "empty array", content: " [ ] "},
		{name: "minified", content: `[{"a":1},{"a":2}]`, want: two},
		{name: "indented", content: "[\n {\n  \"a\": \"]\\\"}\"\n },\n {\"a\": 2},\n]\n", want: []string{`2: a=]"}`, "5: a=#2"}},
		{name: "bad elements", content: `[7,{"a":2}]`, want: []string{"1: rejected: the record is not a JSON object", "2: a=#2"}},
		{name: "JSON Lines", content: "{\"a\":1}\n{\"a\":\n{\"a\":2}\n", want: []string{"1: a=#1", "2: rejected: not valid JSON: it ends too early", "3: a=#2"}},
		{name: "objects in a row", content: "{\"a\":1}{\n\"a\":2}", want: two},
		{name: "one object", content: `{"a":1,"b":[2]}`, want: []string{"1: a=#1 b=json:[2]"}},
		{name: "wrapped", content: `{"n":2,"errors":[],"data":{"items":[{"a":1},{"a":2}]},"next":null}`, want: two},
		{name: "wrapped and empty", content: `{"items":[]}`},
		{name: "two arrays", content: `{"x":[{}],"y":[{}]}`, fails: []string{"--record (x, y)"}},
		{name: "second array far down", content: `{"x":[{"a":"` + strings.Repeat("a", 3*sniffBytes) + `"}],"y":[{}]}`, fails: []string{"--record (x, y)"}},
		{name: "named array", content: `{"x":[{}],"in":{"y":[{"a":1}]}} {"y":[{"a":2}]}`, reading: job.Reading{Record: "y"}, want: two},
		{name: "whole object", content: `{"x":[{}]}`, reading: job.Reading{Record: "."}, want: []string{"1: x=json:[{}]"}},
		{name: "missing array", content: `{"x":[{}]}`, reading: job.Reading{Record: "y"}, fails: []string{`no "y"`, "arrays: x"}},
		{name: "cut in a record", content: "[{\"a\":1},\n{\"a\":", fails: []string{"a.json:2: ", "cut short"}},
		{name: "cut after a record", content: `{"x":[{"a":1}]`, fails: []string{"cut short"}},
		{name: "missing comma", content: "[{}\n{}]", fails: []string{"a.json:2: ", "a comma"}},
		{name: "string never closed", content: "[{},\n{\"a\":\"x},\n{}]", fails: []string{"a.json:2: ", "not closed"}},
		{name: "not JSON", content: "<html>", fails: []string{"a.json:1: ", "not JSON"}},
		{name: "invalid text", content: "[{\n\"a\":\"\xe4\"}]", fails: []string{"a.json:2: ", "--encoding"}},
	})
}

func TestJSONLimitsCostOnlyTheRecord(t *testing.T) {
	var wide strings.Builder
	for i := range MaxFields + 1 {
		fmt.Fprintf(&wide, `"f%d":0,`, i)
	}
	deep := strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6)
	got := load(t, "a.json", `[{`+wide.String()+`"a":0},{"a":`+deep+`},{"a":1}]`, job.Reading{})
	must(t, got.err)
	if !strings.Contains(got.records[0], "limit of 4096 fields") || !strings.Contains(got.records[1], "depth") || got.records[2] != "3: a=#1" {
		t.Fatalf("got %.100q", got.records)
	}
}

func TestRecordsStaySmallWhenNamesAreData(t *testing.T) {
	var data []byte
	for i := range 5000 {
		data = fmt.Appendf(data, "{\"user%d\":1}\n", i)
	}
	parser, err := NewParser(load(t, "a.jsonl", string(data), job.Reading{}).layout)
	must(t, err)
	records, err := parser.Parse(data, 1)
	must(t, err)
	values := 0
	for i := range records {
		wantLines(t, []string{show(&records[i])}, fmt.Sprintf("%d: user%d=#1", i+1, i))
		values += len(records[i].Values)
	}
	if values > 2*maxValues {
		t.Fatalf("%d records of one field take %d values", len(records), values)
	}
}

func TestNamesInAnyCase(t *testing.T) {
	filler := strings.Repeat(`{"qty":0}`+"\n", sampleLimit.Records)
	got := load(t, "a.jsonl", filler+`{"Qty":1}
{"Qty":2,"qty":3}
{"qty":4,"Qty":5}
{"Qty":6}
{"Qty":7,"Qty":8}`, job.Reading{})
	wantLines(t, got.records[sampleLimit.Records:], "1001: qty=#1", "1002: qty=#3 Qty=#2", "1003: qty=#4 Qty=#5", "1004: qty=#6",
		`1005: rejected: the object has "Qty" twice`)
	check(t, "a.jsonl", []example{
		{name: "both in a first record", content: `{"t":1,"T":2}` + "\n" + `{"T":3}`, want: []string{"1: t=#1 T=#2", "2: T=#3"}},
		{name: "both mapped", content: `{"t":1}` + "\n" + `{"T":3}`, reading: job.Reading{Paths: []string{"t", "T"}}, want: []string{"1: t=#1", "2: T=#3"}},
		{name: "XML", file: "a.xml", content: "<l><i><qty>1</qty></i>\n<i><Qty>2</Qty></i></l>", want: []string{"1: qty=1", "2: qty=2"}},
	})
}
