package source

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

func readStream(t *testing.T, name, content string, reading job.Reading) result {
	t.Helper()
	return read(t, streamOf(t, name, strings.NewReader(content), reading), job.Watermark{}, wholeCuts)
}

// FuzzHeader checks that no text in a table's cells hides its header or its separator, and that no
// record is lost, with a header or with --columns.
func FuzzHeader(f *testing.F) {
	f.Add("Tea, green", "a;b|c", uint8(0))
	f.Add("n/a", "1,5", uint8(5))
	f.Add("call", "\"x\"\ty", uint8(14))
	f.Fuzz(func(t *testing.T, first, second string, choice uint8) {
		if text := first + second; !utf8.ValidString(first) || !utf8.ValidString(second) || strings.ContainsAny(text, "\r\x00") || strings.Contains(text, `="`) {
			return
		}
		rows := [][]string{{"Ax", second, first}, {"By", first, "2"}, {"Cz", second, "3"}}
		var content strings.Builder
		reading := job.Reading{Columns: "sku,name,qty"}
		if choice&4 == 0 {
			content.WriteString([]string{"", "Stock list\n\n"}[choice>>3&1])
			rows[0][2] = "1"
			rows, reading = append([][]string{{"sku", "name", "qty"}}, rows...), job.Reading{}
		}
		w := csv.NewWriter(&content)
		w.Comma = rune(separators[choice&3][0])
		must(t, w.WriteAll(rows))
		if reading.Columns != "" { // three rows of any text may well make a table with another separator
			reading.Delimiter = string(w.Comma)
		}
		got := readStream(t, "a.csv", content.String(), reading)
		if got.err != nil && strings.Contains(got.err.Error(), "--columns") || reading.Columns != "" && (columns{
			names: []string{"sku", "name", "qty"}, picks: []int{0, 1, 2},
		}).heads(headRow{cells: rows[0]}) {
			return
		}
		must(t, got.err)
		var want []string
		for i, row := range rows[len(rows)-3:] {
			want = append(want, fmt.Sprintf("sku=%s name=%s qty=%s", row[0], row[1], row[2]))
			if i < len(got.records) {
				_, got.records[i], _ = strings.Cut(got.records[i], " ")
			}
		}
		wantLines(t, got.records, want...)
	})
}

// FuzzSheet checks that cells read the same as Excel writes them and token by token, which a
// namespace prefix on every tag brings about.
func FuzzSheet(f *testing.F) {
	f.Add(`<c r="A2" s="1"><v>46022.5</v></c>`)
	f.Add(`<c r="A2" t="s"><v>2</v></c><c r="B2" t="b"><f>x</f><v>1</v></c><c s="4"/>`)
	f.Add(`<c t="inlineStr"><is><t>a_x0041_ &amp; b</t></is></c><c t="inlineStr"><is><t>plain</t></is></c>`)
	f.Fuzz(func(t *testing.T, cells string) {
		if strings.ContainsAny(cells, ":!") {
			return
		}
		prefixed := strings.NewReplacer("<c ", "<x:c ", "<v>", "<x:v>", "<is>", "<x:is>").Replace(cells)
		reading := job.Reading{Columns: "a=1,b=2"}
		usual, other := readStream(t, "a.xlsx", handmade(t, "", cells), reading), readStream(t, "a.xlsx", handmade(t, "", prefixed), reading)
		if other.err == nil {
			must(t, usual.err)
			wantLines(t, usual.records, other.records...)
		}
	})
}

// FuzzPath checks that a path finds its value in JSON and XML, however it is written, and that any
// other path is harmless.
func FuzzPath(f *testing.F) {
	f.Add("offers", "price", uint8(1), "$.offers[9]/..0")
	f.Fuzz(func(t *testing.T, outer, inner string, choice uint8, other string) {
		if outer == "" || inner == "" || strings.ContainsFunc(outer+inner, func(r rune) bool { return !unicode.IsLetter(r) }) ||
			strings.EqualFold(outer, "record") {
			return
		}
		at := int(choice & 1)
		path := fmt.Sprintf([]string{"%s.%d.%s", "%s[%d].%s", "%s/%d/%s", "$.%s[%d].%s"}[choice>>1&3], outer, at, inner)
		object, err := json.Marshal(map[string][]map[string]string{outer: {{inner: "0"}, {inner: "1"}}})
		must(t, err)
		element := fmt.Sprintf("<record><%[1]s><%[2]s>0</%[2]s></%[1]s><%[1]s><%[2]s>1</%[2]s></%[1]s></record>", outer, inner)
		if xml.Unmarshal([]byte(element), new(struct{})) != nil {
			return
		}
		for name, content := range map[string]string{"a.jsonl": string(object), "a.xml": element} {
			reading := job.Reading{Paths: []string{other, path}}
			if name == "a.xml" {
				reading.Record = "record"
			}
			got, err := fieldsOf(t, name, content, reading)
			must(t, err)
			var value record.Value
			for field, v := range got[0] {
				if strings.EqualFold(field, path) {
					value = v
				}
			}
			wantLines(t, []string{string(value.Data)}, strconv.Itoa(at))
		}
	})
}
