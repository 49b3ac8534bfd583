package formats_test

import (
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// product returns the cells of one row of a price list.
func product(i int) []any {
	return []any{fmt.Sprintf("SKU-%08d", i*7919), fmt.Sprintf("Product number %d in blue", i), "Acme", i % 500,
		float64(i%9973) / 4, "2026-03-04"}
}

var productFields = []any{"sku", "name", "brand", "stock", "price", "day"}

func priceList(head, row, tail string, rows int) string {
	var list strings.Builder
	list.WriteString(head)
	for i := range rows {
		fmt.Fprintf(&list, row, product(i)...)
	}
	return list.String() + tail
}

func priceLists(b *testing.B, rows int) map[string]string {
	const (
		header = "sku,name,brand,stock,price,day\n"
		object = `{"sku":%q,"name":%q,"brand":%q,"stock":%v,"price":%v,"day":%q}`
	)
	plain := priceList(header, "%v,%v,%v,%v,%v,%v\n", "", rows)
	return map[string]string{
		"lines.log":  plain,
		"lines.gz":   Gzipped(b, plain),
		"plain.csv":  plain,
		"quoted.csv": priceList(header, `"%v","%v","%v","%v","%v","%v"`+"\n", "", rows),
		"a.jsonl":    priceList("", object+"\n", "", rows),
		"a.json":     priceList("[", object+",\n", "{}]", rows),
		"a.xml": priceList("<list>\n",
			"<item sku=%q><name>%v</name><brand>%v</brand><stock>%v</stock><price>%v</price><day>%v</day></item>\n",
			"</list>", rows),
		"a.xlsx": Excelized(b, func(book *excelize.File) {
			all := [][]any{productFields}
			for i := range rows {
				all = append(all, product(i))
			}
			SetRows(b, book, "Sheet1", all...)
		}),
	}
}

func cutAll(b *testing.B, src source.Source, each func(source.Cut)) source.Layout {
	r, err := src.Open(b.Context(), job.Watermark{})
	Must(b, err)
	for cut := (source.Cut{}); !cut.Watermark.Done; each(cut) {
		cut, err = r.Cut(b.Context(), source.Limit{Records: 3000, Bytes: 512 << 10})
		Must(b, err)
	}
	Must(b, r.Close())
	return r.Layout()
}

// BenchmarkFormats times the streamer's share and the workers' share, of a large and a small file.
func BenchmarkFormats(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		for name, content := range priceLists(b, rows) {
			src := Find(b, job.Reading{}, Save(b, filepath.Join(b.TempDir(), name), content))[0]
			run := func(step string, work func()) {
				b.Run(fmt.Sprintf("%s/%d/%s", step, rows, name), func(b *testing.B) {
					b.ReportAllocs()
					b.SetBytes(int64(len(content)))
					for b.Loop() {
						work()
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/record")
				})
			}
			run("cut", func() { cutAll(b, src, func(source.Cut) {}) })

			var cuts []source.Cut
			parser, err := formats.NewParser(cutAll(b, src, func(cut source.Cut) { cuts = append(cuts, cut) }))
			Must(b, err)
			run("parse", func() {
				for _, cut := range cuts {
					_, err := parser.Parse(cut.Data, cut.Line)
					Must(b, err)
				}
			})
		}
	}
}

// BenchmarkLibraries reads the same files with the libraries that the formats' own readers replace. It
// does the least with them that gives every value.
func BenchmarkLibraries(b *testing.B) {
	const rows = 100_000
	lists := priceLists(b, rows)
	readers := map[string]func(io.Reader) error{"plain.csv": readCSV, "a.xml": readXML, "a.xlsx": readSheet}
	for name, read := range readers {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := read(strings.NewReader(lists[name])); !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/record")
		})
	}
}

func readCSV(file io.Reader) (err error) {
	rows := csv.NewReader(file)
	for rows.ReuseRecord = true; err == nil; {
		_, err = rows.Read()
	}
	return err
}

func readXML(file io.Reader) (err error) {
	for tokens := xml.NewDecoder(file); err == nil; {
		_, err = tokens.RawToken()
	}
	return err
}

func readSheet(file io.Reader) error {
	book, err := excelize.OpenReader(file, excelize.Options{RawCellValue: true})
	if err != nil {
		return err
	}
	defer book.Close()
	rows, err := book.Rows("Sheet1")
	for err == nil && rows.Next() {
		_, err = rows.Columns(excelize.Options{RawCellValue: true})
	}
	return cmp.Or(err, io.EOF)
}
