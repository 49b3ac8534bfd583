package source

import (
	"bytes"
	"slices"

	"github.com/towline/towline/internal/record"
)

// lineField is the one field of a line.
const lineField = "text"

func (r *reader) startLines(in *buffer, k kind, o *options, slow bool) {
	r.layout.Fields, r.layout.Summary = []string{lineField}, string(Lines)
	if o.charset.name != "" {
		var text textCheck
		in, text = decode(in, o.charset)
		r.check = text.check
	} else if hasUTF16Mark(in) {
		r.hint("it looks like UTF-16, and its lines are read as bytes; add --format csv if it is a spreadsheet's Unicode text, or --encoding utf-16 to read its lines as text")
	}
	if data := in.data(); bytes.IndexByte(data, '\n') < 0 && bytes.Count(data, []byte{'\r'}) > 1 {
		r.hint(`its lines seem to end with \r alone, and only \n ends a line; convert it with tr '\r' '\n'`)
	}
	if o.format == "" && slices.Contains([]string{".txt", ".dat", ""}, k.extension) {
		if !slow {
			in.more()
		}
		if other := otherFormat(in.data()); other != "" {
			r.hint("it is read as plain lines, though " + other + ", or add --format lines to silence this")
		} else if hint := delimitedHint(in.data(), in.ended()); hint != "" {
			r.hint(hint)
		}
	}
	in.slow = slow
	r.in, r.split = in, lineSplitter{}
}

// nextLine returns where the first line of data ends, without and with its line end, and whether
// it has one.
func nextLine(data []byte) (end, size int, terminated bool) {
	end = bytes.IndexByte(data, '\n')
	switch {
	case end < 0:
		return len(data), len(data), false
	case end > 0 && data[end-1] == '\r':
		return end - 1, end + 1, true
	}
	return end, end + 1, true
}

func isBlank(line []byte) bool {
	return len(line) == 0 || line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0
}

// lineSplitter cuts lines and JSON Lines.
type lineSplitter struct{ skipBlank bool }

func (l lineSplitter) extend(s *span, data []byte, line int64, ended bool, limit Limit) error {
	for !s.full && s.size < len(data) {
		rest := data[s.size:]
		end, size, terminated := nextLine(rest)
		switch {
		case !terminated && !ended && end <= MaxRecord+1: // the last byte may be half a line end
			return nil
		case end > MaxRecord:
			return tooLong(line + s.lines)
		case l.skipBlank && isBlank(rest[:end]):
			s.size += size
			s.lines++
		default:
			s.take(s.size+end, s.size+size, 1, limit)
		}
	}
	return nil
}

type lineParser struct {
	header  *record.Header
	records []record.Record
	values  []record.Value
}

func (p *lineParser) Parse(data []byte, line int64) ([]record.Record, error) {
	if most := bytes.Count(data, []byte{'\n'}) + 1; most > len(p.records) {
		most += most / 4
		p.records, p.values = make([]record.Record, most), make([]record.Value, most)
	}
	n := 0
	for ; len(data) > 0; n++ {
		end, size, _ := nextLine(data)
		text := data[:end:end]
		p.values[n] = record.Value{Kind: record.Text, Data: text}
		p.records[n] = record.Record{Line: line + int64(n), Raw: text, Header: p.header, Values: p.values[n : n+1 : n+1]}
		data = data[size:]
	}
	return p.records[:n], nil
}
