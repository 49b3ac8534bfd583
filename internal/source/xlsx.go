package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/workbook"
)

// oleMagic starts an .xls file, and a workbook that has a password.
const oleMagic = "\xd0\xcf\x11\xe0"

// startSheet readies r to cut a workbook, whose bytes are in. Cells refer to texts and styles
// elsewhere in the file, so the streamer reads their values. Each frame is a record of the Rows
// format whose first value says why the row is rejected, or is empty.
func (f *file) startSheet(ctx context.Context, r *reader, in *buffer) error {
	if in.startsWith(oleMagic) {
		return errors.New("this is an old .xls workbook, or one with a password; save it as .xlsx without one")
	}
	disk, _ := f.origin.(diskFile)
	if in.from != io.Reader(r.counted) {
		disk.path = "" // the file holds the workbook compressed
	}
	archive, closer, err := openZip(ctx, disk, in)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, closer)
	book, err := workbook.Open(archive)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, book)
	sheet, head, err := r.pickSheet(book, f.options.Sheet)
	if err != nil {
		return err
	}
	t, err := findTable(head, f.options.columns)
	if err != nil {
		return err
	}
	r.adopt(t, fmt.Sprintf("xlsx, sheet %q", sheet.Name))
	content, err := sheet.Open()
	if err != nil {
		return err
	}
	r.counted, r.scale = &counter{from: content}, float64(f.Size())/float64(max(sheet.Size(), 1))
	_, _ = fmt.Fprintf(&r.digest, "%q", t.fields)
	r.notes = func(frames []byte) []string { return footerNote(r.name, lastRow(frames), len(t.fields)) }
	rows := book.Rows(r.counted)
	r.startFrames(int(min(sheet.Size(), readSize)), false, func(out *framer) error {
		merges, err := f.merges(sheet)
		if err == nil {
			err = frameRows(out, rows, &merges, t, &r.leftOut)
		}
		return errors.Join(err, content.Close())
	})
	return nil
}

// merges returns a sheet's merged cells. One that has none is looked through only once in a job.
func (f *file) merges(sheet workbook.Sheet) (m workbook.Merges, err error) {
	if !f.unmerged.Load() {
		m, err = sheet.Merges()
		f.unmerged.Store(err == nil && !m.Any())
	}
	return m, err
}

// pickSheet returns the sheet that is named, or else the first visible one that is not empty.
func (r *reader) pickSheet(book *workbook.Workbook, wanted string) (workbook.Sheet, []headRow, error) {
	var names, visible []string
	for _, sheet := range book.Sheets {
		if names = append(names, strconv.Quote(sheet.Name)); !sheet.Hidden {
			visible = append(visible, strconv.Quote(sheet.Name))
		}
	}
	if wanted != "" {
		at := slices.IndexFunc(book.Sheets, func(s workbook.Sheet) bool {
			return strings.EqualFold(strings.TrimSpace(s.Name), strings.TrimSpace(wanted))
		})
		if at < 0 {
			return workbook.Sheet{}, nil, fmt.Errorf("there is no sheet %q; --sheet takes one of %s", wanted, listOf(names))
		}
		head, err := sheetHead(book, book.Sheets[at])
		return book.Sheets[at], head, err
	}
	// A cover sheet has a few lines of notes in one column. It is taken if nothing better comes.
	picked := book.Sheets[max(slices.IndexFunc(book.Sheets, func(s workbook.Sheet) bool { return !s.Hidden }), 0)]
	var pickedHead []headRow
	for _, sheet := range book.Sheets {
		if sheet.Hidden && len(visible) > 0 {
			continue
		}
		head, err := sheetHead(book, sheet)
		if err != nil {
			return sheet, nil, err
		}
		isTable := len(head) == headRows || len(head) > 1 && median(head, func(r headRow) int { return r.filled }) > 1
		if isTable || len(head) > 0 && pickedHead == nil {
			picked, pickedHead = sheet, head
		}
		if isTable {
			break
		}
	}
	if pickedHead == nil && len(visible) < len(names) {
		r.hint("no visible sheet holds anything; --sheet takes one of " + listOf(names))
	} else if len(visible) > 1 {
		r.hint(fmt.Sprintf("only the sheet %q is read; --sheet takes one of %s", picked.Name, listOf(visible)))
	}
	return picked, pickedHead, nil
}

