package program

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/json"
)

// loosely accepts JSON whose only fault lies in one record's data.
var loosely = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func isJSON(line []byte) bool { return jsontext.Value(line).IsValid(loosely...) }

// isWhole is a quick way to know the commonest numbers.
func isWhole(line []byte) bool {
	return line[0] != '0' && !slices.ContainsFunc(line, func(c byte) bool { return c < '0' || c > '9' })
}

// decoder reads a transcript as answers. The objects in it go through the parser of JSON Lines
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

	echoes  bool   // some answer has had _line
	objects []byte // one a line
	counts  []int  // of each line's objects, or noAnswer or bareNumber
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
	roleFile = -1 - iota
	roleLine
	roleReject
)

var roles = map[string]int{record.FileField: roleFile, record.LineField: roleLine, rejectName: roleReject}

const (
	noAnswer   = -1
	bareNumber = -2
)

// prepare makes text that is echoed read as it did in the source.
func (d *decoder) prepare(in *record.Header) (err error) {
	if in == d.input && len(in.Fields) == d.inputSize {
		return nil
	}
	d.input, d.inputSize = in, len(in.Fields)
	spellings := map[string]record.Spelling{"": d.spelling}
	for _, field := range in.Fields {
		if field.Name != "" {
			spellings[field.Name] = field.Spelling
		}
	}
	if maps.Equal(spellings, d.spellings) {
		return nil
	}
	layout := source.Layout{Spellings: spellings}
	for _, pair := range d.target.Map {
		layout.Paths = append(layout.Paths, pair.Value)
	}
	d.spellings, d.weight = spellings, &record.Header{Fields: []record.Field{{Name: "weight"}}}
	d.parser = json.NewLineParser(layout)
	return nil
}

// answers returns an answer for each record, which holds until the next call, and how many of the
// first are proven to be in place by an echo.
func (d *decoder) answers(p *Program, records []*record.Record) (answers []Answer, echoed int, err error) {
	t := &p.output
	if err := d.prepare(records[0].Header); err != nil {
		return nil, 0, err
	}
	d.objects, d.counts, d.list, d.rows, d.values = d.objects[:0], d.counts[:0], d.list[:0], d.rows[:0], d.values[:0]
	for i := range t.lines {
		d.counts = append(d.counts, d.gather(t.line(i)))
	}
	rows, err := d.parser.Parse(d.objects, 1)
	if err != nil {
		return nil, 0, err
	}
	matched := !p.spec.PerGroup && (len(t.lines) == len(records) || !d.target.Discard)
	unnamed := -1 // the first answer that has rows and no echo
	for i, count := range d.counts {
		from := records[min(i, len(records)-1)]
		if p.spec.PerGroup {
			from = records[0]
		}
		own := rows[:max(count, 0)]
		rows = rows[len(own):]
		if count == noAnswer || count > 0 && own[0].Reject != "" && !isJSON(t.line(i)) {
			if !d.target.Discard {
				return nil, 0, fmt.Errorf("%s: --exec %q printed %s, %s", p.place(from), p.spec.Exec, column.Show(t.line(i)), fault(t.line(i)))
			}
			own = nil
		}
		a, echo := d.answer(own, from)
		if count == bareNumber {
			d.values = append(d.values, record.Value{Kind: record.Number, Data: t.line(i)})
			d.rows = append(d.rows, record.Record{Line: from.Line, Header: d.weight, Values: slices.Clip(d.values[len(d.values)-1:])})
			a.Rows, a.Weight = slices.Clip(d.rows[len(d.rows)-1:]), true
		}
		if echo == nil && a.Rows != nil && unnamed < 0 {
			unnamed = i
		}
		if echo != nil {
			echoed, d.echoes = i+1, true
		}
		if echo != nil && matched && i < len(records) && !sameLine(echo, from.Line) {
			return nil, 0, fmt.Errorf("%s: --exec %q answered with _line %s: print one line for each record, in order, and null for a record that gives no row",
				p.place(from), p.spec.Exec, column.Show(echo))
		}
		d.list = append(d.list, a)
	}
	switch {
	case !matched:
		answers, err = d.together(p, records)
		return answers, 0, err
	case len(t.lines) > len(records):
		return nil, 0, p.surplus("by "+p.place(records[len(records)-1]), t.line(len(records)))
	case len(t.lines) < len(records):
		return nil, 0, fmt.Errorf("%s: --exec %q printed %d lines for the %d records from here: print one line for each record, and null for a record that gives no row",
			p.place(records[0]), p.spec.Exec, len(t.lines), len(records))
	case d.echoes && unnamed >= 0:
		return nil, 0, fmt.Errorf(`%s: --exec %q printed %s, which lacks the "_line" that its other answers have: add it, and print anything but answers to standard error`,
			p.place(records[unnamed]), p.spec.Exec, column.Show(t.line(unnamed)))
	}
	return d.list, echoed, nil
}

