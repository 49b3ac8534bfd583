// Package csv reads CSV as people and programs really write it. It may import job, record, source, cutter
// and header.
//
// It does not use encoding/csv, which cannot find where records end without parsing them. That is the only
// step that the streamer must do alone, and here it takes about a quarter of the library's time; cutting and
// parsing together take about as long as the library (BenchmarkFormats and BenchmarkLibraries, in formats).
// The library also has no backslash escapes and no separators of several characters.
package csv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
)

// Format is --format csv.
type Format struct{}

func (Format) Traits() source.Traits {
	return source.Traits{
		Name: "csv", Label: "CSV", Extensions: []string{".csv", ".tsv", ".tab", ".psv"}, Headed: true,
		Flags: []string{"--delimiter", "--quote", "--escape", "--columns", "--header-line"},
	}
}

func (Format) CheckFlags(flags job.Reading) error {
	if strings.ContainsAny(flags.Delimiter, "\"\r\n") {
		return job.Usagef("--delimiter cannot hold a quote or a line end")
	}
	_, err := header.ParseColumns(flags.Columns)
	return err
}

func (Format) Open(ctx context.Context, file *source.File) (source.FileReader, error) {
	return cutter.Open(ctx, file, start)
}

func (Format) NewParser(layout source.Layout) (source.Parser, error) {
	var d detail
	if json.Unmarshal(layout.Detail, &d) != nil || layout.Delimiter == "" {
		return nil, cutter.ErrBadFrame
	}
	return newParser(layout, d), nil
}

// detail is the Layout.Detail of a CSV file.
type detail struct {
	LoneCR    bool `json:"loneCR,omitempty"`    // rows end with \r alone
	Unquoted  bool `json:"unquoted,omitempty"`  // quotes are text
	Backslash bool `json:"backslash,omitempty"` // a backslash escapes the next character
	Padded    bool `json:"padded,omitempty"`    // the spaces after separators are not part of values
	// Width is how many fields a row has, with the empty ones after a trailing separator.
	Width int `json:"width,omitempty"`
	// Margin, Picks and Header are those of a header.Table.
	Margin int      `json:"margin,omitempty"`
	Picks  []int    `json:"picks,omitempty"`
	Header []string `json:"header,omitempty"`
}

func start(ctx context.Context, r *cutter.Reader) error {
	flags := r.File.Flags
	text := r.Decode(flags.Encoding)
	r.Buffer.Slow = r.File.Slow
	head, err := readFirstRows(ctx, r)
	if err != nil {
		return err
	}
	if other := source.OtherFormat(r.Buffer.Data()); other != "" && flags.Format == "" {
		return source.ErrorAt(r.Line, "this is not CSV: %s", other)
	}
	text.LineEnd = head.lineEnd
	split := &splitter{dialect: head.dialect, header: header.NewKnown(nil, nil)}
	r.Splitter, r.CheckText = split, text.Check
	switch {
	case len(head.rows) == 0: // the file is empty, or the splitter says why it has no whole row
		_, err = r.Measure(ctx, source.SampleLimit)
	case bytes.IndexByte(head.raw[0], 0) >= 0:
		err = source.ErrorAt(r.Line, "the text holds zero bytes; if it is UTF-16, add --encoding utf-16le")
	default:
		err = head.unclosed
	}
	if err != nil {
		return err
	}
	t, err := header.Find(head.rows, r.File)
	if err != nil {
		return err
	}
	d, err := describe(r, head, t)
	if err != nil {
		return err
	}
	split.header, split.totals = header.NewKnown(t.Cells, split.firstCell), t.Totals
	split.leftOut = header.LeftOut{Source: r.File.ID.Name, Table: &t, Trimmed: d.Padded}
	r.OnRecords, r.OnEnd = split.noteLast, split.leftOut.Report
	if flags.Quote == "" {
		split.strays = &strayCheck{fieldSplitter{dialect: head.dialect}, d.Width, d.Padded}
	}
	if err := skipHeader(r, head, t, split.strays); err != nil {
		return err
	}
	// The same bytes under another separator are other records, so the hash covers it.
	_, _ = fmt.Fprintf(&r.Hash, "%q", head.separator)
	// A fault in the first records stops the job before any of them lands.
	return split.Extend(&cutter.Span{}, r.Buffer.Data(), r.Line, false, source.SampleLimit)
}

// describe says in the layout how the table's rows are parsed.
func describe(r *cutter.Reader, head fileHead, t header.Table) (detail, error) {
	width, err := rowWidth(head.rows, t)
	if err != nil {
		return detail{}, err
	}
	d := detail{
		LoneCR: head.lineEnd == '\r', Unquoted: head.unquoted, Backslash: head.backslash, Padded: head.isPadded(t),
		Width: width, Margin: t.Margin, Picks: t.Picks, Header: t.Cells,
	}
	r.Found.Format, r.Found.Delimiter = "csv", string(head.separator)
	t.Describe(&r.Found, fmt.Sprintf("csv, separator %q", head.separator))
	r.Found.Export = export(head.dialect, d, t)
	hasNull := func(row header.Row) bool { return slices.Contains(row.Cells, escapedNull) }
	if !head.backslash && slices.ContainsFunc(head.rows, hasNull) {
		r.Warn(`its \N is read as text; if it stands for NULL, as in MySQL's exports, add --escape backslash`)
	}
	r.Found.Detail, err = json.Marshal(d)
	return d, err
}

// export starts with a header that has each field's name in its column, also if --columns gave them.
func export(d dialect, file detail, t header.Table) source.Export {
	separator, lineEnd := string(d.separator), string(d.lineEnd)
	cells := make([]string, max(file.Width, t.Extent()))
	for i, name := range t.Fields {
		if !d.unquoted && strings.ContainsAny(name, "\"\r\n"+separator) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		cells[t.Column(i)] = name
	}
	if file.Padded {
		separator += " "
	}
	return source.Export{
		Extension: ".csv", Head: strings.Join(cells, separator) + lineEnd, Between: lineEnd, Tail: lineEnd,
	}
}
