package source

import (
	"bytes"
	"regexp"
	"slices"
)

// Signature is how the files of one format start.
type Signature struct {
	What, Advice string // for the message that refuses one: "this is WHAT; ADVICE"
	Matches      func(start []byte) bool
}

// MagicAt matches a file that has one of magics at an offset.
func MagicAt(offset int, magics ...string) func([]byte) bool {
	return func(start []byte) bool {
		return slices.ContainsFunc(magics, func(magic string) bool {
			return bytes.HasPrefix(start[min(offset, len(start)):], []byte(magic))
		})
	}
}

// startSize is as much of a text as shows its format.
const startSize = 512

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"[^"]*"\s*:`)
	htmlStart = regexp.MustCompile(`^(?i)\s*<(!doctype html|html[\s>])`)
	xmlStart  = regexp.MustCompile(`^\x{feff}?\s*<\?xml\s`)
)

// OtherFormat says what to do with text that plainly starts as another format does, or returns "".
func OtherFormat(data []byte) string {
	switch data = data[:min(len(data), startSize)]; {
	case jsonStart.Match(data):
		return "it looks like JSON; add --format json"
	case xmlStart.Match(data):
		return "it looks like XML; add --format xml"
	case htmlStart.Match(data):
		return "it looks like a web page, as a failed download or login leaves; get the file again"
	}
	return ""
}

// IsXML reports whether text starts with an XML declaration.
func IsXML(data []byte) bool { return xmlStart.Match(data[:min(len(data), startSize)]) }
