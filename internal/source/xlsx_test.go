package source

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
)

// excelized has another library write a workbook.
func excelized(t testing.TB, fill func(book *excelize.File)) string {
	t.Helper()
	book := excelize.NewFile()
	fill(book)
	saved, err := book.WriteToBuffer()
	must(t, err)
	must(t, book.Close())
	return saved.String()
}

func setRows(t testing.TB, book *excelize.File, sheet string, rows ...[]any) {
	t.Helper()
	_, err := book.NewSheet(sheet)
	must(t, err)
	for i := range rows {
		must(t, book.SetSheetRow(sheet, fmt.Sprintf("A%d", i+1), &rows[i]))
	}
}

// handmade returns a workbook with a header "a" and one cell below it. Its styles are, from 0,
// general, a date, a time of day, elapsed hours, and money.
func handmade(t testing.TB, properties, cell string) string {
	t.Helper()
	return zipped(t,
		"xl/workbook.xml", `<workbook><workbookPr `+properties+`/><sheets><sheet name="S" r:id="1"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels", `<Relationships><Relationship Id="1" Type="x/worksheet" Target="/xl/s.xml"/>`+
			`<Relationship Id="2" Type="x/styles" Target="styles.xml"/><Relationship Id="3" Type="x/sharedStrings" Target="t.xml"/></Relationships>`,
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-407]dd\.mm\.yyyy"/>`+
			`<numFmt numFmtId="165" formatCode="[Red]#,##0.00 &quot;days&quot;"/></numFmts><cellXfs><xf numFmtId="0"/>`+
			`<xf numFmtId="164"/><xf numFmtId="21"/><xf numFmtId="46"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"xl/t.xml", `<sst><si><t>a</t></si><si/><si><r><t>x &amp;</t></r><r><t> y_x000D_</t></r><rPh><t>guide</t></rPh></si></sst>`,
		"xl/s.xml", `<x:worksheet><x:sheetData><x:row><x:c t="s"><x:v>0</x:v></x:c></x:row><row>`+cell+`</row></x:sheetData></x:worksheet>`)
}

func TestCellValues(t *testing.T) {
	for cell, want := range map[string]string{
		`<c><v>1.234567890123E+12</v></c>`:                  "a=#1234567890123",
		`<c><v>12345678901234567890</v></c>`:                "a=#12345678901234567890",
		`<c><v>31001.0</v></c>`:                             "a=#31001",
		`<c s="4"><v>14.949999999999999</v></c>`:            "a=#14.95",
		`<c s="1"><v>46022</v></c>`:                         "a=@2025-12-31",
		`<c s="1"><v>46022.999988425923</v></c>`:            "a=@2025-12-31 23:59:59",
		`<c s="1"><v>59</v></c>`:                            "a=@1900-02-28",
		`<c s="1"><v>2958465</v></c>`:                       "a=@9999-12-31",
		`<c s="1"><v>20251231</v></c>`:                      "a=#20251231",
		`<c s="2"><v>0.5</v></c>`:                           "a=@12:00:00",
		`<c s="3"><v>1.25</v></c>`:                          "a=@30:00:00",
		`<c t="b"><v>1</v></c>`:                             "a=?true",
		`<c t="e"><v>#N/A</v></c>`:                          "a=#N/A",
		`<c t="s"><v>2</v></c>`:                             "a=x & y\r",
		`<c t="inlineStr"><is><t>007</t></is></c>`:          "a=007",
		`<c t="str"><f>A1</f><v><![CDATA[<x>]]></v></c>`:    "a=<x>",
		`<c><f>1+1</f><v>2</v></c>`:                         "a=#2",
		`<c><f>1+1</f><v/></c>`:                             "rejected: the formula in column 1 has no saved result; open the workbook and save it again",
		`<c t="d"><v>2025-12-31T00:00:00</v></c><c s="1"/>`: "a=2025-12-31",
	} {
		got := load(t, "a.xlsx", handmade(t, "", cell), job.Reading{})
		must(t, got.err)
		wantLines(t, got.records, "2: "+want)
	}
	got := load(t, "a.xlsx", handmade(t, `date1904="1"`, `<c s="1"><v>1</v></c>`), job.Reading{})
	wantLines(t, got.records, "2: a=@1904-01-02")
}

