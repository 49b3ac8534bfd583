// Package lines reads a file as lines: each is a record with one field, text. It may import job, record,
// source, cutter and, to recognise a table, csv.
package lines

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/csv"
	"github.com/towline/towline/internal/source/cutter"
)

// lineField is the one field of a line.
const lineField = "text"

// Format is --format lines.
type Format struct{}

func (Format) Traits() source.Traits {
	return source.Traits{Name: "lines", Label: "lines", Plain: true}
}

func (Format) CheckFlags(job.Reading) error { return nil }

func (Format) Open(ctx context.Context, file *source.File) (source.FileReader, error) {
	return cutter.Open(ctx, file, start)
}

func (Format) NewParser(layout source.Layout) (source.Parser, error) {
	return &parser{header: layout.HeaderOf([]string{lineField})}, nil
}

func start(_ context.Context, r *cutter.Reader) error {
	file, stated := r.File, r.File.Flags.Format != ""
	if !stated && source.IsXML(r.Buffer.Data()) {
		return errors.New("this is XML; add --format xml; --format lines reads any bytes as lines")
	}
	r.Found = source.Layout{Format: "lines", Fields: []string{lineField}, Summary: "lines"}
	if file.Flags.Encoding != "" {
		r.CheckText = r.Decode(file.Flags.Encoding).Check
	} else if cutter.HasUTF16Mark(r.Buffer) {
		r.Warn("it looks like UTF-16, and its lines are read as bytes; add --format csv if it is a spreadsheet's " +
			"Unicode text, or --encoding utf-16 to read its lines as text")
	}
	in := r.Buffer
	if data := in.Data(); bytes.IndexByte(data, '\n') < 0 && bytes.Count(data, []byte{'\r'}) > 1 {
		r.Warn(`its lines seem to end with \r alone, and only \n ends a line; convert it with tr '\r' '\n'`)
	}
	if !stated && slices.Contains([]string{".txt", ".dat", ""}, file.Extension) {
		if !file.Slow {
			in.More()
		}
		if other := source.OtherFormat(in.Data()); other != "" {
			r.Warn("it is read as plain lines, though " + other + ", or add --format lines to silence this")
		} else if hint := csv.TableHint(in.Data(), in.Ended()); hint != "" {
			r.Warn(hint)
		}
	}
	in.Slow, r.Splitter = file.Slow, cutter.LineSplitter{}
	return nil
}

type parser struct {
	header  *record.Header
	records []record.Record
	values  []record.Value
}

func (p *parser) Parse(data []byte, line int64) ([]record.Record, error) {
	if most := bytes.Count(data, []byte{'\n'}) + 1; most > len(p.records) {
		most += most / 4
		p.records, p.values = make([]record.Record, most), make([]record.Value, most)
	}
	n := 0
	for ; len(data) > 0; n++ {
		end, size, _ := cutter.NextLine(data)
		text := data[:end:end]
		p.values[n] = record.Value{Kind: record.Text, Data: text}
		p.records[n] = record.Record{
			Line: line + int64(n), Raw: text, Header: p.header, Values: p.values[n : n+1 : n+1],
		}
		data = data[size:]
	}
	return p.records[:n], nil
}
