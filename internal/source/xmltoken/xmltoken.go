// Package xmltoken splits XML into tokens without copying it; package xml says why not with encoding/xml.
// It reads no DTD, so no entity is ever fetched or expanded. It imports nothing of Towline's.
package xmltoken

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Kind is a kind of token.
type Kind int

// The kinds of token.
const (
	Short Kind = iota // the data ends inside the token
	Text              // runs to the next tag, or to the end of the data
	CDATA
	Start
	Empty // a tag that is both start and end
	End
	Other   // a comment, a processing instruction or a declaration
	Invalid // a < that starts no markup
)

// Token is one piece of a document.
type Token struct {
	Kind Kind
	Size int
	Name []byte // of a tag, with its prefix
	Body []byte // the text, still escaped unless it is CDATA, or a tag's attributes
}

var (
	endsName = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '/': true, '>': true, '<': true, '=': true}
	endsTag  = [256]bool{'>': true, '<': true, '"': true, '\'': true}
)

// Read makes t the token at the start of data. It works in place, since copying a token costs more
// than finding it.
func (t *Token) Read(data []byte) {
	t.Kind, t.Size, t.Name, t.Body = Short, 0, nil, nil
	if len(data) > 0 && data[0] != '<' {
		size := bytes.IndexByte(data, '<')
		if size < 0 {
			size = len(data)
		}
		t.Kind, t.Size, t.Body = Text, size, data[:size:size]
		return
	}
	if len(data) < 2 {
		return
	}
	kind, from := Start, 1
	switch data[1] {
	case '/':
		kind, from = End, 2
	case '?':
		t.enclosed(data, Other, "<?", "?>")
		return
	case '!':
		t.declaration(data)
		return
	}
	at := from
	for at < len(data) && !endsName[data[at]] {
		at++
	}
	name, from := data[from:at], at
	for ; at < len(data); at++ {
		switch c := data[at]; {
		case !endsTag[c]:
		case c == '<' || len(name) == 0:
			t.Kind, t.Size = Invalid, 1
			return
		case c == '>' && kind == Start && data[at-1] == '/':
			t.Kind, t.Size, t.Name, t.Body = Empty, at+1, name, data[from:at-1]
			return
		case c == '>':
			t.Kind, t.Size, t.Name, t.Body = kind, at+1, name, data[from:at]
			return
		default:
			for at++; at < len(data) && data[at] != c; at++ {
				if data[at] == '<' {
					t.Kind, t.Size = Invalid, 1
					return
				}
			}
		}
	}
}

func (t *Token) enclosed(data []byte, kind Kind, opener, closer string) {
	length := bytes.Index(data[len(opener):], []byte(closer))
	if length < 0 {
		return
	}
	end := len(opener) + length
	t.Kind, t.Size, t.Body = kind, end+len(closer), data[len(opener):end:end]
}

// declaration reads what starts with "<!". The declarations inside a DOCTYPE come as tokens of
// their own, and the "]>" after them as text.
func (t *Token) declaration(data []byte) {
	switch {
	case bytes.HasPrefix(data, []byte("<!--")):
		t.enclosed(data, Other, "<!--", "-->")
		return
	case bytes.HasPrefix(data, []byte("<![CDATA[")):
		t.enclosed(data, CDATA, "<![CDATA[", "]]>")
		return
	case bytes.HasPrefix([]byte("<![CDATA["), data):
		return
	}
	var quote byte
	for at, c := range data {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '>' || c == '[':
			t.Kind, t.Size = Other, at+1
			return
		}
	}
}

var (
	declarations = regexp.MustCompile(`^(?i)<!(DOCTYPE|ENTITY|ELEMENT|ATTLIST|NOTATION)\s`)
	tagMarks     = regexp.MustCompile(`<[?/]|/>`)
)

// CheckEnd looks at the whole text of a CDATA or Other token, inside the element of this local name.
// One whose end is damaged runs on to the end of the next, and would hide all that lies between.
func CheckEnd(token, parent []byte) error {
	inside := token[1:]
	switch {
	case bytes.HasPrefix(token, []byte("<![CDATA[")):
		if !bytes.Contains(token[len("<![CDATA["):], []byte("[CDATA[")) {
			return nil
		}
		// A section may quote the start of another, as where a document holds a document. One that
		// runs on also has tags of its own element before that.
		passed := inside[:bytes.LastIndex(inside, []byte("[CDATA["))]
		for piece := range bytes.SplitSeq(passed, []byte{'<'}) {
			name := bytes.TrimPrefix(piece, []byte{'/'})
			if end := bytes.IndexAny(name, "> \t\r\n"); end > 0 && bytes.Equal(Local(name[:end]), parent) {
				return errors.New("a CDATA section is not closed with ]]>")
			}
		}
	case bytes.HasPrefix(token, []byte("<!--")):
		if bytes.Contains(inside, []byte("<!--")) {
			return errors.New("a comment is not closed with -->")
		}
	case token[1] == '?':
		if tagMarks.Match(inside) {
			return errors.New("a <? is not closed with ?>")
		}
	case !declarations.Match(token):
		return errors.New("a <! starts no comment, CDATA section or declaration")
	}
	return nil
}