func TestWorkbooks(t *testing.T) {
	book := excelized(t, func(book *excelize.File) {
		setRows(t, book, "Sheet1", []any{"Read me"}, []any{"Prices are net"})
		setRows(t, book, "Prices", []any{"Price list"}, nil, []any{"sku", "name", "day"},
			[]any{1200000000000, nil, time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)}, []any{" "}, []any{7, "Tea"})
		setRows(t, book, "Bare", []any{1, "x"})
	})
	prices := []string{"4: sku=#1200000000000 name= day=@2026-12-31", "6: sku=#7 name=Tea day="}
	check(t, "a.xlsx", []example{
		{name: "first table", content: book, want: prices},
		{name: "compressed", file: "a.xlsx.gz", content: gzipped(t, book), want: prices},
		{name: "in an archive", file: "a.zip", content: zipped(t, "a.xlsx", book), want: prices},
		{name: "named sheet", content: book, reading: job.Reading{Sheets: []string{"sheet1"}}, want: []string{"2: Read me=Prices are net"}},
		{name: "missing sheet", content: book, reading: job.Reading{Sheets: []string{"x"}}, fails: []string{`"Sheet1", "Prices", "Bare"`}},
		{name: "no header", content: book, reading: job.Reading{Sheets: []string{"Bare"}}, fails: []string{"a.xlsx:1: ", "--columns"}},
		{name: "columns", content: book, reading: job.Reading{Sheets: []string{"Bare"}, Columns: "b=2"}, want: []string{"1: b=x"}},
		{name: "empty", content: excelized(t, func(*excelize.File) {})},
		{name: "cut short", content: book[:len(book)/2], fails: []string{"not a whole"}},
		{name: "damaged sheet", content: handmade(t, "", `<c t="s"><v>9</v></c>`), fails: []string{"row 2", "does not have"}},
		{name: "old format", content: oleMagic + "....", fails: []string{"save it as .xlsx"}},
		{name: "as csv", content: book, reading: job.Reading{Format: "csv"}, fails: []string{"--format xlsx"}},
	})
}

func TestTextsBeyondMemory(t *testing.T) {
	const rows = 600
	text := func(i int) string { return fmt.Sprint(i%500, strings.Repeat("x", 10_000)) }
	got := read(t, sourceOf(t, "a.xlsx", excelized(t, func(book *excelize.File) {
		must(t, book.SetCellStr("Sheet1", "A1", "a"))
		for i := range rows {
			must(t, book.SetCellStr("Sheet1", fmt.Sprintf("A%d", i+2), text(i)))
		}
	}), job.Reading{}), job.Watermark{}, wholeCuts)
	must(t, got.err)
	var want []string
	for i := range rows {
		want = append(want, fmt.Sprintf("%d: a=%s", i+2, text(i)))
	}
	wantLines(t, got.records, want...)
}

func TestTableAwayFromTheCornerWithATotal(t *testing.T) {
	got := load(t, "a.xlsx", excelized(t, func(book *excelize.File) {
		setRows(t, book, "Sheet1", nil, []any{nil, "a", "b"}, []any{nil, "x", 1}, []any{nil, "Total", 1})
	}), job.Reading{})
	wantLines(t, got.records, "3: a=x b=#1", "4: a=Total b=#1")
	if len(got.notes) != 1 {
		t.Errorf("got the notes %q", got.notes)
	}
}

func TestHiddenSheetIsReadOnlyByName(t *testing.T) {
	book := excelized(t, func(book *excelize.File) {
		setRows(t, book, "Sheet1", []any{"a", "b"}, []any{"x", 1})
		setRows(t, book, "Empty")
		book.SetActiveSheet(1)
		must(t, book.SetSheetVisible("Sheet1", false))
	})
	got := load(t, "a.xlsx", book, job.Reading{})
	wantLines(t, got.records)
	wantLines(t, got.layout.Hints, `no visible sheet holds anything; --sheet takes one of "Sheet1", "Empty"`)
	wantLines(t, load(t, "a.xlsx", book, job.Reading{Sheets: []string{"Sheet1"}}).records, "2: a=x b=#1")
}
