package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
)

// sheetOf returns the rows of a CSV file that has commas and no quotes as a workbook of texts.
func sheetOf(t *testing.T, content string) string {
	return excelized(t, func(book *excelize.File) { fillSheet(t, book, "Sheet1", content) })
}

func fillSheet(t *testing.T, book *excelize.File, sheet, content string) {
	var rows [][]any
	for line := range strings.Lines(content) {
		var row []any
		for cell := range strings.SplitSeq(strings.TrimSpace(line), ",") {
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	setRows(t, book, sheet, rows...)
}

// checkTables tries each example as CSV and as a sheet.
func checkTables(t *testing.T, examples []example) {
	t.Run("csv", func(t *testing.T) { check(t, "a.csv", examples) })
	for i := range examples {
		examples[i].content = sheetOf(t, examples[i].content)
	}
	t.Run("xlsx", func(t *testing.T) { check(t, "a.xlsx", examples) })
}

func TestFindingTheHeader(t *testing.T) {
	const (
		labels = "Supplier,Acme\nDate,2026-01-31\nCurrency,EUR\n"
		words  = "Supplier,Acme\nRegion,North\nCurrency,EUR\nsku,name,kind\nA,Tea,leaf\n"
		amazon = "TemplateType=Home,Version=2026.01,The top 3 rows are for Amazon\n" +
			"Seller SKU,Brand Name,Your Price\nitem_sku,brand_name,standard_price\nA,Acme,1\nB,Bolt,2\nC,Cork,3\n"
	)
	products := []string{
		"4: item_sku=A brand_name=Acme standard_price=1", "5: item_sku=B brand_name=Bolt standard_price=2",
		"6: item_sku=C brand_name=Cork standard_price=3",
	}
	open := []string{"could be the header", "--header-line"}
	data := []string{":1: ", "looks like data", "--columns"}
	checkTables(t, []example{
		{name: "labels above few records", content: labels + "sku,name,qty\nA,Tea,1\n",
			want: []string{"5: sku=A name=Tea qty=1"}},
		{name: "labels above words", content: words, fails: open},
		{name: "labels above known names", content: words, names: []string{"SKU"},
			want: []string{"5: sku=A name=Tea kind=leaf"}},
		{name: "three header rows", content: amazon, fails: open},
		{name: "the second has known names", content: amazon, names: []string{"seller_sku", "your_price"}, fails: open},
		{name: "the third has known names", content: amazon, names: []string{"item_sku", "brand_name"}, want: products},
		{name: "a stated line", content: amazon, reading: job.Reading{HeaderLine: 3}, want: products},
		{name: "a stated line of numbers", content: "1,2\n3,4\n", reading: job.Reading{HeaderLine: 1},
			want: []string{"2: 1=3 2=4"}},
		{name: "a stated line with other names", content: "x\nNr,Preis\nA,1\n",
			reading: job.Reading{HeaderLine: 2, Columns: "a,b"},
			want:    []string{"3: a=A b=1"}},
		{name: "a stated line that is empty", content: "x\n\na,b\n", reading: job.Reading{HeaderLine: 2},
			fails: []string{":2: ", "no row"}},
		{name: "two rows of words", content: "Item,Stock\nsku,qty\nA,5\n", fails: open},
		{name: "a word for a price", content: "name,price\nTea,call\nJam,5\n", names: []string{"name"}, want: []string{
			"2: name=Tea price=call", "3: name=Jam price=5",
		}},
		{name: "numbers among known names", content: "sku,name,10\nA,Tea,1\n", names: []string{"sku", "name"},
			want: []string{"2: sku=A name=Tea 10=1"}},
		{name: "known names in a record", content: "id,a,b\n1,x,y\n2,name,price\n3,p,q\n",
			names: []string{"id", "name", "price"},
			want:  []string{"2: id=1 a=x b=y", "3: id=2 a=name b=price", "4: id=3 a=p b=q"}},
		{name: "no price in the first row", content: "anchor,Anchor,N/A\nbuoy,Buoy,7.00\n", fails: data},
		{name: "a code in the first row", content: "A-1,Anchor,call\nB-2,Buoy,7.00\nC-3,Cleat,3.20\n", fails: data},
		{name: "numbered names", content: "Q1,Q2\nA1,B2\nC3,D4\n", want: []string{"2: Q1=A1 Q2=B2", "3: Q1=C3 Q2=D4"}},
		{name: "a name like a missing value", content: "EU,NA\n1,2\n", want: []string{"2: EU=1 NA=2"}},
	})
}

func TestMostRowsHaveAFieldTooMany(t *testing.T) {
	for content, names := range map[string][]string{
		"sku,name\nA,Tea\nB,Jam\nC,Oil,1\nD,Rye,2\nE,Gin,3\nF,Rum,4\n": nil,
		"sku,name\nA,Tea\nB,Jam\nC,Oil,w\nD,Rye,x\nE,Gin,y\nF,Rum,z\n": {"sku"},
	} {
		got := load(t, "a.csv", content, job.Reading{}, names...)
		must(t, got.err)
		wantLines(t, got.records[:2], "2: sku=A name=Tea", "3: sku=B name=Jam")
		if rejects := strings.Count(fmt.Sprint(got.records), "3 fields instead of 2"); rejects != 4 {
			t.Errorf("got %q", got.records)
		}
	}
	check(t, "a.csv", []example{
		{name: "only words", content: "name,city\nBob,Paris,x\nAl,Rome,y\n", fails: []string{"--header-line"}},
		{name: "as many as the header", content: "a,b,c,,\n1,2,3\n4,5,6\nx,,,,\n", want: []string{
			"2: a=1 b=2 c=3", "3: a=4 b=5 c=6", "4: a=x b= c=",
		}},
		{name: "a separator too many in the header", content: "a,,b,\nx,1,\ny,2,\n",
			fails: []string{":1: ", "shifted"}},
	})
}

func TestJoinedFiles(t *testing.T) {
	first := "sku,price,cost\n" + strings.Repeat("A,2,1\n", 2*headRows)
	stops := []string{fmt.Sprintf(":%d: this row is another header", 2*headRows+2)}
	checkTables(t, []example{
		{name: "swapped", content: first + "sku,cost,price\nB,1,2\n", fails: stops},
		{name: "in capitals", content: first + "COST,SKU,PRICE\n1,B,2\n", fails: stops},
		{name: "a new first column", content: first + "ean,sku,price\n1,B,2\n", fails: stops},
		{name: "renamed", content: first + "sku,net,cost\nB,1,2\n", fails: stops},
		{name: "a short file first", content: "sku,price\nA,2\nsku,price,cost\nB,2,1\nC,2,1\nD,2,1\n",
			names: []string{"sku", "price", "cost"}, fails: []string{":1: ", "line 3"}},
		{name: "the same", content: "sku,price\nA,2\nSKU,Price\nprice,3\n",
			want: []string{"2: sku=A price=2", "4: sku=price price=3"}},
	})
}

func TestOnlyTheLastRowsAreTotals(t *testing.T) {
	const content = "List\nsku,name,qty\n,,pcs\nA,Tea,1\nSUM,,12.5\nB,Jam,2\nTotal,oil,4\n" +
		"Subtotal,,3\n\nTOTAL:,,7\nPrices are net\n,,\n"
	for name, content := range map[string]string{"a.csv": content, "a.xlsx": sheetOf(t, content)} {
		got := load(t, name, content, job.Reading{})
		must(t, got.err)
		wantLines(t, got.records,
			"4: sku=A name=Tea qty=1", "5: sku=SUM name= qty=12.5", "6: sku=B name=Jam qty=2",
			"7: sku=Total name=oil qty=4")
		wantLines(t, got.leftOut, "1: sku=List name= qty=", "3: sku= name= qty=pcs",
			"8: sku=Subtotal name= qty=3", "10: sku=TOTAL: name= qty=7", "11: sku=Prices are net name= qty=")
		for _, want := range []string{":5: the row looks like a total", ":8: this row and 2 more are totals"} {
			if !strings.Contains(fmt.Sprint(got.notes), name+want) {
				t.Errorf("got the notes %q", got.notes)
			}
		}
	}
}

func TestRowsMayBeAddedAboveATotal(t *testing.T) {
	const rows = "sku,name,qty\nA,Tea,1\nB,Jam,2\n"
	first := load(t, "a.csv", rows+"Total,,3\n", job.Reading{})
	second := read(t, sourceOf(t, "a.csv", rows+"C,Oil,4\nTotal,,7\n", job.Reading{}), first.last(), wholeCuts)
	must(t, second.err)
	wantLines(t, second.records, "4: sku=C name=Oil qty=4")
}

func TestHeaderLineFarDown(t *testing.T) {
	got := load(t, "a.csv", strings.Repeat("a \"note; or, two\n", 50_000)+"a|b\n1|2\n", job.Reading{HeaderLine: 50_001})
	must(t, got.err)
	wantLines(t, got.records, "50002: a=1 b=2")
	wantError(t, load(t, "a.csv", "a,b\n1,2", job.Reading{HeaderLine: 9}).err, "a.csv:9: ", "--header-line")
}
