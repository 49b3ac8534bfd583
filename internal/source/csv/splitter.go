package csv

import (
	"bytes"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
)

// splitter finds where the records of a CSV file end, and passes over its other rows.
type splitter struct {
	dialect
	header  *header.Known
	totals  header.Totals
	strays  *strayCheck // nil with --quote always
	leftOut header.LeftOut
}

func (c *splitter) Extend(s *cutter.Span, data []byte, line int64, ended bool, limit source.Limit) error {
	for !s.Full && s.Size < len(data) {
		rest, at := data[s.Size:], line+s.Lines
		row := c.nextRow(rest)
		switch {
		case row.unclosed && (row.stray || ended || row.end > source.MaxRecord):
			return c.unclosedError(rest[:row.end], at+row.breaks)
		case row.end > source.MaxRecord || row.size > 2*source.MaxRecord:
			return source.TooLong(at)
		case !row.terminated && !ended:
			return nil
		}
		raw := rest[:row.end]
		if row.spans && c.strays != nil {
			if err := c.strays.check(raw, at); err != nil {
				return err
			}
		}
		if c.isEmpty(raw) {
			skip(s, row)
			continue
		}
		first, others := c.firstCell(raw)
		if named := c.header.Has(first); named || header.MayBeName(first) && c.startsWithName(others) {
			cells := c.cells(raw, at)
			if named && c.header.Repeats(cells) {
				c.leftOut.Headers.Add(at)
				skip(s, row)
				continue
			}
			if err := c.header.CheckNotOther(cells); err != nil {
				return err
			}
		}
		if c.totals.Suspects(first) && c.totals.Holds(c.cells(raw, at)) {
			footer, known := c.footer(rest, at, ended)
			if !known {
				return nil
			}
			if footer != nil {
				c.endWith(s, footer, rest)
				return nil
			}
			c.leftOut.Subtotals.Add(at)
		}
		s.Take(s.Size+row.end, s.Size+row.size, row.breaks+1, limit)
	}
	return nil
}

// noteLast keeps the last row of a cut, which may be the table's last.
func (c *splitter) noteLast(records []byte) {
	last, table := c.cells(records[bytes.LastIndexByte(records, c.lineEnd)+1:], 0), c.leftOut.Table
	c.leftOut.Last = header.Row{}
	if len(last.Cells) >= table.Extent() { // else it is a reject, or the last line of a quoted value
		last.Cells = last.Cells[table.Margin:]
		c.leftOut.Last = last
	}
}

func (c *splitter) startsWithName(cells []byte) bool {
	first, _ := c.firstCell(cells)
	return c.header.Has(first)
}

func skip(s *cutter.Span, row rowEnd) {
	s.Size += row.size
	s.Lines += row.breaks + 1
}

// endWith passes over a footer, which is all the rest of the file. A parser would take its rows for
// records, so a span that has records ends before it.
func (c *splitter) endWith(s *cutter.Span, footer []header.Row, rest []byte) {
	if s.Records > 0 {
		s.Full = true
		return
	}
	c.leftOut.Footer = footer
	s.Size += len(rest)
	s.Lines += int64(bytes.Count(rest, []byte{c.lineEnd}))
}

// footer returns the rows of data, which starts with a total at line, if they are the file's footer.
// It may take more data to know.
func (c *splitter) footer(data []byte, line int64, ended bool) (rows []header.Row, known bool) {
	for at := 0; at < len(data); {
		row := c.nextRow(data[at:])
		switch {
		case at+row.size > header.MaxBytes || row.stray || row.unclosed && ended:
			return nil, true
		case !row.terminated && !ended:
			return nil, false
		}
		if raw := data[at : at+row.end]; !c.isEmpty(raw) {
			rows = append(rows, c.cells(raw, line))
			if row.spans || !c.totals.ContinuesFooter(rows) {
				return nil, true
			}
		}
		at, line = at+row.size, line+row.breaks+1
	}
	return rows, ended
}

func (d *dialect) unclosedError(row []byte, line int64) error {
	return source.ErrorAt(line, `a quote opens here and is never closed; close it, write a quote that is part of a `+
		`quoted value as "", or add --quote none if the file's quotes are plain text%s`, d.escapeAdvice(row))
}

// cells splits one row, for the few that may not be records.
func (d *dialect) cells(row []byte, line int64) header.Row {
	fields := fieldSplitter{dialect: *d}
	fields.split(bytes.TrimPrefix(row, []byte(cutter.ByteOrderMark)), 2*source.MaxFields)
	return header.NewRow(line, fields.values)
}

// firstCell returns roughly the first cell of a row that is not empty, and what follows it. It is
// asked of every row, so it takes any separator for the cell's end, also one in quotes.
func (d *dialect) firstCell(row []byte) (cell, rest []byte) {
	if len(row) > 0 && row[0] == cutter.ByteOrderMark[0] {
		row = bytes.TrimPrefix(row, []byte(cutter.ByteOrderMark))
	}
	from, separator := 0, d.separator[0]
	for from < len(row) && (row[from] <= '"' || row[from] == separator) {
		from++
	}
	next := cutter.IndexNear(row, from, separator)
	end := next
	for end > from && row[end-1] <= '"' {
		end--
	}
	return row[from:end], row[min(next+len(d.separator), len(row)):]
}
