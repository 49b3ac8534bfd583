package csv

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
)

// sepLine is how Excel is told a file's separator.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*(\r\n|\r|\n|$)`)

// readFirstRows reads until it has enough rows to judge by, and takes a sep= line and the lines above
// --header-line off the buffer.
func readFirstRows(ctx context.Context, r *cutter.Reader) (fileHead, error) {
	flags := r.File.Flags
	candidates, usual := separators, ","
	if r.File.Extension == ".tsv" || r.File.Extension == ".tab" {
		usual = "\t"
	}
	for size := source.ReadSize / 4; ; size = 2 * max(size, len(r.Buffer.Data())) {
		had := len(r.Buffer.Data())
		if err := r.Buffer.Fill(ctx, size, cutter.HeadPatience, had == 0); err != nil {
			return fileHead{}, err
		}
		data := r.Buffer.Data()
		stalled := len(data) < size
		if match := sepLine.FindSubmatch(data[:min(len(data), 2*source.MaxFields)]); match != nil && r.Line == 1 {
			candidates, usual = nil, string(match[1])
			r.Use(cutter.Span{Size: len(match[0]), Lines: 1})
			data = r.Buffer.Data()
		}
		if flags.Delimiter != "" {
			candidates, usual = nil, statedDelimiter(flags.Delimiter)
		}
		d := dialect{unquoted: flags.Quote == quoteNone, backslash: flags.Escape != ""}
		d.lineEnd = findLineEnd(data, d.unquoted)
		data = skipToLine(r, flags.HeaderLine, d.lineEnd)
		if r.Line < flags.HeaderLine && !r.Buffer.Stopped() && len(data) <= source.MaxRecord {
			size = source.ReadSize / 8
			continue
		}
		head := d.detect(data, r.Line, r.Buffer.Ended() && !r.MayHoldBack(), candidates, usual)
		enough := len(head.rows) == header.MaxRows || len(head.rows) > 0 && (len(data) >= header.MaxBytes || stalled)
		if enough || r.Buffer.Stopped() || len(data) > source.MaxRecord {
			return head, nil
		}
		if stalled {
			size /= 2
		}
	}
}

func statedDelimiter(flag string) string {
	if flag == `\t` || strings.EqualFold(flag, "tab") {
		return "\t"
	}
	return flag
}

// skipToLine takes the whole lines above one off the buffer, and returns the rest.
func skipToLine(r *cutter.Reader, line int64, lineEnd byte) []byte {
	for r.Line < line {
		size := bytes.IndexByte(r.Buffer.Data(), lineEnd) + 1
		if size == 0 {
			break
		}
		r.Use(cutter.Span{Size: size, Lines: 1})
	}
	return r.Buffer.Data()
}

// skipHeader takes the header, its titles and its units off the buffer.
func skipHeader(r *cutter.Reader, head fileHead, t header.Table, strays *strayCheck) error {
	if t.Skipped == 0 {
		return nil
	}
	for i, row := range head.raw[:t.Skipped] {
		if strays != nil && head.nextRow(row).spans {
			if err := strays.check(row, head.rows[i].Line); err != nil {
				return err
			}
		}
	}
	above := r.Buffer.Data()[:head.ends[t.Skipped-1]]
	if err := r.CheckText(above, r.Line); err != nil {
		return err
	}
	r.Use(cutter.Span{Size: len(above), Lines: int64(bytes.Count(above, []byte{head.lineEnd}))})
	return nil
}

// rowWidth returns detail.Width, given the first rows.
func rowWidth(head []header.Row, t header.Table) (int, error) {
	named := t.Named
	rows, needed := head[t.Skipped:], max(t.Extent(), named.Width)
	width, count := commonWidth(rows, 1)
	if width == 0 {
		return needed, nil
	}
	first := rows[slices.IndexFunc(rows, func(r header.Row) bool { return len(r.Cells) == width })]
	extent := header.Median(rows, header.Row.Width)
	switch {
	case t.Picks == nil && 2*count <= len(rows):
		return needed, nil
	case named.Names != nil && width < needed:
		return 0, source.ErrorAt(first.Line, "the rows have %d fields, and --columns needs %d; "+
			"check it, and --delimiter", width, needed)
	case named.Width > 0 && extent > needed:
		return 0, source.ErrorAt(first.Line, "the rows have %d fields, and --columns names %d; "+
			"name all, or pick some by position: --columns sku=1,price=7", width, needed)
	case named.Names == nil && needed <= width && width < len(t.Cells) && slices.Contains(t.Cells[t.Margin:needed], ""):
		return 0, source.ErrorAt(head[t.HeaderAt].Line,
			"the header has a column with no name and more fields than its rows, "+
				"so its names may be shifted; mend it, or name the fields with --columns and add --header-line %d",
			head[t.HeaderAt].Line)
	case width < needed || named.Names == nil && extent > needed:
		return needed, nil
	}
	return width, nil
}
