package csv

import (
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/header"
)

type parser struct {
	fieldSplitter
	header  *record.Header
	known   *header.Known
	picks   []int
	needed  int // how many of a row's fields it takes to have all of the header's
	margin  int
	width   int
	widest  int // how many fields the header has, with the empty ones at its end
	picked  []record.Value
	records []record.Record
}

func newParser(layout source.Layout, file detail) *parser {
	d := newDialect(layout.Delimiter, file)
	table := header.Table{Fields: layout.Fields, Picks: file.Picks, Margin: file.Margin}
	return &parser{
		fieldSplitter: fieldSplitter{dialect: d, padded: file.Padded},
		header:        layout.HeaderOf(layout.Fields), known: header.NewKnown(file.Header, d.firstCell),
		picks: file.Picks, needed: table.Extent(), margin: file.Margin,
		width: file.Width, widest: len(file.Header),
	}
}

func (p *parser) Parse(data []byte, line int64) ([]record.Record, error) {
	p.records, p.values, p.text = p.records[:0], p.values[:0], p.text[:0]
	for len(data) > 0 {
		row := p.nextRow(data)
		if raw := data[:row.end:row.end]; !p.isEmpty(raw) && !p.repeatsHeader(raw) {
			r := record.Record{Line: line, Raw: raw, Header: p.header}
			r.Values, r.Reject = p.parseRow(raw, row.spans)
			p.records = append(p.records, r)
		}
		data, line = data[row.size:], line+row.breaks+1
	}
	return p.records, nil
}

func (p *parser) repeatsHeader(row []byte) bool {
	first, _ := p.firstCell(row)
	return p.known.Has(first) && p.known.Repeats(p.cells(row, 0))
}

// parseRow gives a bad row at most its first value, since the others may be shifted. It gives none
// to a row that may be a piece of a record or hold several: one of a single field, of as many as
// two rows have, or with a quote that spans lines.
func (p *parser) parseRow(row []byte, spans bool) (values []record.Value, reject string) {
	from := len(p.values)
	width, filled, malformed := p.split(row, p.needed)
	switch {
	case malformed > 0:
		reject = fmt.Sprintf(`field %d has a quote inside its quotes; such a quote must be written as ""`, malformed)
	case p.picks != nil && width != p.width:
		reject = fmt.Sprintf("the row has %d fields, and the others have %d", width, p.width)
	case p.picks == nil && !p.fits(width, filled):
		reject = p.ragged(width, filled)
	case p.margin > 0 && slices.ContainsFunc(p.values[from:from+p.margin], header.IsFilled):
		reject = header.LeftOfTable
	}
	if reject != "" {
		sure := 0
		whole := width > 1 && width < 2*p.width-1 && !spans
		if whole && p.margin == 0 && (p.picks == nil || p.picks[0] == 0) && malformed != 1 {
			sure = 1
		}
		p.values = p.values[:from+sure]
		return slices.Clip(p.values[from:]), reject + p.escapeAdvice(row)
	}
	if p.picks != nil {
		p.picked = append(p.picked[:0], p.values[from:]...)
		p.values = p.values[:from]
		for _, pick := range p.picks {
			p.values = append(p.values, p.picked[pick])
		}
	}
	return slices.Clip(p.values[from+p.margin:]), ""
}

// fits reports whether a row has the table's fields. It may end with separators only as the header
// or most rows do. Any other empty field too many is what an unquoted separator in a value leaves.
func (p *parser) fits(width, filled int) bool {
	return filled <= p.needed && (width == p.width || filled == p.needed && width == filled ||
		width > p.needed && width == p.widest)
}

func (p *parser) ragged(width, filled int) string {
	expected := p.needed
	if filled < width {
		expected = p.width
	}
	if width > expected || filled > p.needed {
		return fmt.Sprintf("the row has %d fields instead of %d; a value that holds %q must be in quotes",
			width, min(expected, width-1), p.separator)
	}
	if width == 1 {
		return fmt.Sprintf("the row has 1 field instead of %d", expected)
	}
	return fmt.Sprintf("the row has %d fields instead of %d", width, expected)
}
