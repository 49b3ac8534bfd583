package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
)

// parser parses JSON Lines, and the frames of a JSON document.
type parser struct {
	document.Builder
	paths   []document.FieldPath
	source  bytes.Buffer
	decoder jsontext.Decoder
}

func newParser(layout source.Layout) *parser {
	p := &parser{Builder: document.NewBuilder(layout)}
	for _, path := range document.NewFieldPaths(layout.Paths) {
		if strings.ContainsAny(path.Name, ".[/") {
			p.paths = append(p.paths, path)
		}
	}
	return p
}

func (p *parser) Parse(data []byte, line int64) ([]record.Record, error) {
	if p.Layout.Format == documentName {
		return p.ParseFrames(data, p.build)
	}
	p.Reset()
	for ; len(data) > 0; line++ {
		end, size, _ := cutter.NextLine(data)
		if raw := data[:end:end]; !cutter.IsBlank(raw) {
			p.Begin()
			p.End(line, raw, p.build(raw))
		}
		data = data[size:]
	}
	return p.Records, nil
}

// allowRepeats spares the decoder a check that builder.set makes anyway.
var allowRepeats = jsontext.AllowDuplicateNames(true)

// open points the decoder at raw and reads its first token.
func (p *parser) open(raw []byte) (jsontext.Kind, error) {
	p.source = *bytes.NewBuffer(raw)
	p.decoder.Reset(&p.source, allowRepeats)
	token, err := p.decoder.ReadToken()
	return token.Kind(), err
}

// read returns the decoder's next value as a part of raw, which it is reading.
func (p *parser) read(raw []byte) ([]byte, error) {
	value, err := p.decoder.ReadValue()
	end := int(p.decoder.InputOffset())
	return raw[end-len(value) : end : end], err
}

func (p *parser) build(raw []byte) (reject string) {
	kind, err := p.open(raw)
	if err != nil {
		return invalidJSON(err)
	}
	if kind != '{' {
		return "the record is not a JSON object"
	}
	for p.decoder.PeekKind() != '}' {
		name, err := p.read(raw)
		if err != nil {
			return invalidJSON(err)
		}
		value, err := p.read(raw)
		if err != nil {
			return invalidJSON(err)
		}
		if !p.Set(p.unquote(name), p.valueOf(value)) {
			return fmt.Sprintf("the object has %s twice", name)
		}
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return invalidJSON(err)
	}
	if len(bytes.TrimLeft(raw[p.decoder.InputOffset():], " \t\r\n")) > 0 {
		return "not valid JSON: more follows the object on its line"
	}
	for _, path := range p.paths {
		if p.Has(path.Name) {
			continue
		}
		if value := p.follow(raw, path.Steps); value != nil {
			p.Set([]byte(path.Name), p.valueOf(value))
		}
	}
	return ""
}

func invalidJSON(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "not valid JSON: it ends too early"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("not valid JSON at byte %d: %v", syntax.ByteOffset+1, syntax.Err)
	}
	return "not valid JSON: " + err.Error()
}

// unquote returns the text of a string that the decoder has checked.
func (p *parser) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1 : len(quoted)-1]
	}
	from := len(p.Text)
	p.Text, _ = jsontext.AppendUnquote(p.Text, quoted)
	return p.Kept(from)
}

var asWritten = jsontext.PreserveRawStrings(true)

// compact makes a nested value the same however its file is indented.
func (p *parser) compact(raw []byte) []byte {
	if !slices.ContainsFunc(raw, func(c byte) bool { return c <= ' ' }) {
		return raw
	}
	from := len(p.Text)
	p.Text, _ = jsontext.AppendFormat(p.Text, raw, asWritten, allowRepeats)
	return p.Kept(from)
}

func (p *parser) valueOf(raw []byte) record.Value {
	switch raw[0] {
	case '"':
		return record.Value{Kind: record.Text, Data: p.unquote(raw)}
	case 'n':
		return record.Value{Kind: record.Null}
	case 't', 'f':
		return record.Value{Kind: record.Bool, Data: raw}
	case '{', '[':
		return record.Value{Kind: record.JSON, Data: p.compact(raw)}
	}
	return record.Value{Kind: record.Number, Data: raw}
}

// follow returns the value that steps lead to inside raw, which is valid, or nil. A null on the
// way stands for all below it.
func (p *parser) follow(raw []byte, steps string) []byte {
	var digits [20]byte
	for steps != "" && raw[0] != 'n' {
		kind, _ := p.open(raw)
		if kind != '{' && kind != '[' {
			return nil
		}
		for i := int64(0); ; i++ {
			if next := p.decoder.PeekKind(); next == '}' || next == ']' {
				return nil
			}
			name := strconv.AppendInt(digits[:0], i, 10)
			if kind == '{' {
				quoted, _ := p.read(raw)
				name = p.unquote(quoted)
			}
			value, _ := p.read(raw)
			if rest, ok := document.AfterStep(steps, name); ok {
				raw, steps = value, rest
				break
			}
		}
	}
	return raw
}

// Selector finds values inside the JSON of another format's records. The zero value is ready.
type Selector struct{ parser parser }

// Reset frees the values that Select has returned.
func (s *Selector) Reset() { s.parser.Reset() }

// Select returns what the steps of a document.FieldPath lead to inside valid JSON, or else null.
func (s *Selector) Select(raw []byte, steps string) record.Value {
	if found := s.parser.follow(raw, steps); found != nil {
		return s.parser.valueOf(found)
	}
	return record.Value{Kind: record.Null}
}
