package json

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
)

// scanner finds where JSON values start and end. What is inside a record is left for a
// worker to check.
type scanner struct{ *document.Cursor }

func (s scanner) cutShort() error {
	return source.ErrorAt(s.Line, "the JSON is cut short in what starts here; get the whole file and run again")
}

func (s scanner) unexpected(found byte, wanted string) error {
	return source.ErrorAt(s.Line, "this is not JSON: found %q where %s should be", rune(found), wanted)
}

// next passes over white space and returns the byte after it, or false at the document's end.
func (s scanner) next() (byte, bool, error) {
	for {
		for i, c := range s.Data() {
			switch c {
			case '\n':
				s.Line++
			case ' ', '\t', '\r':
			default:
				s.Drop(i)
				return c, true, nil
			}
		}
		s.Drop(len(s.Data()))
		if ok, err := s.Grow(); !ok {
			return 0, false, err
		}
	}
}

// need is next where the document must not end.
func (s scanner) need() (byte, error) {
	c, ok, err := s.next()
	if !ok && err == nil {
		err = s.cutShort()
	}
	return c, err
}

// Bytes that matter to value, inside and outside of strings.
var (
	inString  = [256]bool{'"': true, '\\': true, '\n': true}
	structure = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}
)

// value returns the value at the cursor, which holds until the next read, without using it up.
func (s scanner) value() ([]byte, error) {
	data := s.Data()
	if c := data[0]; c != '"' && c != '{' && c != '[' {
		return s.literal()
	}
	depth, quoted := 0, false
	for at := 0; ; at++ {
		matters := &structure
		if quoted {
			matters = &inString
		}
		for at < len(data) && !matters[data[at]] {
			at++
		}
		if at >= len(data) {
			if ok, err := s.Grow(); !ok {
				return nil, cmp.Or(err, s.cutShort())
			}
			data, at = s.Data(), at-1
			continue
		}
		switch data[at] {
		case '\\':
			at++
		case '\n':
			line := s.Line + int64(bytes.Count(data[:at], []byte{'\n'}))
			return nil, source.ErrorAt(line,
				`a string is not closed on its line; in JSON, a line break in a string is written \n and a quote \"`)
		case '"':
			quoted = !quoted
		case '{', '[':
			depth++
		default:
			depth--
		}
		if depth == 0 && !quoted {
			return data[:at+1], nil
		}
	}
}

func (s scanner) literal() ([]byte, error) {
	for at := 0; ; {
		data := s.Data()
		if i := bytes.IndexAny(data[at:], ",]} \t\r\n"); i >= 0 {
			data = data[:at+i]
		} else if ok, err := s.Grow(); ok || err != nil {
			if at = len(data); err != nil {
				return nil, err
			}
			continue
		}
		if len(data) == 0 || !jsontext.Value(data).IsValid() {
			return nil, s.unexpected(s.Data()[0], "a value")
		}
		return data, nil
	}
}

// holds reports whether the first thing in the array at the cursor starts with c.
func (s scanner) holds(c byte) bool {
	for {
		if rest := bytes.TrimLeft(s.Data()[1:], " \t\r\n"); len(rest) > 0 {
			return rest[0] == c
		}
		if ok, _ := s.Grow(); !ok {
			return false
		}
	}
}

// each calls visit at each element of the array or object at the cursor. visit uses it up. A
// comma after the last element is forgiven.
func (s scanner) each(closer byte, visit func() error) error {
	s.Drop(1)
	for separated := true; ; {
		c, err := s.need()
		switch {
		case err != nil:
			return err
		case c == closer:
			s.Drop(1)
			return nil
		case c == ',' && !separated:
			s.Drop(1)
		case !separated:
			return s.unexpected(c, "a comma or "+string(closer))
		default:
			if err := visit(); err != nil {
				return err
			}
		}
		separated = !separated
	}
}

// members calls visit at each value of the object at the cursor. visit uses it up.
func (s scanner) members(visit func(name []byte) error) error {
	return s.each('}', func() error {
		if c := s.Data()[0]; c != '"' {
			return s.unexpected(c, "a name in double quotes")
		}
		quoted, err := s.value()
		if err != nil {
			return err
		}
		name, _ := jsontext.AppendUnquote(nil, quoted) // a name that is not valid matches no --record
		s.Drop(len(quoted))
		c, err := s.need()
		if err != nil {
			return err
		}
		if c != ':' {
			return s.unexpected(c, "a colon")
		}
		s.Drop(1)
		if _, err := s.need(); err != nil {
			return err
		}
		return visit(name)
	})
}
