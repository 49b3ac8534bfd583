package source

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
)

func TestMergedCellsFillTheirRange(t *testing.T) {
	merged := func(ranges string, rows ...[]any) string {
		return excelized(t, func(book *excelize.File) {
			setRows(t, book, "Sheet1", append([][]any{{"sku", "net", "gross"}}, rows...)...)
			for each := range strings.FieldsSeq(ranges) {
				from, to, _ := strings.Cut(each, ":")
				must(t, book.MergeCell("Sheet1", from, to))
			}
		})
	}
	a, b, c := []any{"A", 1, 2}, []any{"B", 3, 4}, []any{"C", 5, 6}
	check(t, "a.xlsx", []example{
		{name: "down", content: merged("B3:B4 C2:C3", a, b, c), want: []string{"2: sku=A net=#1 gross=#2", "3: sku=B net=#3 gross=#2", "4: sku=C net=#3 gross=#6"}},
		{name: "a block, past the table", content: merged("B2:E3", a, b), want: []string{"2: sku=A net=#1 gross=#1", "3: sku=B net=#1 gross=#1"}},
		{name: "by position", content: merged("C2:C3", a, b), reading: job.Reading{Columns: "gross=3"}, want: []string{"2: gross=#2", "3: gross=#2"}},
		{name: "one record on two rows", content: merged("A2:A3 B2:B3 C2:C3", a, nil, b), want: []string{"2: sku=A net=#1 gross=#2", "4: sku=B net=#3 gross=#4"}},
		{name: "from the header", content: merged("C1:C2", a, b), want: []string{"2: sku=A net=#1 gross=", "3: sku=B net=#3 gross=#4"}},
		{name: "a tall footnote", content: merged("A3:C4", a, []any{"No tax"}), want: []string{"2: sku=A net=#1 gross=#2", "3: sku=No tax net= gross="}},
		{name: "a group on a row of its own", content: merged("A3:A4", a, []any{"B"}, []any{nil, 3, 4}), want: []string{
			"2: sku=A net=#1 gross=#2", "3: sku=B net= gross=", "4: sku=B net=#3 gross=#4",
		}},
		{name: "a heading and a total", content: merged("A3:C3 A5:B5", a, []any{"Tools"}, b, []any{"Total", nil, 6}), want: []string{
			"2: sku=A net=#1 gross=#2", "3: sku=Tools net= gross=", "4: sku=B net=#3 gross=#4",
		}},
	})
}
