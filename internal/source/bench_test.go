package source

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
)

// product returns the cells of one row of a price list.
func product(i int) []any {
	return []any{fmt.Sprintf("SKU-%08d", i*7919), fmt.Sprintf("Product number %d in blue", i), "Acme", i % 500, float64(i%9973) / 4, "2026-03-04"}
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
		"lines.gz":   gzipped(b, plain),
		"plain.csv":  plain,
		"quoted.csv": priceList(header, `"%v","%v","%v","%v","%v","%v"`+"\n", "", rows),
		"a.jsonl":    priceList("", object+"\n", "", rows),
		"a.json":     priceList("[", object+",\n", "{}]", rows),
		"a.xml": priceList("<list>\n", "<item sku=%q><name>%v</name><brand>%v</brand><stock>%v</stock><price>%v</price><day>%v</day></item>\n",
			"</list>", rows),
		"a.xlsx": excelized(b, func(book *excelize.File) {
			all := [][]any{productFields}
			for i := range rows {
				all = append(all, product(i))
			}
			setRows(b, book, "Sheet1", all...)
		}),
	}
}

func cutAll(b *testing.B, source Source, each func(Cut)) Layout {
	r, err := source.Open(b.Context(), job.Watermark{})
	must(b, err)
	for cut := (Cut{}); !cut.Watermark.Done; each(cut) {
		cut, err = r.Cut(b.Context(), Limit{Records: 3000, Bytes: 512 << 10})
		must(b, err)
	}
	must(b, r.Close())
	return r.Layout()
}

// BenchmarkFormats times the streamer's share and the workers' share, of a large and a small file.
func BenchmarkFormats(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		for name, content := range priceLists(b, rows) {
			source := find(b, job.Reading{}, save(b, filepath.Join(b.TempDir(), name), content))[0]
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
			run("cut", func() { cutAll(b, source, func(Cut) {}) })

			var cuts []Cut
			parser, err := NewParser(cutAll(b, source, func(cut Cut) { cuts = append(cuts, cut) }))
			must(b, err)
			run("parse", func() {
				for _, cut := range cuts {
					_, err := parser.Parse(cut.Data, cut.Line)
					must(b, err)
				}
			})
		}
	}
}
