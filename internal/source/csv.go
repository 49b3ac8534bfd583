package source

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// headPatience is how long a slow source gets to show more of its first rows.
const headPatience = time.Second

// separators are those that a file is tried with, the least likely to be mere text first.
var separators = []string{"\t", ";", "|", ","}

// sepLine is how Excel is told a file's separator.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*(\r\n|\r|\n|$)`)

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

// sniff finds the separator that gives the most rows the same number of fields, and of those the
// one that gives the most fields. A file that none of them splits is read with usual.
func sniff(data []byte, line int64, ended bool, candidates []string, usual string) csvHead {
	loneCR := endsWithLoneCR(data)
	var best csvHead
	bestWidth, bestCount := 0, 0
	for _, separator := range candidates {
		if !bytes.Contains(data, []byte(separator)) {
			continue
		}
		head := newDialect(separator, loneCR).readHead(data, line, ended)
		width, count := commonWidth(head.rows, 2)
		split := 0
		for _, row := range head.rows {
			split += min(len(row.cells)-1, 1)
		}
		// Under a first row that it does not split, a separator must make a plain table: values
		// of a single column may hold it too.
		if count == 0 || len(head.rows[0].cells) == 1 && (count < 2 && 2*split <= len(head.rows) || usual == "\t" && separator != usual) {
			continue
		}
		count = 2*count - head.malformed
		wider := width > bestWidth && (separator != "," || !hasOnlyDecimalCommas(data[:head.ends[len(head.ends)-1]]))
		if bestWidth == 0 || count > bestCount || count == bestCount && wider {
			best, bestWidth, bestCount = head, width, count
		}
	}
	if bestWidth == 0 {
		return newDialect(usual, loneCR).readHead(data, line, ended)
	}
	return best
}

// readCSVHead reads until it has enough rows to judge by, and takes a sep= line off the window.
func (r *reader) readCSVHead(ctx context.Context, k kind, o *options) (csvHead, error) {
	candidates, usual := separators, ","
	if k.extension == ".tsv" || k.extension == ".tab" {
		usual = "\t"
	}
	for size := readSize / 4; ; size = 2 * max(size, len(r.in.data())) {
		had := len(r.in.data())
		if err := r.in.fill(ctx, size, headPatience, had == 0); err != nil {
			return csvHead{}, err
		}
		data := r.in.data()
		stalled := len(data) < size
		if match := sepLine.FindSubmatch(data[:min(len(data), 2*MaxFields)]); match != nil && r.line == 1 {
			candidates, usual = nil, string(match[1])
			r.use(span{size: len(match[0]), lines: 1})
			data = r.in.data()
		}
		if o.delimiter != "" {
			candidates, usual = nil, o.delimiter
		}
		head := sniff(data, r.line, r.in.ended(), candidates, usual)
		if len(head.rows) == headRows || r.in.err != nil || len(data) > MaxRecord ||
			len(head.rows) > 0 && (len(data) >= headBytes || stalled) {
			return head, nil
		}
		if stalled {
			size /= 2
		}
	}
}

func (r *reader) startCSV(ctx context.Context, in *window, k kind, o *options, slow bool) error {
	in, text := decode(in, o.charset)
	in.slow, r.in = slow, in
	head, err := r.readCSVHead(ctx, k, o)
	if err != nil {
		return err
	}
	text.lineEnd = head.lineEnd
	r.split, r.check = head.dialect, text.check
	r.layout.Delimiter, r.layout.LoneCR = string(head.separator), head.lineEnd == '\r'
	if len(head.rows) == 0 {
		if _, err := r.measure(ctx, sampleLimit); err != nil {
			return err
		}
	} else if err := checkIsText(in.data()[:head.ends[0]], r.line); err != nil {
		return err
	}
	t, err := findTable(head.rows, o.columns)
	if err != nil {
		return err
	}
	r.layout.Padded = head.isPadded(in.data(), max(t.skipped-1, 0))
	if t.skipped > 0 {
		above := in.data()[:head.ends[t.skipped-1]]
		if err := text.check(above, r.line); err != nil {
			return err
		}
		r.use(span{size: len(above), lines: int64(bytes.Count(above, []byte{head.lineEnd}))})
	}
	r.adopt(t, fmt.Sprintf("csv, separator %q", head.separator))
	r.layout.Picks, r.layout.Margin = t.picks, t.margin
	r.notes = func(records []byte) []string {
		return totalNote(r.name, records[bytes.LastIndexByte(records, head.lineEnd)+1:])
	}
	r.layout.Width, err = rowWidth(head.rows[t.skipped:], t, o.columns)
	// How the bytes are read is as much a part of the content as they are.
	_, _ = fmt.Fprintf(&r.digest, "%q", head.separator)
	return err
}

// adopt puts a table's fields in the layout.
func (r *reader) adopt(t table, format string) {
	r.layout.Fields, r.layout.Summary = t.fields, format+", "+t.summary
	if t.hint != "" {
		r.hint(t.hint)
	}
}

// checkIsText explains a first row that no header could be.
func checkIsText(row []byte, line int64) error {
	switch {
	case bytes.HasPrefix(row, []byte(zipMagic)):
		return errorAt(line, "this is a workbook or a zip archive, not text; add --format xlsx, or name it .zip")
	case bytes.IndexByte(row, 0) >= 0:
		return errorAt(line, "the text holds zero bytes; if it is UTF-16, add --encoding utf-16le")
	}
	return nil
}

// rowWidth returns Layout.Width, given the first rows below the header.
func rowWidth(rows []headRow, t table, named columns) (int, error) {
	needed := max(t.margin+len(t.fields), named.width)
	if t.picks != nil {
		needed = max(needed, slices.Max(t.picks)+1)
	}
	width, count := commonWidth(rows, 1)
	if width == 0 {
		return needed, nil
	}
	first := rows[slices.IndexFunc(rows, func(r headRow) bool { return len(r.cells) == width })]
	extent := median(rows, func(r headRow) int { return r.extent })
	switch {
	case t.picks == nil && 2*count <= len(rows):
		return needed, nil
	case named.names != nil && width < needed:
		return 0, errorAt(first.line, "the rows have %d fields, and --columns needs %d; check it, and --delimiter", width, needed)
	case named.width > 0 && extent > needed:
		return 0, errorAt(first.line, "the rows have %d fields, and --columns names %d; name all, or pick some by position: --columns sku=1,price=7", width, needed)
	case width < needed || named.names == nil && extent > needed:
		return needed, nil
	}
	return width, nil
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
