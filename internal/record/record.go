// Package record holds a record as functions see it: values by field name.
// It imports nothing of Towline's.
package record

import (
	"strings"
	"unicode"
)

// Kind says what a source knows about a value.
type Kind uint8

// The kinds of value. Only Text is spelled as people type; the others have one form.
const (
	Absent Kind = iota // the record does not have the field
	Null               // JSON null or SQL NULL
	Text               // valid UTF-8, except for the text of a line
	Number             // in JSON's number syntax, with every digit
	Bool               // "true" or "false"
	Time               // "2006-01-02", "2006-01-02 15:04:05.999999" or "-838:59:59.999999"
	JSON               // an encoded object or array, or any document of a JSON column
	Bytes              // binary data
)

// The fields by which a function knows a record's place.
const (
	FileField = "_file"
	LineField = "_line"
)

// OwnText is the member that holds an XML element's text beside its attributes.
const OwnText = "#text"

// Value is one field of one record.
type Value struct {
	Kind Kind
	Data []byte
}

// Field describes one position of a Header.
type Field struct {
	Name     string
	Spelling Spelling
	// Computed marks a field made by --set or filled in by Towline. It takes its column
	// ahead of any field of the source.
	Computed bool
}

// Header names the values of the records that share it. Formats whose records name their own
// fields append to it as they meet new ones, and never change or remove one, so what was worked
// out from a header holds until its length changes. One goroutine owns a header.
type Header struct {
	Fields []Field
}

// Record is one line, CSV row, XML element or query row, or one row that a function answered.
type Record struct {
	Line   int64  // its place in the source, from 1
	Raw    []byte // as the source has it; nil where that is not text
	Header *Header
	Values []Value // by position in Header; may be shorter
	Reject string  // why it could not be parsed, if it could not
}

// Value returns the value at position i of the header.
func (r *Record) Value(i int) Value {
	if i < len(r.Values) {
		return r.Values[i]
	}
	return Value{}
}

// Fold reduces a name to what matters when fields meet columns: its letters and digits, in
// lower case. A name that has neither is kept as it is.
func Fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if folded == "" {
		return name
	}
	return folded
}
