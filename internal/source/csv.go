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

// sepLine is how Excel is told a file's separator.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*(\r\n|\r|\n|$)`)

// readCSVHead reads until it has enough rows to judge by, and takes a sep= line off the buffer.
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
		if len(head.rows) == headRows || r.in.stopped() || len(data) > MaxRecord ||
			len(head.rows) > 0 && (len(data) >= headBytes || stalled) {
			return head, nil
		}
		if stalled {
			size /= 2
		}
	}
}

func (r *reader) startCSV(ctx context.Context, in *buffer, k kind, o *options, slow bool) error {
	in, text := decode(in, o.charset)
	in.slow, r.in = slow, in
	head, err := r.readCSVHead(ctx, k, o)
	if err != nil {
		return err
	}
	if other := otherFormat(in.data()); other != "" && o.format == "" {
		return errorAt(r.line, "this is not CSV: %s", other)
	}
	text.lineEnd = head.lineEnd
	r.split, r.check = &head.dialect, text.check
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
	r.layout.Padded = head.isPadded(in.data(), t.header)
	if t.skipped > 0 {
		above := in.data()[:head.ends[t.skipped-1]]
		if err := text.check(above, r.line); err != nil {
			return err
		}
		r.use(span{size: len(above), lines: int64(bytes.Count(above, []byte{head.lineEnd}))})
	}
	r.adopt(t, fmt.Sprintf("csv, separator %q", head.separator))
	r.layout.Picks, r.layout.Margin, r.layout.Asides = t.picks, t.margin, t.asides
	head.asides = &t.asides
	r.notes = func(records []byte) []string {
		last := fieldSplitter{dialect: head.dialect}
		// What is narrower than the table is a reject, or the last line of a quoted value.
		if width, _, _ := last.split(records[bytes.LastIndexByte(records, head.lineEnd)+1:], 2*MaxFields); width < t.margin+len(t.fields) {
			return nil
		}
		return footerNote(r.name, newHeadRow(0, last.values[t.margin:]), len(t.fields))
	}
	r.layout.Width, err = rowWidth(head.rows[t.skipped:], t, o.columns)
	// How the bytes are read is as much a part of the content as they are.
	_, _ = fmt.Fprintf(&r.digest, "%q", head.separator)
	return err
}

// adopt puts a table's fields in the layout.
func (r *reader) adopt(t table, format string) {
	r.layout.Fields, r.layout.Summary, r.layout.Doubt = t.fields, format+", "+t.summary, t.doubt
	for _, hint := range t.hints {
		r.hint(hint)
	}
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"[^"]*"\s*:`)
	htmlStart = regexp.MustCompile(`^(?i)\s*<(!doctype html|html[\s>])`)
	xmlStart  = regexp.MustCompile(`^\s*<\?xml\s`)
)

// otherFormat says what to do with text that plainly starts as another format does, or returns "".
func otherFormat(data []byte) string {
	const enough = 512
	switch data = data[:min(len(data), enough)]; {
	case jsonStart.Match(data):
		return "it looks like JSON; add --format json"
	case xmlStart.Match(data):
		return "it looks like XML; add --format xml"
	case htmlStart.Match(data):
		return "it looks like a web page, as a failed download or login leaves; get the file again"
	}
	return ""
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
