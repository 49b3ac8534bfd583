package source

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonScanner finds where JSON values start and end. What is inside a record is left for a
// worker to check.
type jsonScanner struct{ *cursor }

func (s jsonScanner) cutShort() error {
	return errorAt(s.line, "the JSON is cut short in what starts here; get the whole file and run again")
}

func (s jsonScanner) unexpected(found byte, wanted string) error {
	return errorAt(s.line, "this is not JSON: found %q where %s should be", rune(found), wanted)
}

// next passes over white space and returns the byte after it, or false at the document's end.
func (s jsonScanner) next() (byte, bool, error) {
	for {
		for i, c := range s.data() {
			switch c {
			case '\n':
				s.line++
			case ' ', '\t', '\r':
			default:
				s.drop(i)
				return c, true, nil
			}
		}
		s.drop(len(s.data()))
		if ok, err := s.grow(); !ok {
			return 0, false, err
		}
	}
}

// need is next where the document must not end.
func (s jsonScanner) need() (byte, error) {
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
func (s jsonScanner) value() ([]byte, error) {
	data := s.data()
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
			if ok, err := s.grow(); !ok {
				return nil, cmp.Or(err, s.cutShort())
			}
			data, at = s.data(), at-1
			continue
		}
		switch data[at] {
		case '\\':
			at++
		case '\n':
			line := s.line + int64(bytes.Count(data[:at], []byte{'\n'}))
			return nil, errorAt(line, `a string is not closed on its line; in JSON, a line break in a string is written \n and a quote \"`)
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

func (s jsonScanner) literal() ([]byte, error) {
	for at := 0; ; {
		data := s.data()
		if i := bytes.IndexAny(data[at:], ",]} \t\r\n"); i >= 0 {
			data = data[:at+i]
		} else if ok, err := s.grow(); ok || err != nil {
			if at = len(data); err != nil {
				return nil, err
			}
			continue
		}
		if len(data) == 0 || !jsontext.Value(data).IsValid() {
			return nil, s.unexpected(s.data()[0], "a value")
		}
		return data, nil
	}
}

// holds reports whether the first thing in the array at the cursor starts with c.
func (s jsonScanner) holds(c byte) bool {
	for {
		if rest := bytes.TrimLeft(s.data()[1:], " \t\r\n"); len(rest) > 0 {
			return rest[0] == c
		}
		if ok, _ := s.grow(); !ok {
			return false
		}
	}
}

// each calls visit at each element of the array or object at the cursor. visit uses it up. A
// comma after the last element is forgiven.
func (s jsonScanner) each(closer byte, visit func() error) error {
	s.drop(1)
	for separated := true; ; {
		c, err := s.need()
		switch {
		case err != nil:
			return err
		case c == closer:
			s.drop(1)
			return nil
		case c == ',' && !separated:
			s.drop(1)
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
func (s jsonScanner) members(visit func(name []byte) error) error {
	return s.each('}', func() error {
		if c := s.data()[0]; c != '"' {
			return s.unexpected(c, "a name in double quotes")
		}
		quoted, err := s.value()
		if err != nil {
			return err
		}
		name, _ := jsontext.AppendUnquote(nil, quoted) // a name that is not valid matches no --record
		s.drop(len(quoted))
		c, err := s.need()
		if err != nil {
			return err
		}
		if c != ':' {
			return s.unexpected(c, "a colon")
		}
		s.drop(1)
		if _, err := s.need(); err != nil {
			return err
		}
		return visit(name)
	})
}

// errPeeked ends a walk through the start of a document.
var errPeeked = errors.New("the rest was not read")
