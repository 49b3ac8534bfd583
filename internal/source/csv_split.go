package source

import "bytes"

// csvSplitter finds where the records of a CSV file end, and passes over its other rows.
type csvSplitter struct {
	dialect
	header *knownHeader
	totals totals
	strays *strayCheck // nil with --quote always
}

func (c *csvSplitter) extend(s *span, data []byte, line int64, ended bool, limit Limit) error {
	for !s.full && s.size < len(data) {
		rest, at := data[s.size:], line+s.lines
		row := c.nextRow(rest)
		switch {
		case row.unclosed && (row.stray || ended || row.end > MaxRecord):
			return c.unclosedError(rest[:row.end], at+row.breaks)
		case row.end > MaxRecord || row.size > 2*MaxRecord:
			return tooLong(at)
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
			s.skip(row)
			continue
		}
		first, others := c.firstCell(raw)
		if named := c.header.has(first); named || mayBeName(first) && c.startsWithName(others) {
			cells := c.cells(raw, at)
			if named && c.header.repeats(cells) {
				s.leftOut.headers.add(at)
				s.skip(row)
				continue
			}
			if err := c.header.checkNotOther(cells); err != nil {
				return err
			}
		}
		total := c.totals.suspects(first) && c.totals.holds(c.cells(raw, at))
		if total {
			footer, known := c.footer(rest, at, ended)
			if !known {
				return nil
			}
			if footer != nil {
				s.endWith(footer, rest, c.lineEnd)
				return nil
			}
		}
		before := s.records
		s.take(s.size+row.end, s.size+row.size, row.breaks+1, limit)
		if total && s.records > before {
			s.leftOut.subtotals.add(at)
		}
	}
	return nil
}

func (c *csvSplitter) startsWithName(cells []byte) bool {
	first, _ := c.firstCell(cells)
	return c.header.has(first)
}

func (s *span) skip(row csvRow) {
	s.size += row.size
	s.lines += row.breaks + 1
}

// endWith passes over a footer, which is all the rest of the file. A parser would take its rows for
// records, so a span that has records ends before it.
func (s *span) endWith(footer []headRow, rest []byte, lineEnd byte) {
	if s.records > 0 {
		s.full = true
		return
	}
	s.leftOut.footer = footer
	s.size += len(rest)
	s.lines += int64(bytes.Count(rest, []byte{lineEnd}))
}

// footer returns the rows of data, which starts with a total at line, if they are the file's footer.
// It may take more data to know.
func (c *csvSplitter) footer(data []byte, line int64, ended bool) (rows []headRow, known bool) {
	for at := 0; at < len(data); {
		row := c.nextRow(data[at:])
		switch {
		case at+row.size > headBytes || row.stray || row.unclosed && ended:
			return nil, true
		case !row.terminated && !ended:
			return nil, false
		}
		if raw := data[at : at+row.end]; !c.isEmpty(raw) {
			rows = append(rows, c.cells(raw, line))
			if row.spans || !c.totals.continuesFooter(rows) {
				return nil, true
			}
		}
		at, line = at+row.size, line+row.breaks+1
	}
	return rows, ended
}

func (d *dialect) unclosedError(row []byte, line int64) error {
	return errorAt(line, `a quote opens here and is never closed; close it, write a quote that is part of a `+
		`quoted value as "", or add --quote none if the file's quotes are plain text%s`, d.escapeAdvice(row))
}

// cells splits one row, for the few that may not be records.
func (d *dialect) cells(row []byte, line int64) headRow {
	fields := fieldSplitter{dialect: *d}
	fields.split(bytes.TrimPrefix(row, []byte(byteOrderMark)), 2*MaxFields)
	return newHeadRow(line, fields.values)
}

// firstCell returns roughly the first cell of a row that is not empty, and what follows it. It is
// asked of every row, so it takes any separator for the cell's end, also one in quotes.
func (d *dialect) firstCell(row []byte) (cell, rest []byte) {
	if len(row) > 0 && row[0] == byteOrderMark[0] {
		row = bytes.TrimPrefix(row, []byte(byteOrderMark))
	}
	from, separator := 0, d.separator[0]
	for from < len(row) && (row[from] <= '"' || row[from] == separator) {
		from++
	}
	next := indexNear(row, from, separator)
	end := next
	for end > from && row[end-1] <= '"' {
		end--
	}
	return row[from:end], row[min(next+len(d.separator), len(row)):]
}
