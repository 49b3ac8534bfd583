package source

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
)

// sheetsOf takes the names of sheets, each followed by its rows as CSV.
func sheetsOf(t *testing.T, sheets ...string) string {
	return excelized(t, func(book *excelize.File) {
		for i := 0; i < len(sheets); i += 2 {
			fillSheet(t, book, sheets[i], sheets[i+1])
		}
	})
}

func TestChoosingASheet(t *testing.T) {
	const prices, more, rates = "sku,name,price\nA,Tea,1\n", "sku,name,price\nB,Jam,2\n", "sku,rate\nA,19\n"
	columns, tea := []string{"sku", "name", "price"}, []string{"2: sku=A name=Tea price=1"}
	stops := []string{`the sheets "One", "Two" could each fill the table`, "--sheet"}
	two := func(one, two string) string { return sheetsOf(t, "One", one, "Two", two) }
	check(t, "a.xlsx", []example{
		{name: "rows on a second sheet", content: two(prices, more), names: columns, fails: stops},
		{name: "with no header", content: two(prices, "B,Jam,2\n"), names: columns, fails: stops},
		{name: "with no header and no table", content: two(prices, "B,Jam,2\n"), fails: stops},
		{name: "with most of the columns", content: two("sku,price\nA,9\n", prices), names: columns, fails: stops},
		{name: "one with no rows yet", content: two(prices, "sku,name,price\n"), names: columns, fails: stops},
		{name: "sparse first rows", content: two("sku,name,price\nA\nB\nC\n", more), fails: stops},
		{name: "sparse, and known", content: two("sku,name,price\nA\nB\n", rates), names: columns, want: []string{
			"2: sku=A name= price=", "3: sku=B name= price=",
		}},
		{name: "another table", content: two(rates, prices), names: columns, want: tea},
		{name: "another table, and no evidence", content: two(rates, prices), fails: stops},
		{name: "a cover", content: two("Price list\nCreated,2026-01-31\nAll net\n", prices), want: tea},
		{name: "named", content: two(more, prices), reading: job.Reading{Sheets: []string{"two"}}, want: tea},
	})

	source := sourceOf(t, "a.xlsx", two(rates, prices), job.Reading{})
	Expect(source, Evidence{Names: columns, Part: "Two"})
	wantLines(t, []string{read(t, source, job.Watermark{}, wholeCuts).layout.Part}, "Two")
	Expect(source, Evidence{Names: columns, Part: "One"})
	wantError(t, read(t, source, job.Watermark{}, wholeCuts).err, stops...)
}

func TestSeveralSheetsAreSourcesOfTheirOwn(t *testing.T) {
	book := sheetsOf(t, "Nuts, bolts", "a,b\nx,1\n", "Old", "a,b\ny,2\n", "Tools", "b,a\n3,z\n")
	reading := job.Reading{Sheets: []string{"Tools", "Nuts, bolts"}}
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"a.xlsx": book, "a.zip": zipped(t, "a.xlsx", book)} {
		var got []string
		for _, source := range find(t, reading, save(t, name, content)) {
			records := read(t, source, job.Watermark{}, wholeCuts).records
			got = append(got, strings.TrimPrefix(source.ID().Name, "a.zip/")+":"+strings.Join(records, ""))
		}
		wantLines(t, got, "a.xlsx:2: b=3 a=z", "a.xlsx[Nuts, bolts]:2: a=x b=1")
	}
	_, err := newOptions(job.Reading{Sheets: []string{"Tools", "tools"}})
	wantError(t, err, "twice")
}

func TestFormulasThatWereNeverCalculated(t *testing.T) {
	book := func(properties string) string {
		return zipped(t,
			"xl/workbook.xml",
			`<workbook><sheets><sheet name="S" r:id="1"/></sheets><calcPr `+properties+`/></workbook>`,
			"xl/_rels/workbook.xml.rels",
			`<Relationships><Relationship Id="1" Type="x/worksheet" Target="s.xml"/></Relationships>`,
			"xl/s.xml", `<worksheet><row><c><f>1+1</f><v>0</v></c></row><row><c><f>1+1</f><v>2</v></c></row>`+
				`<row><c><v>0</v></c></row></worksheet>`)
	}
	named := job.Reading{Columns: "a"}
	check(t, "a.xlsx", []example{
		{name: "by a library", content: book(`fullCalcOnLoad="1"`), reading: named, want: []string{
			"1: rejected: the formula in column 1 has no saved result; open the workbook and save it again",
			"2: a=#2", "3: a=#0",
		}},
		{name: "by Excel", content: book(`calcId="1"`), reading: named,
			want: []string{"1: a=#0", "2: a=#2", "3: a=#0"}},
	})
}
