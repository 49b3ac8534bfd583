package xlsx

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
	"github.com/towline/towline/internal/source/xlsx/workbook"
)

func sameSheet(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}

// pickSheet returns the sheet that --sheet names, or else the only visible one that could fill the
// table, with its first rows.
func pickSheet(r *cutter.Reader, book *workbook.Workbook) (workbook.Sheet, []header.Row, error) {
	file := r.File
	if file.Sheet != "" {
		at := slices.IndexFunc(book.Sheets, func(s workbook.Sheet) bool { return sameSheet(s.Name, file.Sheet) })
		if at < 0 {
			return workbook.Sheet{}, nil, fmt.Errorf("there is no sheet %q; "+
				"--sheet takes one of %s, and can be repeated",
				file.Sheet, listOfSheets(book.Sheets))
		}
		head, err := sheetHead(book, book.Sheets[at], file.Flags.HeaderLine)
		return book.Sheets[at], head, err
	}
	visible := slices.DeleteFunc(slices.Clone(book.Sheets), func(s workbook.Sheet) bool { return s.Hidden })
	if len(visible) == 0 {
		visible = book.Sheets
	}
	fitting := visible
	if len(visible) > 1 {
		var err error
		if fitting, err = fittingSheets(book, visible, file); err != nil {
			return workbook.Sheet{}, nil, err
		}
	}
	if len(fitting) > 1 {
		return workbook.Sheet{}, nil, fmt.Errorf("the sheets %s could each fill the table; "+
			"name the right one with --sheet, or repeat it to read several", listOfSheets(fitting))
	}
	picked := append(fitting, visible[0])[0]
	head, err := sheetHead(book, picked, file.Flags.HeaderLine)
	if len(head) == 0 && len(visible) < len(book.Sheets) {
		r.Warn("no visible sheet holds anything; --sheet takes one of " + listOfSheets(book.Sheets))
	} else if len(visible) > 1 {
		r.Warn(fmt.Sprintf("only the sheet %q is read; --sheet takes one of %s", picked.Name, listOfSheets(visible)))
	}
	if len(book.Sheets) > 1 || file.Evidence.Part == "" || file.Evidence.Part == picked.Name {
		r.Found.Part = picked.Name // a workbook's only sheet may be named for its day
	}
	return picked, head, err
}

func listOfSheets(sheets []workbook.Sheet) string {
	var names []string
	for _, sheet := range sheets {
		names = append(names, strconv.Quote(sheet.Name))
	}
	return source.ListOf(names)
}

// sheetSummary is what the first rows of a sheet that is not empty show.
type sheetSummary struct {
	sheet  workbook.Sheet
	named  int  // how many of the wanted names its header has
	width  int  // of its widest row
	table  bool // it holds more than the few notes of a cover sheet
	headed bool // it plainly has a header
}

func summarize(sheet workbook.Sheet, head []header.Row, file *source.File) sheetSummary {
	look, wanted := sheetSummary{sheet: sheet}, header.NewNameSet(file.Evidence.Names)
	at, err := header.Locate(head, wanted)
	for _, row := range head {
		look.width = max(look.width, row.Extent)
		if file.Flags.Columns == "" && (row.Filled > 1 || row.Line == head[at].Line) {
			look.named = max(look.named, wanted.Count(row.Cells))
		}
	}
	dense := len(head) > 1 && header.Median(head, func(r header.Row) int { return r.Filled }) > 1
	look.table = len(head) == header.MaxRows || dense || err == nil && head[at].Filled > 1 && at+1 < len(head)
	look.headed = err == nil && header.IsPlainHeader(head[at:])
	return look
}

// fittingSheets returns the sheets that could fill the table. Where some have names that the job
// wants, those are the ones with over half as many as the best, and otherwise any table. So could a
// sheet that goes on as wide without a header, and that of the last good run.
func fittingSheets(book *workbook.Workbook, sheets []workbook.Sheet, file *source.File) ([]workbook.Sheet, error) {
	var looks []sheetSummary
	var best sheetSummary
	for _, sheet := range sheets {
		head, err := sheetHead(book, sheet, file.Flags.HeaderLine)
		if err != nil {
			return nil, err
		}
		if len(head) == 0 {
			continue
		}
		look := summarize(sheet, head, file)
		looks = append(looks, look)
		if look.named > best.named || look.table && best.named == 0 && !best.table {
			best = look
		}
	}
	var fitting []workbook.Sheet
	for _, look := range looks {
		fits := look.table || !best.table
		if best.named > 0 {
			fits = 2*look.named > best.named
		}
		continues := look.width == best.width && look.width > 1 && !look.headed
		if fits || continues || look.sheet.Name == file.Evidence.Part {
			fitting = append(fitting, look.sheet)
		}
	}
	return fitting, nil
}

// sheetHead returns a sheet's first rows from a line on, all as wide as the widest.
func sheetHead(book *workbook.Workbook, sheet workbook.Sheet, from int64) ([]header.Row, error) {
	content, err := sheet.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var head []header.Row
	rows, width, size := book.Rows(content), 0, 0
	for len(head) < header.MaxRows && size < header.MaxBytes {
		row, err := nextRow(rows)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if row.Number < from {
			continue
		}
		for _, value := range row.Values {
			size += len(value.Data)
		}
		head, width = append(head, sheetRow(row)), max(width, len(row.Values))
	}
	for i := range head {
		head[i].Cells = append(head[i].Cells, make([]string, width-len(head[i].Cells))...)
	}
	return head, nil
}
