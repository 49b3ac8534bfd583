package xlsx_test

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// sheetsOf takes the names of sheets, each followed by its rows as CSV.
func sheetsOf(t *testing.T, sheets ...string) string {
	return Excelized(t, func(book *excelize.File) {
		for i := 0; i < len(sheets); i += 2 {
			FillSheet(t, book, sheets[i], sheets[i+1])
		}
	})
}

func TestChoosingASheet(t *testing.T) {
	const prices, more, rates = "sku,name,price\nA,Tea,1\n", "sku,name,price\nB,Jam,2\n", "sku,rate\nA,19\n"
	columns, tea := []string{"sku", "name", "price"}, []string{"2: sku=A name=Tea price=1"}
	stops := []string{`the sheets "One", "Two" could each fill the table`, "--sheet"}
	two := func(one, two string) string { return sheetsOf(t, "One", one, "Two", two) }
	Check(t, "a.xlsx", []Example{
		{Name: "rows on a second sheet", Content: two(prices, more), Names: columns, Fails: stops},
		{Name: "with no header", Content: two(prices, "B,Jam,2\n"), Names: columns, Fails: stops},
		{Name: "with no header and no table", Content: two(prices, "B,Jam,2\n"), Fails: stops},
		{Name: "with most of the columns", Content: two("sku,price\nA,9\n", prices), Names: columns, Fails: stops},
		{Name: "one with no rows yet", Content: two(prices, "sku,name,price\n"), Names: columns, Fails: stops},
		{Name: "sparse first rows", Content: two("sku,name,price\nA\nB\nC\n", more), Fails: stops},
		{Name: "sparse, and known", Content: two("sku,name,price\nA\nB\n", rates), Names: columns, Want: []string{
			"2: sku=A name= price=", "3: sku=B name= price=",
		}},
		{Name: "another table", Content: two(rates, prices), Names: columns, Want: tea},
		{Name: "another table, and no evidence", Content: two(rates, prices), Fails: stops},
		{Name: "a cover", Content: two("Price list\nCreated,2026-01-31\nAll net\n", prices), Want: tea},
		{Name: "named", Content: two(more, prices), Reading: job.Reading{Sheets: []string{"two"}}, Want: tea},
	})

	src := SourceOf(t, "a.xlsx", two(rates, prices), job.Reading{})
	files.Expect(src, &source.Evidence{Names: columns, Part: "Two"})
	WantLines(t, []string{Read(t, src, job.Watermark{}, WholeCuts).Layout.Part}, "Two")
	files.Expect(src, &source.Evidence{Names: columns, Part: "One"})
	WantError(t, Read(t, src, job.Watermark{}, WholeCuts).Err, stops...)
}

func TestSeveralSheetsAreSourcesOfTheirOwn(t *testing.T) {
	book := sheetsOf(t, "Nuts, bolts", "a,b\nx,1\n", "Old", "a,b\ny,2\n", "Tools", "b,a\n3,z\n")
	reading := job.Reading{Sheets: []string{"Tools", "Nuts, bolts"}}
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"a.xlsx": book, "a.zip": Zipped(t, "a.xlsx", book)} {
		var got []string
		for _, src := range Find(t, reading, Save(t, name, content)) {
			records := Read(t, src, job.Watermark{}, WholeCuts).Records
			got = append(got, strings.TrimPrefix(src.ID().Name, "a.zip/")+":"+strings.Join(records, ""))
		}
		WantLines(t, got, "a.xlsx:2: b=3 a=z", "a.xlsx[Nuts, bolts]:2: a=x b=1")
	}
	_, err := files.Find(t.Context(), job.Reading{Sheets: []string{"Tools", "tools"}})
	WantError(t, err, "twice")
}

func TestFormulasThatWereNeverCalculated(t *testing.T) {
	book := func(properties string) string {
		return Zipped(t,
			"xl/workbook.xml",
			`<workbook><sheets><sheet name="S" r:id="1"/></sheets><calcPr `+properties+`/></workbook>`,
			"xl/_rels/workbook.xml.rels",
			`<Relationships><Relationship Id="1" Type="x/worksheet" Target="s.xml"/></Relationships>`,
			"xl/s.xml", `<worksheet><row><c><f>1+1</f><v>0</v></c></row><row><c><f>1+1</f><v>2</v></c></row>`+
				`<row><c><v>0</v></c></row></worksheet>`)
	}
	named := job.Reading{Columns: "a"}
	Check(t, "a.xlsx", []Example{
		{Name: "by a library", Content: book(`fullCalcOnLoad="1"`), Reading: named, Want: []string{
			"1: rejected: the formula in column 1 has no saved result; open the workbook and save it again",
			"2: a=#2", "3: a=#0",
		}},
		{Name: "by Excel", Content: book(`calcId="1"`), Reading: named,
			Want: []string{"1: a=#0", "2: a=#2", "3: a=#0"}},
	})
}
