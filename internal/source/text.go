package source

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// charset is a text encoding under the name that it was asked for by. The zero value is UTF-8.
type charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8, which is checked and not decoded
}

// findCharset knows the names that browsers do, and those that IANA registers.
func findCharset(name string) (charset, bool) {
	found, err := htmlindex.Get(name)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(name)
	}
	if found == unicode.UTF8 {
		return charset{name: name}, true
	}
	return charset{name, found}, found != nil
}

func hasUTF16Mark(in *buffer) bool { return in.startsWith("\xff\xfe") || in.startsWith("\xfe\xff") }

// decode returns a buffer on in as UTF-8, and the check that its records must pass.
func decode(in *buffer, set charset) (*buffer, textCheck) {
	check := textCheck{name: "UTF-8", lineEnd: '\n'}
	switch {
	case in.startsWith("\xef\xbb\xbf"):
		in.drop(3)
		return in, check
	case hasUTF16Mark(in):
		set = charset{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}
	case set.encoding == nil:
		return in, check
	}
	check.name, check.decoded = set.name, true
	return newBuffer(transform.NewReader(in, set.encoding.NewDecoder()), int64(cap(in.buf))), check
}

// textCheck finds bytes that are not text in a source's encoding.
type textCheck struct {
	name    string
	decoded bool // a decoder has put U+FFFD in their place
	lineEnd byte
}

// check looks at data, which starts at line.
func (c textCheck) check(data []byte, line int64) error {
	at := -1
	if c.decoded {
		at = bytes.Index(data, []byte("\uFFFD"))
	} else if !utf8.Valid(data) {
		for at = 0; ; {
			r, size := utf8.DecodeRune(data[at:])
			if r == utf8.RuneError && size == 1 {
				break
			}
			at += size
		}
	}
	if at < 0 {
		return nil
	}
	return errorAt(line+int64(bytes.Count(data[:at], []byte{c.lineEnd})),
		"the text is not valid %s; name the file's encoding with --encoding "+
			"(files from Windows are often windows-1252)", c.name)
}
