package header_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/header"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// checkTables tries each example as CSV and as a sheet.
func checkTables(t *testing.T, examples []Example) {
	t.Run("csv", func(t *testing.T) { Check(t, "a.csv", examples) })
	for i := range examples {
		examples[i].Content = SheetOf(t, examples[i].Content)
	}
	t.Run("xlsx", func(t *testing.T) { Check(t, "a.xlsx", examples) })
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
	checkTables(t, []Example{
		{Name: "labels above few records", Content: labels + "sku,name,qty\nA,Tea,1\n",
			Want: []string{"5: sku=A name=Tea qty=1"}},
		{Name: "labels above words", Content: words, Fails: open},
		{Name: "labels above known names", Content: words, Names: []string{"SKU"},
			Want: []string{"5: sku=A name=Tea kind=leaf"}},
		{Name: "three header rows", Content: amazon, Fails: open},
		{Name: "the second has known names", Content: amazon, Names: []string{"seller_sku", "your_price"}, Fails: open},
		{Name: "the third has known names", Content: amazon, Names: []string{"item_sku", "brand_name"}, Want: products},
		{Name: "a stated line", Content: amazon, Reading: job.Reading{HeaderLine: 3}, Want: products},
		{Name: "a stated line of numbers", Content: "1,2\n3,4\n", Reading: job.Reading{HeaderLine: 1},
			Want: []string{"2: 1=3 2=4"}},
		{Name: "a stated line with other names", Content: "x\nNr,Preis\nA,1\n",
			Reading: job.Reading{HeaderLine: 2, Columns: "a,b"},
			Want:    []string{"3: a=A b=1"}},
		{Name: "a stated line that is empty", Content: "x\n\na,b\n", Reading: job.Reading{HeaderLine: 2},
			Fails: []string{":2: ", "no row"}},
		{Name: "two rows of words", Content: "Item,Stock\nsku,qty\nA,5\n", Fails: open},
		{Name: "a word for a price", Content: "name,price\nTea,call\nJam,5\n", Names: []string{"name"}, Want: []string{
			"2: name=Tea price=call", "3: name=Jam price=5",
		}},
		{Name: "numbers among known names", Content: "sku,name,10\nA,Tea,1\n", Names: []string{"sku", "name"},
			Want: []string{"2: sku=A name=Tea 10=1"}},
		{Name: "known names in a record", Content: "id,a,b\n1,x,y\n2,name,price\n3,p,q\n",
			Names: []string{"id", "name", "price"},
			Want:  []string{"2: id=1 a=x b=y", "3: id=2 a=name b=price", "4: id=3 a=p b=q"}},
		{Name: "no price in the first row", Content: "anchor,Anchor,N/A\nbuoy,Buoy,7.00\n", Fails: data},
		{Name: "a code in the first row", Content: "A-1,Anchor,call\nB-2,Buoy,7.00\nC-3,Cleat,3.20\n", Fails: data},
		{Name: "numbered names", Content: "Q1,Q2\nA1,B2\nC3,D4\n", Want: []string{"2: Q1=A1 Q2=B2", "3: Q1=C3 Q2=D4"}},
		{Name: "a name like a missing value", Content: "EU,NA\n1,2\n", Want: []string{"2: EU=1 NA=2"}},
	})
}

func TestMostRowsHaveAFieldTooMany(t *testing.T) {
	for content, names := range map[string][]string{
		"sku,name\nA,Tea\nB,Jam\nC,Oil,1\nD,Rye,2\nE,Gin,3\nF,Rum,4\n": nil,
		"sku,name\nA,Tea\nB,Jam\nC,Oil,w\nD,Rye,x\nE,Gin,y\nF,Rum,z\n": {"sku"},
	} {
		got := Load(t, "a.csv", content, job.Reading{}, names...)
		Must(t, got.Err)
		WantLines(t, got.Records[:2], "2: sku=A name=Tea", "3: sku=B name=Jam")
		if rejects := strings.Count(fmt.Sprint(got.Records), "3 fields instead of 2"); rejects != 4 {
			t.Errorf("got %q", got.Records)
		}
	}
	Check(t, "a.csv", []Example{
		{Name: "only words", Content: "name,city\nBob,Paris,x\nAl,Rome,y\n", Fails: []string{"--header-line"}},
		{Name: "as many as the header", Content: "a,b,c,,\n1,2,3\n4,5,6\nx,,,,\n", Want: []string{
			"2: a=1 b=2 c=3", "3: a=4 b=5 c=6", "4: a=x b= c=",
		}},
		{Name: "a separator too many in the header", Content: "a,,b,\nx,1,\ny,2,\n",
			Fails: []string{":1: ", "shifted"}},
	})
}

