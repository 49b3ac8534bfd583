// Package markup splits XML into tokens without copying it, many times faster than encoding/xml.
// It reads no DTD, so no entity is ever fetched or expanded. It imports nothing of Towline's.
package markup

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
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

// Next returns the token at the start of data.
func Next(data []byte) Token {
	if len(data) > 0 && data[0] != '<' {
		size := bytes.IndexByte(data, '<')
		if size < 0 {
			size = len(data)
		}
		return Token{Kind: Text, Size: size, Body: data[:size:size]}
	}
	if len(data) < 2 {
		return Token{}
	}
	kind, from := Start, 1
	switch data[1] {
	case '/':
		kind, from = End, 2
	case '?':
		return enclosed(data, Other, "<?", "?>")
	case '!':
		return declaration(data)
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
			return Token{Kind: Invalid, Size: 1}
		case c == '>' && kind == Start && data[at-1] == '/':
			return Token{Kind: Empty, Size: at + 1, Name: name, Body: data[from : at-1]}
		case c == '>':
			return Token{Kind: kind, Size: at + 1, Name: name, Body: data[from:at]}
		default:
			for at++; at < len(data) && data[at] != c; at++ {
				if data[at] == '<' {
					return Token{Kind: Invalid, Size: 1}
				}
			}
		}
	}
	return Token{}
}

func enclosed(data []byte, kind Kind, opener, closer string) Token {
	length := bytes.Index(data[len(opener):], []byte(closer))
	if length < 0 {
		return Token{}
	}
	end := len(opener) + length
	return Token{Kind: kind, Size: end + len(closer), Body: data[len(opener):end:end]}
}

// declaration reads what starts with "<!". The declarations inside a DOCTYPE come as tokens of
// their own, and the "]>" after them as text.
func declaration(data []byte) Token {
	switch {
	case bytes.HasPrefix(data, []byte("<!--")):
		return enclosed(data, Other, "<!--", "-->")
	case bytes.HasPrefix(data, []byte("<![CDATA[")):
		return enclosed(data, CDATA, "<![CDATA[", "]]>")
	case bytes.HasPrefix([]byte("<![CDATA["), data):
		return Token{}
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
			return Token{Kind: Other, Size: at + 1}
		}
	}
	return Token{}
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
			if !closed || bytes.ContainsAny(name, " &") {
				return dst, errors.New("an & stands alone; XML writes it as &amp;")
			}
			var ok bool
			if dst, ok = appendEntity(dst, name); !ok {
				return dst, fmt.Errorf("&%s; is not a character, and entities of a DTD are never expanded", name)
			}
			at += len(name) + 1
		default:
			dst = append(dst, c)
		}
	}
	return dst, nil
}

var xmlEntities = map[string]string{"amp": "&", "lt": "<", "gt": ">", "quot": `"`, "apos": "'"}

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
	text, ok := xmlEntities[string(name)]
	if !ok {
		text, ok = xml.HTMLEntity[string(name)]
	}
	return append(dst, text...), ok
}
