package xlsx_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestCellValues(t *testing.T) {
	for cell, want := range map[string]string{
		`<c><v>1.234567890123E+12</v></c>`:               "a=#1234567890123",
		`<c><v>12345678901234567890</v></c>`:             "a=#12345678901234567890",
		`<c><v>31001.0</v></c>`:                          "a=#31001",
		`<c s="4"><v>14.949999999999999</v></c>`:         "a=#14.95",
		`<c s="1"><v>46022</v></c>`:                      "a=@2025-12-31",
		`<c s="1"><v>46022.999988425923</v></c>`:         "a=@2025-12-31 23:59:59",
		`<c s="1"><v>59</v></c>`:                         "a=@1900-02-28",
		`<c s="1"><v>2958465</v></c>`:                    "a=@9999-12-31",
		`<c s="1"><v>20251231</v></c>`:                   "a=#20251231",
		`<c s="2"><v>0.5</v></c>`:                        "a=@12:00:00",
		`<c s="3"><v>1.25</v></c>`:                       "a=@30:00:00",
		`<c t="b"><v>1</v></c>`:                          "a=?true",
		`<c t="e"><v>#N/A</v></c>`:                       "a=#N/A",
		`<c t="s"><v>2</v></c>`:                          "a=x & y\r",
		`<c t="inlineStr"><is><t>007</t></is></c>`:       "a=007",
		`<c t="str"><f>A1</f><v><![CDATA[<x>]]></v></c>`: "a=<x>",
		`<c><f>1+1</f><v>2</v></c>`:                      "a=#2",
		`<c><f>1+1</f><v/></c>`: "rejected: the formula in column 1 has no saved " +
			"result; open the workbook and save it again",
		`<c t="d"><v>2025-12-31T00:00:00</v></c><c s="1"/>`: "a=2025-12-31",
	} {
		got := Load(t, "a.xlsx", Handmade(t, "", cell), job.Reading{})
		Must(t, got.Err)
		WantLines(t, got.Records, "2: "+want)
	}
	got := Load(t, "a.xlsx", Handmade(t, `date1904="1"`, `<c s="1"><v>1</v></c>`), job.Reading{})
	WantLines(t, got.Records, "2: a=@1904-01-02")
}

func TestWorkbooks(t *testing.T) {
	book := Excelized(t, func(book *excelize.File) {
		SetRows(t, book, "Sheet1", []any{"Read me"}, []any{"Prices are net"})
		SetRows(t, book, "Prices", []any{"Price list"}, nil, []any{"sku", "name", "day"},
			[]any{1200000000000, nil, time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)}, []any{" "}, []any{7, "Tea"})
		SetRows(t, book, "Bare", []any{1, "x"})
	})
	prices := []string{"4: sku=#1200000000000 name= day=@2026-12-31", "6: sku=#7 name=Tea day="}
	Check(t, "a.xlsx", []Example{
		{Name: "first table", Content: book, Want: prices},
		{Name: "compressed", File: "a.xlsx.gz", Content: Gzipped(t, book), Want: prices},
		{Name: "in an archive", File: "a.zip", Content: Zipped(t, "a.xlsx", book), Want: prices},
		{Name: "named sheet", Content: book, Reading: job.Reading{Sheets: []string{"sheet1"}},
			Want: []string{"2: Read me=Prices are net"}},
		{Name: "missing sheet", Content: book, Reading: job.Reading{Sheets: []string{"x"}},
			Fails: []string{`"Sheet1", "Prices", "Bare"`}},
		{Name: "no header", Content: book, Reading: job.Reading{Sheets: []string{"Bare"}},
			Fails: []string{"a.xlsx:1: ", "--columns"}},
		{Name: "columns", Content: book, Reading: job.Reading{Sheets: []string{"Bare"}, Columns: "b=2"},
			Want: []string{"1: b=x"}},
		{Name: "empty", Content: Excelized(t, func(*excelize.File) {})},
		{Name: "cut short", Content: book[:len(book)/2], Fails: []string{"not a whole"}},
		{Name: "damaged sheet", Content: Handmade(t, "", `<c t="s"><v>9</v></c>`),
			Fails: []string{"row 2", "does not have"}},
		{Name: "old format", Content: "\xd0\xcf\x11\xe0" + "....", Fails: []string{"save it as .xlsx"}},
		{Name: "as csv", Content: book, Reading: job.Reading{Format: "csv"}, Fails: []string{"--format xlsx"}},
	})
}

func TestTextsBeyondMemory(t *testing.T) {
	const rows = 600
	text := func(i int) string { return fmt.Sprint(i%500, strings.Repeat("x", 10_000)) }
	got := Read(t, SourceOf(t, "a.xlsx", Excelized(t, func(book *excelize.File) {
		Must(t, book.SetCellStr("Sheet1", "A1", "a"))
		for i := range rows {
			Must(t, book.SetCellStr("Sheet1", fmt.Sprintf("A%d", i+2), text(i)))
		}
	}), job.Reading{}), job.Watermark{}, WholeCuts)
	Must(t, got.Err)
	var want []string
	for i := range rows {
		want = append(want, fmt.Sprintf("%d: a=%s", i+2, text(i)))
	}
	WantLines(t, got.Records, want...)
}

func TestTableAwayFromTheCornerWithATotal(t *testing.T) {
	got := Load(t, "a.xlsx", Excelized(t, func(book *excelize.File) {
		SetRows(t, book, "Sheet1", nil, []any{nil, "a", "b"}, []any{nil, "x", 1}, []any{nil, "Total", 1})
	}), job.Reading{})
	WantLines(t, got.Records, "3: a=x b=#1", "4: a=Total b=#1")
	if len(got.Notes) != 1 {
		t.Errorf("got the notes %q", got.Notes)
	}
}

func TestHiddenSheetIsReadOnlyByName(t *testing.T) {
	book := Excelized(t, func(book *excelize.File) {
		SetRows(t, book, "Sheet1", []any{"a", "b"}, []any{"x", 1})
		SetRows(t, book, "Empty")
		book.SetActiveSheet(1)
		Must(t, book.SetSheetVisible("Sheet1", false))
	})
	got := Load(t, "a.xlsx", book, job.Reading{})
	WantLines(t, got.Records)
	WantLines(t, got.Layout.Hints, `no visible sheet holds anything; --sheet takes one of "Sheet1", "Empty"`)
	WantLines(t, Load(t, "a.xlsx", book, job.Reading{Sheets: []string{"Sheet1"}}).Records, "2: a=x b=#1")
}