func TestJoinedFiles(t *testing.T) {
	first := "sku,price,cost\n" + strings.Repeat("A,2,1\n", 2*header.MaxRows)
	stops := []string{fmt.Sprintf(":%d: this row is another header", 2*header.MaxRows+2)}
	checkTables(t, []Example{
		{Name: "swapped", Content: first + "sku,cost,price\nB,1,2\n", Fails: stops},
		{Name: "in capitals", Content: first + "COST,SKU,PRICE\n1,B,2\n", Fails: stops},
		{Name: "a new first column", Content: first + "ean,sku,price\n1,B,2\n", Fails: stops},
		{Name: "renamed", Content: first + "sku,net,cost\nB,1,2\n", Fails: stops},
		{Name: "a short file first", Content: "sku,price\nA,2\nsku,price,cost\nB,2,1\nC,2,1\nD,2,1\n",
			Names: []string{"sku", "price", "cost"}, Fails: []string{":1: ", "line 3"}},
		{Name: "the same", Content: "sku,price\nA,2\nSKU,Price\nprice,3\n",
			Want: []string{"2: sku=A price=2", "4: sku=price price=3"}},
	})
}

func TestOnlyTheLastRowsAreTotals(t *testing.T) {
	const content = "List\nsku,name,qty\n,,pcs\nA,Tea,1\nSUM,,12.5\nB,Jam,2\nTotal,oil,4\n" +
		"Subtotal,,3\n\nTOTAL:,,7\nPrices are net\n,,\n"
	for name, content := range map[string]string{"a.csv": content, "a.xlsx": SheetOf(t, content)} {
		got := Load(t, name, content, job.Reading{})
		Must(t, got.Err)
		WantLines(t, got.Records,
			"4: sku=A name=Tea qty=1", "5: sku=SUM name= qty=12.5", "6: sku=B name=Jam qty=2",
			"7: sku=Total name=oil qty=4")
		WantLines(t, got.LeftOut, "1: sku=List name= qty=", "3: sku= name= qty=pcs",
			"8: sku=Subtotal name= qty=3", "10: sku=TOTAL: name= qty=7", "11: sku=Prices are net name= qty=")
		for _, want := range []string{":5: the row looks like a total", ":8: this row and 2 more are totals"} {
			if !strings.Contains(fmt.Sprint(got.Notes), name+want) {
				t.Errorf("got the notes %q", got.Notes)
			}
		}
	}
}

func TestRowsMayBeAddedAboveATotal(t *testing.T) {
	const rows = "sku,name,qty\nA,Tea,1\nB,Jam,2\n"
	first := Load(t, "a.csv", rows+"Total,,3\n", job.Reading{})
	second := Read(t, SourceOf(t, "a.csv", rows+"C,Oil,4\nTotal,,7\n", job.Reading{}), first.Last(), WholeCuts)
	Must(t, second.Err)
	WantLines(t, second.Records, "4: sku=C name=Oil qty=4")
}

func TestHeaderLineFarDown(t *testing.T) {
	got := Load(t, "a.csv", strings.Repeat("a \"note; or, two\n", 50_000)+"a|b\n1|2\n", job.Reading{HeaderLine: 50_001})
	Must(t, got.Err)
	WantLines(t, got.Records, "50002: a=1 b=2")
	WantError(t, Load(t, "a.csv", "a,b\n1,2", job.Reading{HeaderLine: 9}).Err, "a.csv:9: ", "--header-line")
}
