package formats_test

import (
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// texts returns each record's text and its fields.
func texts(t *testing.T, name, content string, flags job.Reading) (export source.Export, raw, fields []string) {
	t.Helper()
	r, err := SourceOf(t, name, content, flags).Open(t.Context(), job.Watermark{})
	Must(t, err)
	defer r.Close()
	cut, err := r.Cut(t.Context(), WholeCuts)
	Must(t, err)
	parser, err := formats.NewParser(r.Layout())
	Must(t, err)
	records, err := parser.Parse(cut.Data, cut.Line)
	Must(t, err)
	for _, each := range records {
		each.Line = 0
		raw, fields = append(raw, string(each.Raw)), append(fields, Show(&each))
	}
	return r.Layout().Export, raw, fields
}

func TestExportedRecordsAreReadAsBefore(t *testing.T) {
	for name, e := range map[string]struct {
		content string
		flags   job.Reading
	}{
		"lines.log":    {content: "a\n\nb\n"},
		"titled.csv":   {content: "Prices\n\n;sku;\"net; EUR\";\n;A1;1,5;\n;\"B\n2\";2;\n"},
		"padded.csv":   {content: "sku, name, qty\rA1, nut, 1\rB2, bolt, 2\r"},
		"picked.csv":   {"A1|x|1\nB2|y|2\n", job.Reading{Columns: "sku=1,qty=3"}},
		"latin.csv":    {"name,qty\nM\xfcller,1\nB\xe4r,2\n", job.Reading{Encoding: "windows-1252"}},
		"lines.jsonl":  {content: "{\"a\":1}\n{\"b\":2}\n"},
		"array.json":   {content: "[{\"a\":\n1},{\"b\":2}]"},
		"wrapped.json": {`{"data":{"items":[{"a":1},{"a":2}]}}`, job.Reading{Record: "$.data.items"}},
		"nested.xml":   {content: `<c><list><p id="1"><n>x</n></p><p id="2"><n>y</n></p></list></c>`},
		"named.xml":    {`<c><p id="1"/><p id="2"/></c>`, job.Reading{Record: "p"}},
		"feed.xml":     {content: `<rss><channel><item><t>x</t></item><item><t>y</t></item></channel></rss>`},
		"sheet.xlsx":   {content: SheetOf(t, "sku,name\nA1,nut\nB2,bolt\n")},
	} {
		t.Run(name, func(t *testing.T) {
			export, raw, want := texts(t, name, e.content, e.flags)
			for _, count := range []int{1, 2} {
				file := ""
				for i, text := range raw[:count] {
					file += export.Before(i) + text
				}
				_, _, got := texts(t, "rejects"+export.Extension, file+export.End(), e.flags)
				WantLines(t, got, want[:count]...)
			}
		})
	}
}
