package csv

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
)

// separators are those that a file is tried with, the least likely to be mere text first.
var separators = []string{"\t", ";", "|", ","}

// fileHead is the start of a file as one dialect reads it.
type fileHead struct {
	dialect
	rows      []header.Row
	raw       [][]byte // each row's bytes
	ends      []int    // where each row ends, with its line end
	malformed int
	unclosed  error // about the first quote that is never closed
}

// isPadded reports whether the file has a space after each separator, by its header and, where
// that is too little to go by, most of its records. One stray character changes neither.
func (h fileHead) isPadded(t header.Table) bool {
	lead := 0 // of the rows that are spaced over those that are not
	for _, row := range h.raw[t.Skipped:] {
		switch row = bytes.TrimSuffix(row, h.separator); {
		case !bytes.Contains(row, h.separator):
		case h.isSpaced(row):
			lead++
		case bytes.IndexByte(row, h.lineEnd) < 0:
			lead--
		}
	}
	if t.Skipped == 0 {
		return lead > 0
	}
	names := bytes.TrimSuffix(h.raw[t.HeaderAt], h.separator)
	cells := bytes.Split(names, h.separator)[1:]
	startsSpaced := func(cell []byte) bool {
		name := bytes.TrimLeftFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		return slices.Contains(cell[:len(cell)-len(name)], ' ')
	}
	return len(cells) > 1 && h.isSpaced(names) || lead >= 0 && slices.ContainsFunc(cells, startsSpaced)
}

// readHead splits the first whole rows of data, which starts at line. A row whose quote is never
// closed counts as its first line, so that the rows below it still show the separator.
func (d dialect) readHead(data []byte, line int64, ended bool) fileHead {
	head, fields := fileHead{dialect: d}, fieldSplitter{dialect: d}
	for at := 0; at < len(data) && len(head.rows) < header.MaxRows; {
		row := d.nextRow(data[at:])
		if row.stray || row.unclosed && ended {
			if head.unclosed == nil {
				head.unclosed = d.unclosedError(data[at:at+row.end], line+row.breaks)
			}
			end := indexOrEnd(data[at:], 0, d.lineEnd)
			row = rowEnd{end: end, size: min(end+1, len(data)-at), terminated: true}
		}
		if !row.terminated && !ended {
			break
		}
		if raw := data[at : at+row.end]; !d.isEmpty(raw) {
			fields.values = fields.values[:0]
			if _, _, malformed := fields.split(raw, 2*source.MaxFields); malformed > 0 {
				head.malformed++
			}
			head.rows = append(head.rows, header.NewRow(line, fields.values))
			head.raw, head.ends = append(head.raw, raw), append(head.ends, at+row.size)
		}
		at, line = at+row.size, line+row.breaks+1
	}
	return head
}

// commonWidth returns the number of fields that most rows have, and how many do. Of two that are
// as common, the one that comes first wins.
func commonWidth(rows []header.Row, least int) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[len(row.Cells)]++
	}
	for _, row := range rows {
		if n := len(row.Cells); n >= least && counts[n] > count {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// findLineEnd returns \r if most of the first lines end with that alone, and else \n. Line ends in
// quotes count only where there are no others.
func findLineEnd(data []byte, unquoted bool) byte {
	if bytes.IndexByte(data, '\r') < 0 {
		return '\n'
	}
	if bytes.IndexByte(data, '\n') < 0 {
		return '\r'
	}
	const enough = 5
	quoted, returns, feeds := false, 0, 0
	for i := 0; i < len(data) && returns+feeds < enough; i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted && !unquoted
		case quoted:
		case c == '\n':
			feeds++
		case c == '\r' && i+1 < len(data) && data[i+1] != '\r' && data[i+1] != '\n':
			returns++
		}
	}
	if returns > feeds && (returns > 1 || bytes.Count(data, []byte{'\n'}) == 1) {
		return '\r'
	}
	return '\n'
}

// hasOnlyDecimalCommas reports whether every comma stands between digits.
func hasOnlyDecimalCommas(data []byte) bool {
	isDigit := func(i int) bool { return i >= 0 && i < len(data) && data[i] >= '0' && data[i] <= '9' }
	for i, c := range data {
		if c == ',' && (!isDigit(i-1) || !isDigit(i+1)) {
			return false
		}
	}
	return true
}

// score rates how well a separator makes a table of the first rows of data, or returns 0 if it makes
// none. It also returns the table's width.
func (h fileHead) score(data []byte, usual string) (score, width int) {
	width, count := commonWidth(h.rows, 2)
	if count == 0 {
		return 0, 0
	}
	split := 0
	for _, row := range h.rows {
		split += min(len(row.Cells)-1, 1)
	}
	// A first row that is not split is a title, or the header of one column whose values hold the
	// separator.
	if len(h.rows[0].Cells) == 1 {
		below := data[h.ends[0]:h.ends[len(h.ends)-1]]
		commas := h.separator[0] == ',' && width == 2 && h.rows[1].Line == h.rows[0].Line+1 &&
			!header.IsPlainHeader(h.rows[1:]) &&
			(hasOnlyDecimalCommas(below) || bytes.Count(below, []byte(", ")) == bytes.Count(below, h.separator))
		if commas || count < 2 && 2*split <= len(h.rows) || usual == "\t" && h.separator[0] != '\t' {
			return 0, 0
		}
	}
	return max(2*count+split-2*h.malformed, 1), width
}

// detect finds the separator that fits best, and of those the one that gives the most fields. usual
// is the one that the file's name or a flag suggests.
func (d dialect) detect(data []byte, line int64, ended bool, candidates []string, usual string) fileHead {
	var best fileHead
	bestScore, bestWidth := 0, 0
	for _, separator := range candidates {
		if !bytes.Contains(data, []byte(separator)) {
			continue
		}
		head := d.separatedBy(separator).readHead(data, line, ended)
		score, width := head.score(data, usual)
		wider := width > bestWidth && (separator != "," || !hasOnlyDecimalCommas(data[:head.ends[len(head.ends)-1]]))
		if score > bestScore || score == bestScore && wider {
			best, bestScore, bestWidth = head, score, width
		}
	}
	if bestScore > 0 {
		return best
	}
	best = d.separatedBy(usual).readHead(data, line, ended)
	if _, count := commonWidth(best.rows, 2); candidates != nil && count > 1 {
		return d.separatedBy("\t").readHead(data, line, ended) // one column, whose values have commas
	}
	return best
}

// TableHint says so if lines are plainly the rows of a table.
func TableHint(data []byte, ended bool) string {
	const enough = 5 // rows; more would slow down a job of many small files
	end, rows := 0, 0
	for ; rows < enough && end < len(data); rows++ {
		_, size, terminated := cutter.NextLine(data[end:])
		if !terminated && !ended {
			break
		}
		end += size
	}
	if rows < 2 {
		return ""
	}
	head := dialect{lineEnd: findLineEnd(data[:end], false)}.detect(data[:end], 1, true, separators, ",")
	width, count := commonWidth(head.rows, 2)
	// Prose and logs have commas too, but with a space after them.
	prose := head.separator[0] == ',' && width == 2 && bytes.Contains(data[:end], []byte(", "))
	if count < 2 || count < len(head.rows) || prose {
		return ""
	}
	return fmt.Sprintf("it is read as plain lines, though they look like %d fields separated by %q; "+
		"add --format csv to read the fields, or --format lines to silence this", width, head.separator)
}
