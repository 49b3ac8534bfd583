package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
	"github.com/towline/towline/internal/source/xlsx/workbook"
)

// nextRow passes over rows that hold nothing but spaces.
func nextRow(rows *workbook.Rows) (workbook.Row, error) {
	for {
		row, err := rows.Next()
		if err != nil || row.Fault != "" || slices.ContainsFunc(row.Values, header.IsFilled) {
			return row, err
		}
	}
}

// rowFramer turns the rows of a sheet into frames.
type rowFramer struct {
	out     *cutter.Framer
	table   header.Table
	merges  workbook.Merges
	leftOut header.LeftOut

	// footer holds a total and the rows after it, with their frames, until a record shows that
	// they are not the last.
	footer []header.Row
	held   [][]byte

	values []record.Value
	body   []byte
}

// run frames the rows from a line on.
func (s *rowFramer) run(rows *workbook.Rows, from int64) error {
	known := header.NewKnown(s.table.Cells, nil)
	for {
		row, err := nextRow(rows)
		switch {
		case errors.Is(err, io.EOF):
			s.leftOut.Footer = s.footer
			return nil
		case err != nil:
			return err
		case row.Number < from:
			continue
		}
		first, others := firstCell(row.Values)
		named := known.Has(first)
		if !named && header.MayBeName(first) {
			second, _ := firstCell(others)
			named = known.Has(second)
		}
		if named {
			if known.Repeats(sheetRow(row)) {
				s.leftOut.Headers.Add(row.Number)
				continue
			}
			if err := known.CheckNotOther(sheetRow(row)); err != nil {
				return err
			}
		}
		if len(s.footer) > 0 || s.table.Totals.Suspects(first) {
			err = s.hold(row)
		} else {
			err = s.out.Write(row.Number, s.encode(row))
		}
		if err != nil {
			return err
		}
	}
}

// hold adds a row to the footer, and writes what that shows to be records.
func (s *rowFramer) hold(row workbook.Row) error {
	s.footer = append(s.footer, sheetRow(row))
	s.held = append(s.held, bytes.Clone(s.encode(row)))
	totals := s.table.Totals
	for len(s.footer) > 0 {
		if totals.Holds(s.footer[0]) {
			if totals.ContinuesFooter(s.footer) {
				break
			}
			s.leftOut.Subtotals.Add(s.footer[0].Line)
		}
		if err := s.out.Write(s.footer[0].Line, s.held[0]); err != nil {
			return err
		}
		s.footer, s.held = s.footer[1:], s.held[1:]
	}
	return nil
}

// encode returns the body of a row's frame, which holds until the next call.
func (s *rowFramer) encode(row workbook.Row) []byte {
	t := &s.table
	width := t.Extent()
	switch {
	case t.Picks == nil && len(row.Values) > width && slices.ContainsFunc(row.Values[width:], header.IsFilled):
		row.Fault = fmt.Sprintf("the row has a value in column %d, and the header ends at column %d",
			len(row.Values), width)
	case slices.ContainsFunc(row.Values[:min(t.Margin, len(row.Values))], header.IsFilled):
		row.Fault = header.LeftOfTable
	}
	s.merges.Fill(&row, width)
	s.values = append(s.values[:0], record.Value{Kind: record.Text, Data: []byte(row.Fault)})
	if t.Picks == nil && len(row.Values) >= width {
		s.values = append(s.values, row.Values[t.Margin:width]...)
	}
	for i := len(s.values) - 1; i < len(t.Fields); i++ {
		value := record.Value{Kind: record.Text}
		if column := t.Column(i); column < len(row.Values) {
			value = row.Values[column]
		}
		s.values = append(s.values, value)
	}
	s.body = source.AppendRow(s.body[:0], s.values)
	return s.body
}

func sheetRow(row workbook.Row) header.Row {
	cells := header.NewRow(row.Number, row.Values)
	cells.Unsaved = row.Fault != ""
	return cells
}

// lastRow returns the cells of the last of some frames.
func lastRow(frames []byte) header.Row {
	var body []byte
	for size := 0; len(frames) > 0; frames = frames[size:] {
		_, body, size = cutter.NextFrame(frames)
	}
	values, _, _ := source.ReadRow(nil, body)
	return header.NewRow(0, values[1:])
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
