package source

import (
	"fmt"

	"github.com/towline/towline/internal/record"
)

// NewParser returns a parser for the cuts of a source that has this layout.
func NewParser(layout Layout) (Parser, error) {
	switch layout.Format {
	case Lines:
		return &lineParser{header: layout.headerOf([]string{lineField})}, nil
	case CSV:
		if layout.Delimiter != "" {
			return newCSVParser(layout), nil
		}
	case XML:
		return newXMLParser(layout), nil
	case XLSX:
		return &sheetParser{header: layout.headerOf(layout.Fields)}, nil
	case Rows:
		return newRowsParser(layout), nil
	case JSON, JSONL:
		return newJSONParser(layout), nil
	}
	return nil, fmt.Errorf("cannot parse the format %q; run the same version of Towline everywhere", layout.Format)
}

func (l *Layout) fieldNamed(name string) record.Field {
	spelling, ok := l.Spellings[name]
	if !ok {
		spelling = l.Spellings[""]
	}
	return record.Field{Name: name, Spelling: spelling}
}

func (l *Layout) headerOf(names []string) *record.Header {
	header := &record.Header{Fields: make([]record.Field, len(names))}
	for i, name := range names {
		header.Fields[i] = l.fieldNamed(name)
	}
	return header
}
