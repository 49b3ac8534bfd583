package xlsx_test

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestMergedCellsFillTheirRange(t *testing.T) {
	merged := func(ranges string, rows ...[]any) string {
		return Excelized(t, func(book *excelize.File) {
			SetRows(t, book, "Sheet1", append([][]any{{"sku", "net", "gross"}}, rows...)...)
			for each := range strings.FieldsSeq(ranges) {
				from, to, _ := strings.Cut(each, ":")
				Must(t, book.MergeCell("Sheet1", from, to))
			}
		})
	}
	a, b, c := []any{"A", 1, 2}, []any{"B", 3, 4}, []any{"C", 5, 6}
	Check(t, "a.xlsx", []Example{
		{Name: "down", Content: merged("B3:B4 C2:C3", a, b, c),
			Want: []string{"2: sku=A net=#1 gross=#2", "3: sku=B net=#3 gross=#2", "4: sku=C net=#3 gross=#6"}},
		{Name: "a block, past the table", Content: merged("B2:E3", a, b),
			Want: []string{"2: sku=A net=#1 gross=#1", "3: sku=B net=#1 gross=#1"}},
		{Name: "by position", Content: merged("C2:C3", a, b), Reading: job.Reading{Columns: "gross=3"},
			Want: []string{"2: gross=#2", "3: gross=#2"}},
		{Name: "one record on two rows", Content: merged("A2:A3 B2:B3 C2:C3", a, nil, b),
			Want: []string{"2: sku=A net=#1 gross=#2", "4: sku=B net=#3 gross=#4"}},
		{Name: "from the header", Content: merged("C1:C2", a, b),
			Want: []string{"2: sku=A net=#1 gross=", "3: sku=B net=#3 gross=#4"}},
		{Name: "a tall footnote", Content: merged("A3:C4", a, []any{"No tax"}),
			Want: []string{"2: sku=A net=#1 gross=#2", "3: sku=No tax net= gross="}},
		{Name: "a group on a row of its own", Content: merged("A3:A4", a, []any{"B"}, []any{nil, 3, 4}), Want: []string{
			"2: sku=A net=#1 gross=#2", "3: sku=B net= gross=", "4: sku=B net=#3 gross=#4",
		}},
		{Name: "a heading and a total", Content: merged("A3:C3 A5:B5", a, []any{"Tools"}, b, []any{"Total", nil, 6}),
			Want: []string{
				"2: sku=A net=#1 gross=#2", "3: sku=Tools net= gross=", "4: sku=B net=#3 gross=#4",
			}},
	})
}
