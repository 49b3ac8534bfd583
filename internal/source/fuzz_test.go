package source

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// splitAll cuts data as it would come in pieces of a size, and returns what parser makes of it.
func splitAll(t *testing.T, split splitter, parser Parser, data []byte, piece int) ([]record.Record, error) {
	t.Helper()
	var s span
	for have := 0; ; have = min(have+piece, len(data)) {
		if err := split.extend(&s, data[:have], 1, have == len(data), wholeCuts); err != nil {
			return nil, err
		}
		if have == len(data) {
			break
		}
	}
	records, err := parser.Parse(data, 1)
	must(t, err)
	if s.size != len(data) || s.records != len(records) {
		t.Fatalf("cut %d records from %d of %d bytes, and parsed %d", s.records, s.size, len(data), len(records))
	}
	return records, nil
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("a\r\n\n\r\r\nb"), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		records, err := splitAll(t, lineSplitter{}, &lineParser{}, data, int(piece)+1)
		must(t, err)
		var got, want []string
		for _, r := range records {
			got = append(got, string(r.Raw))
		}
		for lines := bufio.NewScanner(bytes.NewReader(data)); lines.Scan(); {
			want = append(want, lines.Text())
		}
		if bytes.HasSuffix(data, []byte{'\r'}) {
			want[len(want)-1] += "\r" // the library drops it, though no \n follows
		}
		wantLines(t, got, want...)
	})
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("a,\"b\n\"\"\"\r\n\n,\n\"\",c"), uint8(0))
	f.Add([]byte("\"a\"b,5\" c\n \"x\" ,\"\n"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		layout := Layout{Fields: []string{"a", "b"}, Delimiter: ",", Width: 2}
		parser := newCSVParser(layout)
		records, err := splitAll(t, &csvSplitter{dialect: parser.dialect, header: parser.known}, parser, data, int(piece)+1)

		library := csv.NewReader(bytes.NewReader(data))
		library.FieldsPerRecord = -1
		var want []string
		for {
			fields, theirs := library.Read()
			if errors.Is(theirs, io.EOF) {
				break
			}
			// Towline reads more files than the library, drops every \r before a line end, and
			// takes ="007" for its digits.
			if theirs != nil || bytes.Contains(data, []byte("\r\r")) || bytes.Contains(data, []byte(`="`)) {
				return
			}
			line, _ := library.FieldPos(0)
			switch {
			case strings.Trim(strings.Join(fields, ""), " \t\x1a\u00a0,") == "" && strings.Join(fields, "") != "":
				return // quoted white space is a value here, and other white space is not
			case strings.Join(fields, "") == "":
			case len(fields) == 2:
				want = append(want, fmt.Sprintf("%d: a=%s b=%s", line, fields[0], fields[1]))
			default:
				want = append(want, fmt.Sprintf("%d: rejected", line))
			}
		}
		must(t, err)
		var got []string
		for i := range records {
			shown := strings.ReplaceAll(show(&records[i]), "\r\n", "\n") // as the library does
			if records[i].Reject != "" {
				shown = fmt.Sprintf("%d: rejected", records[i].Line)
			}
			got = append(got, shown)
		}
		wantLines(t, got, want...)
	})
}

