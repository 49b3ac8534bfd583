package xml_test

import (
	"encoding/xml"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func FuzzXML(f *testing.F) {
	f.Add(`<i a="&lt;>"><b>x&#228;<![CDATA[</i>]]><!-- c --></b></i><g><i/><i><i>1</i><b/></i></g>`)
	f.Fuzz(func(t *testing.T, inner string) {
		content := "<r>" + inner + "</r>"
		got, err := FieldsOf(t, "a.xml", content, job.Reading{Record: "r/i", Paths: []string{"b.0.c"}})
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
			!utf8.ValidString(inner) || strings.ContainsAny(inner, "rRI:?") || strings.Count(inner, "<") > 100 ||
			strings.Count(inner, "<![CDATA[") > 1 || strings.Count(inner, "<!--") > 1 ||
			strings.Count(inner, "<!") != strings.Count(inner, "<!--")+strings.Count(inner, "<![CDATA[") {
			return
		}
		if err != nil || len(got) != len(want.Records) {
			t.Fatalf("got %d of %d records: %v", len(got), len(want.Records), err)
		}
		for i, theirs := range want.Records {
			if b, ok := got[i]["b"]; ok && b.Kind == record.Text && len(theirs.B) == 1 && len(theirs.B[0].Inner) == 0 {
				WantLines(t, []string{strings.TrimSpace(string(b.Data))}, strings.TrimSpace(theirs.B[0].Text))
			}
		}
	})
}
