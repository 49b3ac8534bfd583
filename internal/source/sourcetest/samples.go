package sourcetest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/files"
	"github.com/towline/towline/internal/source/formats"
)

func UTF16LE(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

// Zipped returns an archive of members, given as name and content.
func Zipped(t testing.TB, members ...string) string {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for i := 0; i < len(members); i += 2 {
		member, err := w.Create(members[i])
		Must(t, err)
		_, err = member.Write([]byte(members[i+1]))
		Must(t, err)
	}
	Must(t, w.Close())
	return archive.String()
}

func NamesOf(sources []source.Source) []string {
	var names []string
	for _, src := range sources {
		names = append(names, src.ID().Name+" "+src.Traits().Name)
	}
	return names
}

func ReadStream(t *testing.T, name, content string, reading job.Reading) Result {
	t.Helper()
	return Read(t, StreamOf(t, name, strings.NewReader(content), reading), job.Watermark{}, WholeCuts)
}

// SplitAll cuts data as it would come in pieces of a size, and returns what parser makes of it.
func SplitAll(
	t *testing.T, split cutter.Splitter, parser source.Parser, data []byte, piece int,
) ([]record.Record, error) {
	t.Helper()
	var s cutter.Span
	for have := 0; ; have = min(have+piece, len(data)) {
		if err := split.Extend(&s, data[:have], 1, have == len(data), WholeCuts); err != nil {
			return nil, err
		}
		if have == len(data) {
			break
		}
	}
	records, err := parser.Parse(data, 1)
	Must(t, err)
	if s.Size != len(data) || s.Records != len(records) {
		t.Fatalf("cut %d records from %d of %d bytes, and parsed %d", s.Records, s.Size, len(data), len(records))
	}
	return records, nil
}

// FieldsOf reads a stream that comes in small pieces, and returns each record's fields, or nil for
// a rejected one.
func FieldsOf(t *testing.T, name, content string, reading job.Reading) ([]map[string]record.Value, error) {
	t.Helper()
	stream := StreamOf(t, name, iotest.HalfReader(strings.NewReader(content)), reading)
	r, err := stream.Open(t.Context(), job.Watermark{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var all []map[string]record.Value
	for cut := (source.Cut{}); !cut.Watermark.Done; {
		if cut, err = r.Cut(t.Context(), WholeCuts); err != nil {
			return nil, err
		}
		parser, err := formats.NewParser(r.Layout())
		Must(t, err)
		records, err := parser.Parse(cut.Data, cut.Line)
		Must(t, err)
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

// SheetOf returns the rows of a CSV file that has commas and no quotes as a workbook of texts.
func SheetOf(t *testing.T, content string) string {
	return Excelized(t, func(book *excelize.File) { FillSheet(t, book, "Sheet1", content) })
}

func FillSheet(t *testing.T, book *excelize.File, sheet, content string) {
	var rows [][]any
	for line := range strings.Lines(content) {
		var row []any
		for cell := range strings.SplitSeq(strings.TrimSpace(line), ",") {
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	SetRows(t, book, sheet, rows...)
}

// StreamOf returns a source that can be read once, as standard input can.
func StreamOf(t testing.TB, name string, stream io.Reader, reading job.Reading) source.Source {
	t.Helper()
	src, err := files.FromStream(t.Context(), name, stream, reading)
	Must(t, err)
	t.Cleanup(func() { Must(t, src.Close()) })
	return src
}

var ThreeRecords = map[string]string{
	"a.txt":   "a\r\n\nc",
	"a.csv":   "Title\n\na,b\r\n\"x\ny\",1\r\n\r\n\"z\"\"\",2\r\nw,3\r\n,\r\n",
	"a.jsonl": "{\"a\":1}\n\n{\"a\":2}\n{\"b\":3}\n\n",
	"a.json":  `{"n":123,"in":[{"a":"\\"},{"a":[2]},{"b":3}],"z":true}`,
	"a.xml":   `<?xml version="1.0"?><r><!-- c --><i a="1"/><i><b><![CDATA[</i>]]></b></i><i a="3"></i></r>`,
}

// Excelized has another library write a workbook.
func Excelized(t testing.TB, fill func(book *excelize.File)) string {
	t.Helper()
	book := excelize.NewFile()
	fill(book)
	saved, err := book.WriteToBuffer()
	Must(t, err)
	Must(t, book.Close())
	return saved.String()
}

func SetRows(t testing.TB, book *excelize.File, sheet string, rows ...[]any) {
	t.Helper()
	_, err := book.NewSheet(sheet)
	Must(t, err)
	for i := range rows {
		Must(t, book.SetSheetRow(sheet, fmt.Sprintf("A%d", i+1), &rows[i]))
	}
}

// Handmade returns a workbook with a header "a" and one cell below it. Its styles are, from 0,
// general, a date, a time of day, elapsed hours, and money.
func Handmade(t testing.TB, properties, cell string) string {
	t.Helper()
	return Zipped(t,
		"xl/workbook.xml", `<workbook><workbookPr `+properties+
			`/><sheets><sheet name="S" r:id="1"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels", `<Relationships><Relationship Id="1" Type="x/worksheet" Target="/xl/s.xml"/>`+
			`<Relationship Id="2" Type="x/styles" Target="styles.xml"/><Relationship Id="3" `+
			`Type="x/sharedStrings" Target="t.xml"/></Relationships>`,
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-407]dd\.mm\.yyyy"/>`+
			`<numFmt numFmtId="165" formatCode="[Red]#,##0.00 &quot;days&quot;"/></numFmts><cellXfs><xf numFmtId="0"/>`+
			`<xf numFmtId="164"/><xf numFmtId="21"/><xf numFmtId="46"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"xl/t.xml", `<sst><si><t>a</t></si><si/><si><r><t>x &amp;</t></r><r><t> `+
			`y_x000D_</t></r><rPh><t>guide</t></rPh></si></sst>`,
		"xl/s.xml", `<x:worksheet><x:sheetData><x:row><x:c t="s"><x:v>0</x:v></x:c></x:row><row>`+cell+
			`</row></x:sheetData></x:worksheet>`)
}
