package source

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/towline/towline/internal/record"
)

// AppendParsed appends a record to a cut whose Layout is Parsed. Such a cut can hold any choice of a
// source's records, each with its own line and text. It is slower to read than any format.
func AppendParsed(dst []byte, r *record.Record) []byte {
	text, _ := json.Marshal(r) // a record always encodes
	return append(append(dst, text...), '\n')
}

type parsedParser struct {
	layout Layout
	header *record.Header
}

// NewParsedParser returns a parser for what AppendParsed wrote.
func NewParsedParser(layout Layout) Parser { return &parsedParser{layout: layout} }

func (p *parsedParser) Parse(data []byte, _ int64) ([]record.Record, error) {
	var records []record.Record
	for text := range bytes.Lines(data) {
		var r record.Record
		if json.Unmarshal(text, &r) != nil {
			return nil, errDamagedRow
		}
		if r.Header != nil {
			r.Header = p.shared(r.Header)
		}
		records = append(records, r)
	}
	return records, nil
}

// shared gives a header the layout's spellings, and returns the last one if that is then the same.
func (p *parsedParser) shared(header *record.Header) *record.Header {
	for i, f := range header.Fields {
		header.Fields[i].Spelling = p.layout.FieldNamed(f.Name).Spelling
	}
	if p.header == nil || !slices.Equal(p.header.Fields, header.Fields) {
		p.header = header
	}
	return p.header
}
