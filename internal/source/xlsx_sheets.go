package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/workbook"
)

func sameSheet(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}

// checkSheets refuses a --sheet whose rows would be read twice.
func checkSheets(names []string) error {
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(other string) bool { return sameSheet(name, other) }) {
			return job.Usagef("--sheet names %q twice", name)
		}
	}
	return nil
}

// perSheet returns a source for each sheet that --sheet names, or else the file itself. The first
// keeps the file's name, and so its watermark when another is added. The others are called like
// book.xlsx[Sheet2].
func (f *file) perSheet() []Source {
	if f.kind.format != XLSX || len(f.options.Sheets) == 0 {
		return []Source{f}
	}
	var sources []Source
	for i, name := range f.options.Sheets {
		own, id := *f.options, f.id
		own.sheet = name
		if i > 0 {
			id.Name += "[" + name + "]"
		}
		if i > 0 && id.Path != "" {
			id.Path += "[" + name + "]"
		}
		sources = append(sources, &file{id: id, kind: f.kind, options: &own, origin: f.origin})
	}
	if once, ok := f.origin.(*tape); ok && len(sources) > 1 {
		_ = once.keep() // it fails only for a stream that was read
	}
	return sources
}

// pickSheet returns the sheet that --sheet names, or else the only visible one that could fill the
// table, with its first rows.
func (r *reader) pickSheet(book *workbook.Workbook, o *options) (workbook.Sheet, []headRow, error) {
	if o.sheet != "" {
		at := slices.IndexFunc(book.Sheets, func(s workbook.Sheet) bool { return sameSheet(s.Name, o.sheet) })
		if at < 0 {
			return workbook.Sheet{}, nil, fmt.Errorf("there is no sheet %q; "+
				"--sheet takes one of %s, and can be repeated",
				o.sheet, listOfSheets(book.Sheets))
		}
		head, err := sheetHead(book, book.Sheets[at], o.HeaderLine)
		return book.Sheets[at], head, err
	}
	visible := slices.DeleteFunc(slices.Clone(book.Sheets), func(s workbook.Sheet) bool { return s.Hidden })
	if len(visible) == 0 {
		visible = book.Sheets
	}
	fitting := visible
	if len(visible) > 1 {
		var err error
		if fitting, err = fittingSheets(book, visible, o); err != nil {
			return workbook.Sheet{}, nil, err
		}
	}
	if len(fitting) > 1 {
		return workbook.Sheet{}, nil, fmt.Errorf("the sheets %s could each fill the table; "+
			"name the right one with --sheet, or repeat it to read several", listOfSheets(fitting))
	}
	picked := append(fitting, visible[0])[0]
	head, err := sheetHead(book, picked, o.HeaderLine)
	if len(head) == 0 && len(visible) < len(book.Sheets) {
		r.hint("no visible sheet holds anything; --sheet takes one of " + listOfSheets(book.Sheets))
	} else if len(visible) > 1 {
		r.hint(fmt.Sprintf("only the sheet %q is read; --sheet takes one of %s", picked.Name, listOfSheets(visible)))
	}
	if len(book.Sheets) > 1 || o.evidence.Part == "" || o.evidence.Part == picked.Name {
		r.layout.Part = picked.Name // a workbook's only sheet may be named for its day
	}
	return picked, head, err
}

func listOfSheets(sheets []workbook.Sheet) string {
	var names []string
	for _, sheet := range sheets {
		names = append(names, strconv.Quote(sheet.Name))
	}
	return listOf(names)
}

// sheetLook is what the first rows of a sheet that is not empty show.
type sheetLook struct {
	sheet  workbook.Sheet
	named  int  // how many of the wanted names its header has
	width  int  // of its widest row
	table  bool // it holds more than the few notes of a cover sheet
	headed bool // it plainly has a header
}

func lookAt(sheet workbook.Sheet, head []headRow, o *options) sheetLook {
	look, wanted := sheetLook{sheet: sheet}, newNameSet(o.evidence.Names)
	at, err := locateHeader(head, wanted)
	for _, row := range head {
		look.width = max(look.width, row.extent)
		if o.columns.names == nil && (row.filled > 1 || row.line == head[at].line) {
			look.named = max(look.named, wanted.count(row.cells))
		}
	}
	dense := len(head) > 1 && median(head, func(r headRow) int { return r.filled }) > 1
	look.table = len(head) == headRows || dense || err == nil && head[at].filled > 1 && at+1 < len(head)
	look.headed = err == nil && standsOut(head[at:])
	return look
}

// fittingSheets returns the sheets that could fill the table. Where some have names that the job
// wants, those are the ones with over half as many as the best, and otherwise any table. So could a
// sheet that goes on as wide without a header, and that of the last good run.
func fittingSheets(book *workbook.Workbook, sheets []workbook.Sheet, o *options) ([]workbook.Sheet, error) {
	var looks []sheetLook
	var best sheetLook
	for _, sheet := range sheets {
		head, err := sheetHead(book, sheet, o.HeaderLine)
		if err != nil {
			return nil, err
		}
		if len(head) == 0 {
			continue
		}
		look := lookAt(sheet, head, o)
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
		if fits || continues || look.sheet.Name == o.evidence.Part {
			fitting = append(fitting, look.sheet)
		}
	}
	return fitting, nil
}

// sheetHead returns a sheet's first rows from a line on, all as wide as the widest.
func sheetHead(book *workbook.Workbook, sheet workbook.Sheet, from int64) ([]headRow, error) {
	content, err := sheet.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var head []headRow
	rows, width, size := book.Rows(content), 0, 0
	for len(head) < headRows && size < headBytes {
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
		head[i].cells = append(head[i].cells, make([]string, width-len(head[i].cells))...)
	}
	return head, nil
}