// nextRow passes over rows that hold nothing but spaces.
func nextRow(rows *workbook.Rows) (workbook.Row, error) {
	for {
		row, err := rows.Next()
		if err != nil || row.Fault != "" || slices.ContainsFunc(row.Values, isFilled) {
			return row, err
		}
	}
}

func sheetHead(book *workbook.Workbook, sheet workbook.Sheet) ([]headRow, error) {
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
		for _, value := range row.Values {
			size += len(value.Data)
		}
		head, width = append(head, newHeadRow(row.Number, row.Values)), max(width, len(row.Values))
	}
	for i := range head {
		head[i].cells = append(head[i].cells, make([]string, width-len(head[i].cells))...)
	}
	return head, nil
}

func frameRows(out *framer, rows *workbook.Rows, merges *workbook.Merges, t table, left *leftOut) error {
	var values []record.Value
	var body []byte
	width := t.margin + len(t.fields)
	if t.picks != nil {
		width = slices.Max(t.picks) + 1
	}
	for skip := t.skipped; ; skip-- {
		row, err := nextRow(rows)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case skip > 0:
			continue
		case t.asides.suspects(firstCell(row.Values)) && t.asides.holds(newHeadRow(row.Number, row.Values)):
			left.add(leftOut{rows: 1, first: row.Number})
			continue
		case t.picks == nil && len(row.Values) > width && slices.ContainsFunc(row.Values[width:], isFilled):
			row.Fault = fmt.Sprintf("the row has a value in column %d, and the header ends at column %d", len(row.Values), width)
		case slices.ContainsFunc(row.Values[:min(t.margin, len(row.Values))], isFilled):
			row.Fault = leftOfTable
		}
		merges.Fill(&row, width)
		values = append(values[:0], record.Value{Kind: record.Text, Data: []byte(row.Fault)})
		if t.picks == nil && len(row.Values) >= width {
			values = append(values, row.Values[t.margin:width]...)
		}
		for i := len(values) - 1; i < len(t.fields); i++ {
			column, value := t.margin+i, record.Value{Kind: record.Text}
			if t.picks != nil {
				column = t.picks[i]
			}
			if column < len(row.Values) {
				value = row.Values[column]
			}
			values = append(values, value)
		}
		body = AppendRow(body[:0], values)
		if err := out.write(row.Number, body); err != nil {
			return err
		}
	}
}

// lastRow returns the cells of the last of some frames.
func lastRow(frames []byte) headRow {
	var body []byte
	for size := 0; len(frames) > 0; frames = frames[size:] {
		_, body, size = nextFrame(frames)
	}
	values, _, _ := ReadRow(nil, body)
	return newHeadRow(0, values[1:])
}

// firstCell returns the first cell that is not empty.
func firstCell(values []record.Value) []byte {
	if at := slices.IndexFunc(values, isFilled); at >= 0 {
		return bytes.TrimSpace(values[at].Data)
	}
	return nil
}

type sheetParser struct {
	header  *record.Header
	records []record.Record
	values  []record.Value
	text    []byte // holds each record as a row of CSV, which is what a reject shows
}

func (p *sheetParser) Parse(data []byte, _ int64) ([]record.Record, error) {
	p.records, p.values, p.text = p.records[:0], p.values[:0], p.text[:0]
	for len(data) > 0 {
		line, body, size := nextFrame(data)
		from := len(p.values)
		var err error
		if p.values, _, err = ReadRow(p.values, body); err != nil || len(p.values) == from {
			return nil, errBadFrame
		}
		r := record.Record{Line: line, Header: p.header, Values: slices.Clip(p.values[from+1:]), Reject: string(p.values[from].Data)}
		start := len(p.text)
		p.text = appendCSV(p.text, r.Values)
		if r.Raw = slices.Clip(p.text[start:]); r.Reject != "" {
			r.Values = r.Values[:min(len(r.Values), 1)] // the others may be shifted
		}
		p.records = append(p.records, r)
		data = data[size:]
	}
	return p.records, nil
}

func needsQuotes(c byte) bool { return c <= ',' && (c == ',' || c == '"' || c == '\r' || c == '\n') }

func appendCSV(dst []byte, values []record.Value) []byte {
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind != record.Text || !slices.ContainsFunc(v.Data, needsQuotes) {
			dst = append(dst, v.Data...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range v.Data {
			if dst = append(dst, c); c == '"' {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '"')
	}
	return dst
}
