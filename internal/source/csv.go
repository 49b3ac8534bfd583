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

// readCSVHead reads until it has enough rows to judge by, and takes a sep= line and the lines above
// --header-line off the buffer.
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
		d := dialect{unquoted: o.Quote == quoteNone, backslash: o.Escape != ""}
		d.lineEnd = findLineEnd(data, d.unquoted)
		data = r.skipToLine(o.HeaderLine, d.lineEnd)
		if r.line < o.HeaderLine && !r.in.stopped() && len(data) <= MaxRecord {
			size = readSize / 8
			continue
		}
		head := d.sniff(data, r.line, r.in.ended() && !r.mayHoldBack(), candidates, usual)
		if len(head.rows) == headRows || r.in.stopped() || len(data) > MaxRecord ||
			len(head.rows) > 0 && (len(data) >= headBytes || stalled) {
			return head, nil
		}
		if stalled {
			size /= 2
		}
	}
}

// skipToLine takes the whole lines above one off the buffer, and returns the rest.
func (r *reader) skipToLine(line int64, lineEnd byte) []byte {
	for r.line < line {
		size := bytes.IndexByte(r.in.data(), lineEnd) + 1
		if size == 0 {
			break
		}
		r.use(span{size: size, lines: 1})
	}
	return r.in.data()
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
	split := &csvSplitter{dialect: head.dialect, header: newKnownHeader(nil, nil)}
	r.split, r.check = split, text.check
	switch {
	case len(head.rows) == 0: // the file is empty, or the splitter says why it has no whole row
		_, err = r.measure(ctx, sampleLimit)
	case bytes.IndexByte(head.raw[0], 0) >= 0:
		err = errorAt(r.line, "the text holds zero bytes; if it is UTF-16, add --encoding utf-16le")
	default:
		err = head.unclosed
	}
	if err != nil {
		return err
	}
	t, err := findTable(head.rows, o)
	if err != nil {
		return err
	}
	if err := r.layOutCSV(head, t, o); err != nil {
		return err
	}
	split.header, split.totals = newKnownHeader(t.cells, &split.dialect), t.totals
	if o.Quote == "" {
		split.strays = &strayCheck{fieldSplitter{dialect: head.dialect}, r.layout.Width, r.layout.Padded}
	}
	if err := r.skipHeader(head, t, split.strays); err != nil {
		return err
	}
	// How the bytes are read is as much a part of the content as they are.
	_, _ = fmt.Fprintf(&r.digest, "%q", head.separator)
	// A fault in the first records stops the job before any of them lands.
	return split.extend(&span{}, in.data(), r.line, false, sampleLimit)
}

// layOutCSV says in the layout how the table's rows are parsed.
func (r *reader) layOutCSV(head csvHead, t table, o *options) (err error) {
	r.adopt(t, fmt.Sprintf("csv, separator %q", head.separator))
	l := &r.layout
	l.Delimiter, l.LoneCR, l.Padded = string(head.separator), head.lineEnd == '\r', head.isPadded(t)
	l.Unquoted, l.Backslash, l.Header = head.unquoted, head.backslash, t.cells
	hasNull := func(r headRow) bool { return slices.Contains(r.cells, escapedNull) }
	if !head.backslash && slices.ContainsFunc(head.rows, hasNull) {
		r.hint(`its \N is read as text; if it stands for NULL, as in MySQL's exports, add --escape backslash`)
	}
	r.notes = func(records []byte) []string {
		last := head.cells(records[bytes.LastIndexByte(records, head.lineEnd)+1:], 0)
		if len(last.cells) < l.extent() { // a reject, or the last line of a quoted value
			return nil
		}
		last.cells = last.cells[t.margin:]
		return footerNote(r.name, last, len(t.fields))
	}
	l.Width, err = rowWidth(head.rows, t, o.columns, l.extent())
	return err
}

// skipHeader takes the header, its titles and its units off the buffer.
func (r *reader) skipHeader(head csvHead, t table, strays *strayCheck) error {
	if t.skipped == 0 {
		return nil
	}
	for i, row := range head.raw[:t.skipped] {
		if strays != nil && head.nextRow(row).spans {
			if err := strays.check(row, head.rows[i].line); err != nil {
				return err
			}
		}
	}
	above := r.in.data()[:head.ends[t.skipped-1]]
	if err := r.check(above, r.line); err != nil {
		return err
	}
	r.use(span{size: len(above), lines: int64(bytes.Count(above, []byte{head.lineEnd}))})
	return nil
}

// rowWidth returns Layout.Width, given the first rows and how many fields they need.
func rowWidth(head []headRow, t table, named columns, needed int) (int, error) {
	rows, needed := head[t.skipped:], max(needed, named.width)
	width, count := commonWidth(rows, 1)
	if width == 0 {
		return needed, nil
	}
	first := rows[slices.IndexFunc(rows, func(r headRow) bool { return len(r.cells) == width })]
	extent := median(rows, headRow.width)
	switch {
	case t.picks == nil && 2*count <= len(rows):
		return needed, nil
	case named.names != nil && width < needed:
		return 0, errorAt(first.line, "the rows have %d fields, and --columns needs %d; check it, and --delimiter",
			width, needed)
	case named.width > 0 && extent > needed:
		return 0, errorAt(first.line, "the rows have %d fields, and --columns names %d; "+
			"name all, or pick some by position: --columns sku=1,price=7", width, needed)
	case named.names == nil && needed <= width && width < len(t.cells) && slices.Contains(t.cells[t.margin:needed], ""):
		return 0, errorAt(head[t.header].line, "the header has a column with no name and more fields than its rows, "+
			"so its names may be shifted; mend it, or name the fields with --columns and add --header-line %d",
			head[t.header].line)
	case width < needed || named.names == nil && extent > needed:
		return needed, nil
	}
	return width, nil
}