// Leaf returns the text of an element that holds nothing else and has nothing escaped, given its
// name and what follows its start tag. The size reaches past the end tag, and is 0 for any other element.
func Leaf(name, data []byte) (text []byte, size int) {
	end := bytes.IndexByte(data, '<')
	size = end + len("</>") + len(name)
	if end < 0 || size > len(data) || data[end+1] != '/' || data[size-1] != '>' ||
		!bytes.Equal(data[end+2:size-1], name) || !IsPlain(data[:end]) {
		return nil, 0
	}
	return data[:end:end], size
}

// Local returns a name without its namespace prefix.
func Local(name []byte) []byte {
	for i, c := range name {
		if c == ':' {
			return name[i+1:]
		}
	}
	return name
}

// TrimSpace removes white space from the start of data.
func TrimSpace(data []byte) []byte {
	for len(data) > 0 && data[0] <= ' ' {
		data = data[1:]
	}
	return data
}

// errAttribute means that a tag holds something other than name="value" pairs.
var errAttribute = errors.New(`an attribute is not written as name="value"`)

// Attribute returns the first attribute in a tag's Body, still escaped, and what follows it. The
// name is nil if there is none.
func Attribute(body []byte) (name, value, rest []byte, err error) {
	if body = TrimSpace(body); len(body) == 0 {
		return nil, nil, nil, nil
	}
	at := 0
	for at < len(body) && !endsName[body[at]] {
		at++
	}
	name, rest = body[:at], TrimSpace(body[at:])
	if at == 0 || len(rest) == 0 || rest[0] != '=' {
		return nil, nil, nil, errAttribute
	}
	if rest = TrimSpace(rest[1:]); len(rest) > 0 && (rest[0] == '"' || rest[0] == '\'') {
		for at = 1; at < len(rest); at++ {
			if rest[at] == rest[0] {
				return name, rest[1:at:at], rest[at+1:], nil
			}
		}
	}
	return nil, nil, nil, errAttribute
}

// IsPlain reports whether text stands for itself, so that AppendText would only copy it.
func IsPlain(text []byte) bool {
	return bytes.IndexByte(text, '&') < 0 && bytes.IndexByte(text, '\r') < 0
}

// AppendText appends what a Text or CDATA token, or an attribute's value, stands for.
func AppendText(dst, text []byte, kind Kind) ([]byte, error) {
	const longestEntity = 32
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\r':
			if at+1 == len(text) || text[at+1] != '\n' {
				dst = append(dst, '\n')
			}
		case c == '&' && kind != CDATA:
			name, _, closed := bytes.Cut(text[at+1:min(len(text), at+longestEntity)], []byte{';'})
			if !closed || slices.Contains(name, ' ') || slices.Contains(name, '&') {
				return dst, errors.New("an & stands alone; XML writes it as &amp;")
			}
			var ok bool
			if dst, ok = appendEntity(dst, name); !ok {
				return dst, fmt.Errorf("&%s; is not a character, and entities of a DTD are never expanded", name)
			}
			at += len(name) + 1
		default:
			from := at
			for at+1 < len(text) && text[at+1] != '&' && text[at+1] != '\r' {
				at++
			}
			dst = append(dst, text[from:at+1]...)
		}
	}
	return dst, nil
}

// appendEntity also knows HTML's names, which feeds use without declaring them.
func appendEntity(dst, name []byte) ([]byte, bool) {
	if digits, ok := bytes.CutPrefix(name, []byte{'#'}); ok {
		base := 10
		if digits, ok = bytes.CutPrefix(digits, []byte{'x'}); ok {
			base = 16
		}
		code, err := strconv.ParseUint(string(digits), base, 21)
		return utf8.AppendRune(dst, rune(code)), err == nil && code != 0 && utf8.ValidRune(rune(code))
	}
	switch string(name) {
	case "amp":
		return append(dst, '&'), true
	case "lt":
		return append(dst, '<'), true
	case "gt":
		return append(dst, '>'), true
	case "apos":
		return append(dst, '\''), true
	}
	text, ok := xml.HTMLEntity[string(name)]
	return append(dst, text...), ok
}
