package program

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/phrase"
)

// maxReason keeps a retry's reason readable.
const maxReason = 1000

var null = []byte("null")

// reply is what one line of a program says of itself.
type reply struct {
	parts   []part // one, or one for each record of a batch
	whole   bool   // its one part is a reject or a retry of a whole batch
	line    int64  // the first that it echoes
	echoed  bool
	hasRows bool
	fault   string // why it is no answer
}

// part is the answer for one record.
type part struct {
	call.Answer
	line    int64
	echoed  bool
	hasRows bool
}

// scanner finds the protocol's own fields in answers. The rest is left to whoever makes rows of them.
type scanner struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	parts   []part
	answers []call.Answer
}

const (
	notJSON   = "which is not JSON: print only answers, and anything else to standard error"
	notAnswer = `which is not an answer: give an object, an array of objects, a number, null or {"_reject": "why"}`
	notBatch  = "which is not an array with an answer for each record, as --batch needs"
)

// loosely accepts JSON whose only fault lies in one record's data.
var loosely = jsontext.AllowDuplicateNames(true)

func (s *scanner) reply(line []byte, batch bool) (r reply) {
	s.source = *bytes.NewBuffer(line)
	s.decoder.Reset(&s.source, loosely, jsontext.AllowInvalidUTF8(true))
	s.parts = s.parts[:0]
	if r.whole = batch && s.decoder.PeekKind() != '['; batch && !r.whole {
		_, _ = s.decoder.ReadToken() // it was peeked at
		for r.fault == "" && s.decoder.PeekKind() != ']' {
			r.fault = s.part(line)
		}
		_, _ = s.decoder.ReadToken()
	} else if r.fault = s.part(line); r.whole && !s.parts[0].Rejected && s.parts[0].Retry == "" {
		r.fault = notBatch
	}
	if r.fault != "" || int(s.decoder.InputOffset()) != len(line) {
		r.fault = explain(line, r.fault)
		r.parts, r.whole = append(s.parts[:0], part{Answer: call.Answer{JSON: null}}), batch
		return r
	}
	r.parts = s.parts
	for _, p := range r.parts {
		if p.echoed && !r.echoed {
			r.line, r.echoed = p.line, true
		}
		r.hasRows = r.hasRows || p.hasRows
	}
	return r
}

func explain(line []byte, fault string) string {
	switch {
	case string(line) == "{" || string(line) == "[":
		return "which is part of an answer: print each on one line (for jq, add -c)"
	case !jsontext.Value(line).IsValid(loosely, jsontext.AllowInvalidUTF8(true)):
		return notJSON
	}
	return fault
}

// part reads the next value as one record's answer.
func (s *scanner) part(line []byte) (fault string) {
	d := &s.decoder
	s.parts = append(s.parts, part{})
	p, start := &s.parts[len(s.parts)-1], d.InputOffset()
	switch kind := d.PeekKind(); kind {
	case 'n', '0':
		if _, err := d.ReadValue(); err != nil {
			return notJSON
		}
		p.hasRows = kind == '0'
	case '{':
		fault = s.object(p)
	case '[':
		_, _ = d.ReadToken() // it was peeked at
		for fault == "" && d.PeekKind() == '{' {
			fault = s.object(p)
		}
		if end, _ := d.ReadToken(); fault == "" && end.Kind() != ']' {
			return notAnswer
		}
	default:
		return notAnswer
	}
	p.JSON = bytes.TrimLeft(line[start:d.InputOffset()], ", \t\r")
	p.hasRows = p.hasRows && !p.Rejected && p.Retry == ""
	return fault
}

// protocolFields are the names in an answer that mean something to Towline. The constants are their positions.
var protocolFields = []string{`"_line"`, `"_reject"`, `"_retry"`, `"after"`}

const lineField, rejectField, retryField, afterField = 0, 1, 2, 3

func (s *scanner) object(p *part) (fault string) {
	d := &s.decoder
	_, _ = d.ReadToken() // it was peeked at
	p.hasRows = true
	for d.PeekKind() == '"' {
		name, _ := d.ReadValue() // the value's error tells
		role := slices.Index(protocolFields, string(name))
		value, err := d.ReadValue()
		if err != nil {
			return notJSON
		}
		if role < 0 || value.Kind() == 'n' || value.Kind() == 'f' {
			continue
		}
		text := strings.Trim(string(value), `"`)
		switch role {
		case lineField:
			line, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
			if err != nil || p.echoed && line != p.line {
				return `whose "_line" is not that of one record`
			}
			p.line, p.echoed = line, true
		case rejectField:
			p.Rejected = true
		case retryField:
			p.Retry = retryReason(value)
		case afterField:
			if seconds, _ := strconv.ParseFloat(text, 64); seconds > 0 {
				p.After = time.Duration(min(seconds, 1e6) * float64(time.Second))
			}
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return notJSON
	}
	return ""
}

func retryReason(value jsontext.Value) string {
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		text = value
	}
	if reason := printable([]byte(phrase.Clip(text, maxReason))); reason != "" && reason != "true" {
		return reason
	}
	return "the function asked for a retry"
}

// answersFor returns the answer for each input, or one for all. They hold until the next reply. A batch's
// are in the order of its records, unless each echoes its line.
func (s *scanner) answersFor(r reply, inputs []call.Input, inOrder bool) (answers []call.Answer, fault string) {
	if r.whole {
		r.parts[0].OfBatch = true
	} else if len(r.parts) != len(inputs) {
		return nil, fmt.Sprintf("gave %d answers to the batch of %d records from here: give one for each, "+
			"and null for a record that gives no row", len(r.parts), len(inputs))
	}
	s.answers = s.answers[:0]
	for i, p := range r.parts {
		if p.echoed && !r.whole && !inOrder && p.line != inputs[i].Line {
			return byLine(r.parts, inputs)
		}
		s.answers = append(s.answers, p.Answer)
	}
	return s.answers, ""
}

func byLine(parts []part, inputs []call.Input) (answers []call.Answer, fault string) {
	found := map[int64]call.Answer{}
	for _, p := range parts {
		if p.echoed {
			found[p.line] = p.Answer
		}
	}
	for _, in := range inputs {
		a, has := found[in.Line]
		if !has {
			return nil, fmt.Sprintf(`answered the batch from here in another order, `+
				`with no "_line" of its own for %s:%d: keep the order of the records`, in.File, in.Line)
		}
		delete(found, in.Line)
		answers = append(answers, a)
	}
	return answers, ""
}

// clean returns a line without its colours, byte-order mark and white space.
func clean(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(withoutColours(line), []byte("\ufeff")))
}

// withoutColours removes, in place, the colours that jq and others print on a terminal. JSON
// cannot hold their escape character, so no answer changes.
func withoutColours(line []byte) []byte {
	const escape = 0x1b
	if bytes.IndexByte(line, escape) < 0 {
		return line
	}
	out := line[:0]
	for i := 0; i < len(line); i++ {
		if line[i] == escape && i+1 < len(line) && line[i+1] == '[' {
			end := i + 2
			for end < len(line) && (line[end] == ';' || line[end] >= '0' && line[end] <= '9') {
				end++
			}
			if end < len(line) && line[end] == 'm' {
				i = end
				continue
			}
		}
		out = append(out, line[i])
	}
	return out
}
