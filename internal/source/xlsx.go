package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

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
	sheet, head, err := r.pickSheet(book, f.options)
	if err != nil {
		return err
	}
	t, err := findTable(head, f.options)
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
	rows, frames := book.Rows(r.counted), sheetFramer{layout: r.layout, table: t, left: &r.leftOut}
	from := f.options.HeaderLine
	if t.skipped > 0 {
		from = head[t.skipped-1].line + 1
	}
	r.startFrames(int(min(sheet.Size(), readSize)), false, func(out *framer) (err error) {
		frames.out = out
		frames.merges, err = f.merges(sheet)
		if err == nil {
			err = frames.run(rows, from)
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

// nextRow passes over rows that hold nothing but spaces.
func nextRow(rows *workbook.Rows) (workbook.Row, error) {
	for {
		row, err := rows.Next()
		if err != nil || row.Fault != "" || slices.ContainsFunc(row.Values, isFilled) {
			return row, err
		}
	}
}

// sheetFramer turns the rows of a sheet into frames.
type sheetFramer struct {
	out    *framer
	layout Layout
	table  table
	merges workbook.Merges
	left   *leftOut

	// footer holds a total and the rows after it, with their frames, until a record shows that
	// they are not the last.
	footer []headRow
	held   [][]byte

	values []record.Value
	body   []byte
}

// run frames the rows from a line on.
func (s *sheetFramer) run(rows *workbook.Rows, from int64) error {
	header := newKnownHeader(s.table.cells, nil)
	for {
		row, err := nextRow(rows)
		switch {
		case errors.Is(err, io.EOF):
			s.left.footer = s.footer
			return nil
		case err != nil:
			return err
		case row.Number < from:
			continue
		}
		first, others := firstCell(row.Values)
		named := header.has(first)
		if !named && mayBeName(first) {
			second, _ := firstCell(others)
			named = header.has(second)
		}
		if named {
			if header.repeats(sheetRow(row)) {
				s.left.headers.add(row.Number)
				continue
			}
			if err := header.checkNotOther(sheetRow(row)); err != nil {
				return err
			}
		}
		if len(s.footer) > 0 || s.table.totals.suspects(first) {
			err = s.hold(row)
		} else {
			err = s.out.write(row.Number, s.encode(row))
		}
		if err != nil {
			return err
		}
	}
}

// hold adds a row to the footer, and writes what that shows to be records.
func (s *sheetFramer) hold(row workbook.Row) error {
	s.footer = append(s.footer, sheetRow(row))
	s.held = append(s.held, bytes.Clone(s.encode(row)))
	totals := s.table.totals
	for len(s.footer) > 0 {
		if totals.holds(s.footer[0]) {
			if totals.continuesFooter(s.footer) {
				break
			}
			s.left.subtotals.add(s.footer[0].line)
		}
		if err := s.out.write(s.footer[0].line, s.held[0]); err != nil {
			return err
		}
		s.footer, s.held = s.footer[1:], s.held[1:]
	}
	return nil
}

// encode returns the body of a row's frame, which holds until the next call.
func (s *sheetFramer) encode(row workbook.Row) []byte {
	l := &s.layout
	width := l.extent()
	switch {
	case l.Picks == nil && len(row.Values) > width && slices.ContainsFunc(row.Values[width:], isFilled):
		row.Fault = fmt.Sprintf("the row has a value in column %d, and the header ends at column %d",
			len(row.Values), width)
	case slices.ContainsFunc(row.Values[:min(l.Margin, len(row.Values))], isFilled):
		row.Fault = leftOfTable
	}
	s.merges.Fill(&row, width)
	s.values = append(s.values[:0], record.Value{Kind: record.Text, Data: []byte(row.Fault)})
	if l.Picks == nil && len(row.Values) >= width {
		s.values = append(s.values, row.Values[l.Margin:width]...)
	}
	for i := len(s.values) - 1; i < len(l.Fields); i++ {
		value := record.Value{Kind: record.Text}
		if column := l.column(i); column < len(row.Values) {
			value = row.Values[column]
		}
		s.values = append(s.values, value)
	}
	s.body = AppendRow(s.body[:0], s.values)
	return s.body
}

func sheetRow(row workbook.Row) headRow {
	cells := newHeadRow(row.Number, row.Values)
	cells.unsaved = row.Fault != ""
	return cells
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

// firstCell returns the first cell that is not empty, and those after it.
func firstCell(values []record.Value) (cell []byte, others []record.Value) {
	for i, value := range values {
		if cell = bytes.TrimSpace(value.Data); len(cell) > 0 {
			return cell, values[i+1:]
		}
	}
	return nil, nil
}
