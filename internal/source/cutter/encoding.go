package cutter

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// ByteOrderMark starts a file that says that it is UTF-8.
const ByteOrderMark = "\ufeff"

// charset is a text encoding under the name that it was asked for by. The zero value is UTF-8.
type charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8, which is checked and not decoded
}

// findCharset knows the names that browsers do, and those that IANA registers.
func findCharset(name string) (charset, bool) {
	if name == "" {
		return charset{}, true
	}
	found, err := htmlindex.Get(name)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(name)
	}
	if found == unicode.UTF8 {
		return charset{name: name}, true
	}
	return charset{name, found}, found != nil
}

func HasUTF16Mark(in *source.Buffer) bool {
	return in.StartsWith("\xff\xfe") || in.StartsWith("\xfe\xff")
}

// Decode makes r.Buffer give UTF-8, from the encoding that a byte-order mark shows or else from the named
// one. It returns the check that records must pass.
func (r *Reader) Decode(name string) TextCheck {
	in := r.Buffer
	set, _ := findCharset(name) // CheckEncoding has seen it
	check := TextCheck{name: "UTF-8", LineEnd: '\n'}
	switch {
	case in.StartsWith(ByteOrderMark):
		in.Drop(len(ByteOrderMark))
		return check
	case HasUTF16Mark(in):
		set = charset{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}
	case set.encoding == nil:
		return check
	}
	check.name, check.decoded = set.name, true
	r.Buffer = source.NewBuffer(transform.NewReader(in, set.encoding.NewDecoder()), int64(in.Capacity()))
	return check
}

// TextCheck finds bytes that are not text in a source's encoding.
type TextCheck struct {
	name    string
	decoded bool // a decoder has put U+FFFD in their place
	LineEnd byte
}

// Check looks at data, which starts at line.
func (c TextCheck) Check(data []byte, line int64) error {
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
	return source.ErrorAt(line+int64(bytes.Count(data[:at], []byte{c.LineEnd})),
		"the text is not valid %s; name the file's encoding with --encoding "+
			"(files from Windows are often windows-1252)", c.name)
}

// CheckEncoding refuses an --encoding that is not known.
func CheckEncoding(name string) error {
	if _, known := findCharset(name); !known {
		return job.Usagef("--encoding %q is not known; "+
			"use a name such as windows-1252, iso-8859-2, utf-16le or shift_jis", name)
	}
	return nil
}
