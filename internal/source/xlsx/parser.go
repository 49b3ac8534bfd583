package xlsx

import (
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
)

type parser struct {
	header  *record.Header
	records []record.Record
	values  []record.Value
	text    []byte // holds each record as a row of CSV, which is what a reject shows
}

func (p *parser) Parse(data []byte, _ int64) ([]record.Record, error) {
	p.records, p.values, p.text = p.records[:0], p.values[:0], p.text[:0]
	for len(data) > 0 {
		line, body, size := cutter.NextFrame(data)
		from := len(p.values)
		var err error
		if p.values, _, err = source.ReadRow(p.values, body); err != nil || len(p.values) == from {
			return nil, cutter.ErrBadFrame
		}
		r := record.Record{Line: line, Header: p.header, Values: slices.Clip(p.values[from+1:])}
		r.Reject = string(p.values[from].Data)
		start := len(p.text)
		p.text = appendCSV(p.text, r.Values)
		if r.Raw = slices.Clip(p.text[start:]); r.Reject != "" {
			r.Values = r.Values[:min(len(r.Values), 1)] // the others may be shifted
		}
		p.records = append(p.records, r)
		data = data[size:]
	}
	return p.records, nil
}

// export makes a CSV file, since a record's text is its row as CSV.
func export(fields []string) source.Export {
	var names []record.Value
	for _, name := range fields {
		names = append(names, record.Value{Kind: record.Text, Data: []byte(name)})
	}
	return source.Export{Extension: ".csv", Head: string(appendCSV(nil, names)) + "\n"}
}

func needsQuotes(c byte) bool { return c <= ',' && (c == ',' || c == '"' || c == '\r' || c == '\n') }

func appendCSV(dst []byte, values []record.Value) []byte {
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind != record.Text || !slices.ContainsFunc(v.Data, needsQuotes) {
			dst = append(dst, v.Data...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range v.Data {
			if dst = append(dst, c); c == '"' {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '"')
	}
	return dst
}