// fieldsOf reads a stream that comes in small pieces, and returns each record's fields, or nil for
// a rejected one.
func fieldsOf(t *testing.T, name, content string, reading job.Reading) ([]map[string]record.Value, error) {
	t.Helper()
	r, err := streamOf(t, name, iotest.HalfReader(strings.NewReader(content)), reading).Open(t.Context(), job.Watermark{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var all []map[string]record.Value
	for cut := (Cut{}); !cut.Watermark.Done; {
		if cut, err = r.Cut(t.Context(), wholeCuts); err != nil {
			return nil, err
		}
		parser, err := NewParser(r.Layout())
		must(t, err)
		records, err := parser.Parse(cut.Data, cut.Line)
		must(t, err)
		for _, r := range records {
			var fields map[string]record.Value
			if r.Reject == "" {
				fields = map[string]record.Value{}
			}
			for i, v := range r.Values {
				if v.Kind != record.Absent {
					fields[r.Header.Fields[i].Name] = v
				}
			}
			all = append(all, fields)
		}
	}
	return all, nil
}

func FuzzJSON(f *testing.F) {
	f.Add(`[{"a":"\"\\]\u00e9","b":[1, {"c":null}]},7,{"":-1.0e5,"d":true}]`)
	f.Add(`[{"a":1},{"A":2},{"Ab":3,"aB":4}]`)
	f.Fuzz(func(t *testing.T, content string) {
		got, err := fieldsOf(t, "a.json", content, job.Reading{})
		var elements []json.RawMessage
		if json.Unmarshal([]byte(content), &elements) != nil || elements == nil || !utf8.ValidString(content) {
			return
		}
		if err != nil || len(got) != len(elements) {
			t.Fatalf("got %d of %d records: %v", len(got), len(elements), err)
		}
		for i, element := range elements {
			var want map[string]json.RawMessage
			_ = json.Unmarshal(element, &want) // leaves it nil if this is not an object
			// The library forgives a repeated name and half a surrogate pair.
			strict := len(want) == bytes.Count(element, []byte{':'}) && !bytes.Contains(bytes.ToLower(element), []byte(`\ud`))
			if got[i] == nil && (want == nil || !strict) {
				continue
			}
			if got[i] == nil || want == nil || len(got[i]) != len(want) {
				t.Fatalf("%s gave %q", element, got[i])
			}
			for name, raw := range want {
				var compact bytes.Buffer
				must(t, json.Compact(&compact, raw))
				text := compact.String()
				if raw[0] == '"' {
					must(t, json.Unmarshal(raw, &text))
				} else if text == "null" {
					text = ""
				}
				value, exact := got[i][name]
				for other, v := range got[i] { // an earlier record may have spelled the name
					if _, own := want[other]; !exact && !own && strings.ToLower(other) == strings.ToLower(name) { //nolint:staticcheck // as the builder compares
						value = v
					}
				}
				wantLines(t, []string{string(value.Data)}, text)
			}
		}
	})
}

func FuzzXML(f *testing.F) {
	f.Add(`<i a="&lt;>"><b>x&#228;<![CDATA[</i>]]><!-- c --></b></i><g><i/><i><i>1</i><b/></i></g>`)
	f.Fuzz(func(t *testing.T, inner string) {
		content := "<r>" + inner + "</r>"
		got, err := fieldsOf(t, "a.xml", content, job.Reading{Record: "r/i", Paths: []string{"b.0.c"}})
		var want struct {
			Records []struct {
				B []struct {
					Text  string     `xml:",chardata"`
					Attrs []xml.Attr `xml:",any,attr"`
					Inner []struct{} `xml:",any"`
				} `xml:"b"`
			} `xml:"i"`
		}
		decoder := xml.NewDecoder(strings.NewReader(content))
		// Left out: what --record matches and the library does not, declarations, and what seems to run on.
		if decoder.Decode(&want) != nil || decoder.InputOffset() != int64(len(content)) || len(want.Records) == 0 ||
			!utf8.ValidString(inner) || strings.ContainsAny(inner, "rRI:?") || strings.Count(inner, "<") > maxXMLDepth ||
			strings.Count(inner, "<![CDATA[") > 1 || strings.Count(inner, "<!--") > 1 ||
			strings.Count(inner, "<!") != strings.Count(inner, "<!--")+strings.Count(inner, "<![CDATA[") {
			return
		}
		if err != nil || len(got) != len(want.Records) {
			t.Fatalf("got %d of %d records: %v", len(got), len(want.Records), err)
		}
		for i, theirs := range want.Records {
			if b, ok := got[i]["b"]; ok && b.Kind == record.Text && len(theirs.B) == 1 && len(theirs.B[0].Inner) == 0 {
				wantLines(t, []string{strings.TrimSpace(string(b.Data))}, strings.TrimSpace(theirs.B[0].Text))
			}
		}
	})
}

// FuzzAnyFile checks that nothing panics or hangs, and that cuts hold the records they count.
func FuzzAnyFile(f *testing.F) {
	names := []string{"a.txt", "a.csv", "a.jsonl", "a.json", "a.xml"}
	for i, name := range names {
		f.Add(uint8(i), threeRecords[name])
	}
	f.Add(uint8(25), "a,b,c\nx\\,,\"y\\\"\",1\nz,\\\n,2\nA,B,C\nSUM,,3\nv,w,4\nTotal,,9\nno tax\n")
	f.Add(uint8(len(names)), `<c r="B2" s="1"><v>1.5</v></c><c t="s"><v>2</v></c><c t="inlineStr"><is><t>_x0041_</t></is></c>`)
	readings := []job.Reading{
		{}, {Columns: "a,b"}, {Columns: "a=2", Delimiter: "||"}, {Paths: []string{"a.0", "b"}},
		{Escape: "backslash"}, {Quote: quoteNone, HeaderLine: 2}, {Escape: "backslash", Delimiter: "||"},
	}
	f.Fuzz(func(t *testing.T, choice uint8, content string) {
		formats := append(slices.Clip(names), "a.xlsx")
		name, reading := formats[int(choice)%len(formats)], readings[int(choice)/len(formats)%len(readings)]
		if name == "a.xlsx" {
			content = handmade(t, "", content)
		}
		whole := read(t, streamOf(t, name, strings.NewReader(content), reading), job.Watermark{}, wholeCuts)
		single := read(t, streamOf(t, name, strings.NewReader(content), reading), job.Watermark{}, Limit{Records: 1})
		if whole.err == nil {
			must(t, single.err)
			wantLines(t, single.records, whole.records...)
		}
	})
}