// accountsFor reports whether echoes vouch for all the last answers. A program that echoes has no
// place to do so in an answer without rows.
func (d *decoder) accountsFor(echoed int) bool {
	for i := echoed; i < len(d.list); i++ {
		if !d.echoes || d.counts[i] != 0 && d.list[i].Reject == "" {
			return false
		}
	}
	return true
}

// fault says what is wrong with a line that is no answer.
func fault(line []byte) string {
	switch {
	case string(line) == "{" || string(line) == "[":
		return "which is part of an answer: print each on one line (for jq, add -c)"
	case isJSON(line):
		return `which is not an answer: print an object, an array of objects, a number, null or {"_reject": "why"}`
	}
	return "which is not JSON: print only answers, and anything else to standard error"
}

func sameLine(echo []byte, line int64) bool {
	var digits [20]byte
	return bytes.Equal(bytes.TrimSuffix(echo, []byte(".0")), strconv.AppendInt(digits[:0], line, 10))
}

// gather adds a line's objects to those to be parsed, and returns how many it has.
func (d *decoder) gather(line []byte) int {
	start := len(d.objects)
	switch kind := jsontext.Value(line).Kind(); {
	case kind == '{':
		d.objects = append(append(d.objects, line...), '\n')
		return 1
	case string(line) == "null":
		return 0
	case kind == '0' && !d.target.Discard && (isWhole(line) || isJSON(line)):
		return bareNumber
	case kind != '[':
		return noAnswer
	}
	d.reader = *bytes.NewBuffer(line)
	d.array.Reset(&d.reader, loosely...)
	_, err := d.array.ReadToken()
	count := 0
	for ; err == nil && d.array.PeekKind() == '{'; count++ {
		var object jsontext.Value
		object, err = d.array.ReadValue()
		d.objects = append(append(d.objects, object...), '\n')
	}
	if end, endErr := d.array.ReadToken(); err != nil || endErr != nil || end.Kind() != ']' || int(d.array.InputOffset()) != len(line) {
		d.objects = d.objects[:start]
		return noAnswer
	}
	return count
}

// answer takes the protocol's fields out of one line's rows. Of the lines that they echo, it
// returns one that is wrong if there is one.
func (d *decoder) answer(rows []record.Record, from *record.Record) (a Answer, echo []byte) {
	for i := range rows {
		row := &rows[i]
		if row.Reject != "" {
			a.Reject = "the program's answer is unusable: " + row.Reject
			continue
		}
		d.learn(row.Header)
		kept := 0
		for j, v := range row.Values {
			switch place := d.places[j]; {
			case place >= 0:
				if v.Kind == record.JSON {
					v = unwrapBytes(v)
				}
				row.Values[place], kept = v, place+1
			case v.Kind == record.Absent || v.Kind == record.Null:
			case place == roleLine && (echo == nil || !sameLine(v.Data, from.Line)):
				echo = v.Data
			case place == roleReject && (v.Kind != record.Bool || string(v.Data) == "true"):
				a.Reject = reason(v)
			}
		}
		*row = record.Record{Line: from.Line, Header: d.header, Values: row.Values[:kept]}
	}
	switch {
	case a.Reject != "":
	case d.target.Discard:
		a.Used = true
	case len(rows) > 0:
		a.Rows = rows
	}
	return a, echo
}

func (d *decoder) learn(parsed *record.Header) {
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

// unwrapBytes returns the bytes that {"_base64": "…"} stands for, and any other value as it is.
func unwrapBytes(v record.Value) record.Value {
	rest := v.Data
	for _, token := range [...]string{"{", `"` + base64Name + `"`, ":"} {
		var found bool
		if rest, found = bytes.CutPrefix(bytes.TrimSpace(rest), []byte(token)); !found {
			return v
		}
	}
	text, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(rest[:len(rest)-1]))
	if err != nil {
		return v
	}
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return v
	}
	return record.Value{Kind: record.Bytes, Data: data}
}

// together makes one answer of all the lines, for a group or for a program under --discard that
// does not answer each record. The rows go with the first record.
func (d *decoder) together(p *Program, records []*record.Record) ([]Answer, error) {
	var rows []record.Record
	each := Answer{Used: d.target.Discard}
	weight := len(d.list) == 1 && d.list[0].Weight
	for _, a := range d.list {
		if rows = append(rows, a.Rows...); a.Reject != "" {
			each = Answer{Reject: a.Reject}
		}
	}
	if each.Reject != "" && !p.spec.PerGroup && len(records) > 1 {
		return nil, fmt.Errorf("%s: --exec %q rejected a record (%s), but printed %d lines for the %d records from here: print one line for each record",
			p.place(records[0]), p.spec.Exec, each.Reject, len(d.list), len(records))
	}
	if each.Reject != "" {
		rows = nil
	}
	each.Used = each.Used || len(rows) > 0
	d.list = d.list[:0]
	for range records {
		d.list = append(d.list, each)
	}
	if len(rows) > 0 {
		d.list[0] = Answer{Rows: rows, Weight: weight}
	}
	return d.list, nil
}
