package source

import (
	"bytes"
	"fmt"
	"slices"
)

// separators are those that a file is tried with, the least likely to be mere text first.
var separators = []string{"\t", ";", "|", ","}

// csvHead is the start of a file as one dialect reads it.
type csvHead struct {
	dialect
	rows      []headRow
	ends      []int // where each row ends, with its line end
	malformed int
}

// isPadded reports whether a space follows every separator of one of the rows of data.
func (h csvHead) isPadded(data []byte, at int) bool {
	if at >= len(h.rows) {
		return false
	}
	row := bytes.TrimRight(data[:h.ends[at]], "\r\n")
	row = bytes.TrimSuffix(row[bytes.LastIndexByte(row, h.lineEnd)+1:], h.separator)
	spaced := bytes.Count(row, append(slices.Clip(h.separator), ' '))
	return spaced > 0 && spaced == bytes.Count(row, h.separator)
}

// readHead splits the first whole rows of data, which starts at line.
func (d dialect) readHead(data []byte, line int64, ended bool) csvHead {
	head, fields := csvHead{dialect: d}, fieldSplitter{dialect: d}
	for at := 0; at < len(data) && len(head.rows) < headRows; {
		row := d.nextRow(data[at:])
		if row.unclosed || !row.terminated && !ended {
			break
		}
		if raw := data[at : at+row.end]; !d.isEmpty(raw) {
			fields.values = fields.values[:0]
			if _, _, malformed := fields.split(raw, 2*MaxFields); malformed > 0 {
				head.malformed++
			}
			head.rows, head.ends = append(head.rows, newHeadRow(line, fields.values)), append(head.ends, at+row.size)
		}
		at, line = at+row.size, line+row.breaks+1
	}
	return head
}

// commonWidth returns the number of fields that most rows have, and how many do. Of two that are
// as common, the one that comes first wins.
func commonWidth(rows []headRow, least int) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[len(row.cells)]++
	}
	for _, row := range rows {
		if n := len(row.cells); n >= least && counts[n] > count {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// endsWithLoneCR judges by the first line end that is not in quotes.
func endsWithLoneCR(data []byte) bool {
	quoted := false
	for i, c := range data {
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\n' && !quoted:
			return false
		case c == '\r' && !quoted:
			rest := bytes.TrimLeft(data[i:], "\r")
			return len(rest) > 0 && rest[0] != '\n'
		}
	}
	return bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') >= 0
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

// fit rates how well a separator makes a table of the first rows of data, or returns 0 if it makes
// none. It also returns the table's width.
func (h csvHead) fit(data []byte, usual string) (score, width int) {
	width, count := commonWidth(h.rows, 2)
	if count == 0 {
		return 0, 0
	}
	split := 0
	for _, row := range h.rows {
		split += min(len(row.cells)-1, 1)
	}
	// A first row that is not split is a title, or the header of one column whose values hold the
	// separator.
	if len(h.rows[0].cells) == 1 {
		below := data[h.ends[0]:h.ends[len(h.ends)-1]]
		commas := h.separator[0] == ',' && width == 2 && h.rows[1].line == h.rows[0].line+1 && !standsOut(h.rows[1:]) &&
			(hasOnlyDecimalCommas(below) || bytes.Count(below, []byte(", ")) == bytes.Count(below, h.separator))
		if commas || count < 2 && 2*split <= len(h.rows) || usual == "\t" && h.separator[0] != '\t' {
			return 0, 0
		}
	}
	return max(2*count+split-2*h.malformed, 1), width
}

// sniff finds the separator that fits best, and of those the one that gives the most fields. usual
// is the one that the file's name or a flag suggests.
func sniff(data []byte, line int64, ended bool, candidates []string, usual string) csvHead {
	loneCR := endsWithLoneCR(data)
	var best csvHead
	bestScore, bestWidth := 0, 0
	for _, separator := range candidates {
		if !bytes.Contains(data, []byte(separator)) {
			continue
		}
		head := newDialect(separator, loneCR).readHead(data, line, ended)
		score, width := head.fit(data, usual)
		wider := width > bestWidth && (separator != "," || !hasOnlyDecimalCommas(data[:head.ends[len(head.ends)-1]]))
		if score > bestScore || score == bestScore && wider {
			best, bestScore, bestWidth = head, score, width
		}
	}
	if bestScore > 0 {
		return best
	}
	best = newDialect(usual, loneCR).readHead(data, line, ended)
	if _, count := commonWidth(best.rows, 2); candidates != nil && count > 1 {
		return newDialect("\t", loneCR).readHead(data, line, ended) // one column, whose values have commas
	}
	return best
}

// delimitedHint says so if lines are plainly the rows of a table.
func delimitedHint(data []byte, ended bool) string {
	const enough = 5 // rows; each of many small files must not pay for more
	end, rows := 0, 0
	for ; rows < enough && end < len(data); rows++ {
		_, size, terminated := nextLine(data[end:])
		if !terminated && !ended {
			break
		}
		end += size
	}
	if rows < 2 {
		return ""
	}
	head := sniff(data[:end], 1, true, separators, ",")
	width, count := commonWidth(head.rows, 2)
	// Prose and logs have commas too, but with a space after them.
	prose := head.separator[0] == ',' && width == 2 && bytes.Contains(data[:end], []byte(", "))
	if count < 2 || count < len(head.rows) || prose {
		return ""
	}
	return fmt.Sprintf("it is read as plain lines, though they look like %d fields separated by %q; add --format csv to read the fields, or --format lines to silence this", width, head.separator)
}
