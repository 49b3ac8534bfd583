package function

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/json"
)

// decoder makes rows of the answers of the user's code. Their objects go through the parser of JSON Lines
// sources, so that both mean the same by a field, a path and a number.
type decoder struct {
	target    job.Target
	spelling  record.Spelling // of text in fields that the source does not have
	input     *record.Header  // that spellings came from
	inputSize int
	spellings map[string]record.Spelling
	parser    source.Parser
	parsed    *record.Header // the parser's
	header    *record.Header // the same without the protocol's names
	places    []int          // in header, of each of the parser's fields; or one of the roles

	objects []byte // one a line
	counts  []int  // of each line's objects, or bareNumber
	list    []Answer
	reader  bytes.Buffer
	array   jsontext.Decoder

	// These make the rows of bare numbers.
	weight *record.Header
	rows   []record.Record
	values []record.Value
}

// The roles of fields that are no columns.
const (
	roleOther = -1 - iota
	roleLine
	roleReject
)

var roles = map[string]int{
	record.FileField: roleOther, record.LineField: roleLine, rejectName: roleReject, retryName: roleOther,
}

const bareNumber = -1

// prepare makes text that is echoed read as it did in the source.
func (d *decoder) prepare(in *record.Header) {
	if in == d.input && len(in.Fields) == d.inputSize {
		return
	}
	d.input, d.inputSize = in, len(in.Fields)
	spellings := map[string]record.Spelling{"": d.spelling}
	for _, field := range in.Fields {
		if field.Name != "" {
			spellings[field.Name] = field.Spelling
		}
	}
	if maps.Equal(spellings, d.spellings) {
		return
	}
	layout := source.Layout{Spellings: spellings}
	for _, pair := range d.target.Map {
		layout.Paths = append(layout.Paths, pair.Value)
	}
	d.spellings, d.weight = spellings, &record.Header{Fields: []record.Field{{Name: "weight"}}}
	d.parser = json.NewLineParser(layout)
}

// decode returns what each line says of the record at its position, or else of the last. That holds until
// the next call.
func (d *decoder) decode(lines [][]byte, records []*record.Record) ([]Answer, error) {
	d.prepare(records[0].Header)
	d.objects, d.counts, d.list, d.rows, d.values = d.objects[:0], d.counts[:0], d.list[:0], d.rows[:0], d.values[:0]
	for _, line := range lines {
		d.counts = append(d.counts, d.addObjects(line))
	}
	rows, err := d.parser.Parse(d.objects, 1)
	if err != nil {
		return nil, err
	}
	for i, count := range d.counts {
		from, own := records[min(i, len(records)-1)], rows[:max(count, 0)]
		rows = rows[len(own):]
		a := d.answer(own, from)
		if count == bareNumber && !d.target.Discard {
			d.values = append(d.values, record.Value{Kind: record.Number, Data: lines[i]})
			value := slices.Clip(d.values[len(d.values)-1:])
			d.rows = append(d.rows, record.Record{Line: from.Line, Header: d.weight, Values: value})
			a.Rows, a.Weight = slices.Clip(d.rows[len(d.rows)-1:]), true
		}
		d.list = append(d.list, a)
	}
	return d.list, nil
}

// addObjects adds the objects of a valid answer to those to be parsed, and returns how many it has.
func (d *decoder) addObjects(line []byte) (count int) {
	switch jsontext.Value(line).Kind() {
	case '{':
		d.objects = append(append(d.objects, line...), '\n')
		return 1
	case '0':
		return bareNumber
	case '[':
		d.reader = *bytes.NewBuffer(line)
		d.array.Reset(&d.reader, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for _, err := d.array.ReadToken(); err == nil && d.array.PeekKind() == '{'; count++ {
			var object jsontext.Value
			if object, err = d.array.ReadValue(); err != nil {
				break
			}
			d.objects = append(append(d.objects, object...), '\n')
		}
	}
	return count
}

// answer takes the protocol's fields out of one line's rows. An object that only echoes is no row.
func (d *decoder) answer(rows []record.Record, from *record.Record) (a Answer) {
	made := rows[:0]
	for _, row := range rows {
		if row.Reject != "" {
			a.Reject = "the program's answer is unusable: " + row.Reject
			continue
		}
		d.addFields(row.Header)
		kept, filled, echoed := 0, false, false
		for j, v := range row.Values {
			switch place := d.places[j]; {
			case place >= 0:
				v = v.UnwrapBytes()
				row.Values[place], kept, filled = v, place+1, filled || v.Kind != record.Absent
			case v.Kind == record.Absent || v.Kind == record.Null:
			case place == roleLine:
				echoed = true
			case place == roleReject && (v.Kind != record.Bool || string(v.Data) == "true"):
				a.Reject = reason(v)
			}
		}
		if filled || !echoed {
			made = append(made, record.Record{Line: from.Line, Header: d.header, Values: row.Values[:kept]})
		}
	}
	switch {
	case a.Reject != "":
	case d.target.Discard:
		a.Used = true
	case len(made) > 0:
		a.Rows = made
	}
	return a
}

func (d *decoder) addFields(parsed *record.Header) {
	if parsed != d.parsed {
		d.parsed, d.header, d.places = parsed, &record.Header{}, nil
	}
	for _, field := range parsed.Fields[len(d.places):] {
		place, reserved := roles[field.Name]
		if !reserved {
			place, d.header.Fields = len(d.header.Fields), append(d.header.Fields, field)
		}
		d.places = append(d.places, place)
	}
}

// maxReason keeps a reject's reason readable.
const maxReason = 1000

func reason(v record.Value) string {
	if v.Kind == record.Bool || len(v.Data) == 0 {
		return "rejected by the program"
	}
	return strings.ToValidUTF8(string(v.Data[:min(len(v.Data), maxReason)]), "")
}

// decodeGroup makes one answer of all of a group's lines. The rows go with its first record.
func (d *decoder) decodeGroup(answer []byte, records []*record.Record) ([]Answer, error) {
	parts, err := d.decode(bytes.Split(answer, []byte("\n")), records[:1])
	if err != nil {
		return nil, err
	}
	var rows []record.Record
	each := Answer{Used: d.target.Discard}
	for _, a := range parts {
		if rows = append(rows, a.Rows...); a.Reject != "" {
			return slices.Repeat([]Answer{{Reject: a.Reject}}, len(records)), nil
		}
	}
	each.Used = each.Used || len(rows) > 0
	answers := slices.Repeat([]Answer{each}, len(records))
	if len(rows) > 0 {
		answers[0] = Answer{Rows: rows, Weight: len(parts) == 1 && parts[0].Weight}
	}
	return answers, nil
}
