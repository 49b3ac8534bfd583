package source

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// signature is how the files of one format start.
type signature struct {
	what, advice string
	matches      func(start []byte) bool
	format       Format // that reads them, if one does
}

func magicAt(offset int, magics ...string) func([]byte) bool {
	return func(start []byte) bool {
		return slices.ContainsFunc(magics, func(magic string) bool {
			return bytes.HasPrefix(start[min(offset, len(start)):], []byte(magic))
		})
	}
}

const (
	exportAsCSV = "export it as CSV"
	holdsNone   = "it holds no records"
)

var signatures = []signature{
	{"a workbook or a zip archive", "add --format xlsx, or name it .zip", magicAt(0, zipMagic), XLSX},
	{"an old .xls workbook, or an Office file with a password", saveAs, magicAt(0, oleMagic), XLSX},
	{"a dBase table (.dbf)", exportAsCSV, isDBase, ""},
	{"an Access database", exportAsCSV, magicAt(0, "\x00\x01\x00\x00Standard "), ""},
	{"an SQLite database", "read it with --from and --query", magicAt(0, "SQLite format 3\x00"), ""},
	{"a Parquet file", exportAsCSV, magicAt(0, "PAR1\x15"), ""},
	{"an Avro or Arrow file", exportAsCSV, magicAt(0, "Obj\x01", "ARROW1\x00"), ""},
	{"a tar archive", unpack, magicAt(257, "ustar\x00", "ustar  \x00"), ""},
	{"a 7z or RAR archive", unpack, magicAt(0, "7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07"), ""},
	{"compressed by xz or lz4", unpack, magicAt(0, "\xfd7zXZ\x00", "\x04\x22\x4d\x18"), ""},
	{"compressed by bzip2", unpack, isBzip2, ""},
	{"a PDF document", holdsNone, magicAt(0, "%PDF-"), ""},
	{"an image", holdsNone, magicAt(0, "\x89PNG\r\n", "\xff\xd8\xff", "GIF87a", "GIF89a"), ""},
	{"a program", holdsNone, magicAt(0, "\x7fELF", "MZ\x90\x00"), ""},
}

func isBzip2(start []byte) bool { return magicAt(0, "BZh")(start) && magicAt(4, "1AY&SY")(start) }

// isDBase knows a table by its version, the month and day of its last change, and two reserved bytes.
func isDBase(start []byte) bool {
	const versions, headerSize = "\x02\x03\x04\x05\x30\x31\x32\x43\x63\x83\x8b\x8e\xcb\xf5\xfb", 32
	return len(start) > headerSize && bytes.IndexByte([]byte(versions), start[0]) >= 0 &&
		1 <= start[2] && start[2] <= 12 && 1 <= start[3] && start[3] <= 31 && start[12] == 0 && start[13] == 0
}

// checkSignature refuses a file that starts as another format does. It judges by the first read, so
// that a slow stream is not held up.
func checkSignature(in *buffer, k kind, o *options) error {
	if o.format == Lines {
		return nil
	}
	for len(in.data()) == 0 && in.more() {
	}
	const orLines = "; --format lines reads any bytes as lines"
	start := in.data()
	for _, s := range signatures {
		if s.format != k.format && s.matches(start) {
			return fmt.Errorf("this is %s; %s%s", s.what, s.advice, orLines)
		}
	}
	if k.format == Lines && xmlStart.Match(start[:min(len(start), startSize)]) {
		return fmt.Errorf("this is XML; add --format xml%s", orLines)
	}
	return nil
}

// startSize is as much of a text as shows its format.
const startSize = 512

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"[^"]*"\s*:`)
	htmlStart = regexp.MustCompile(`^(?i)\s*<(!doctype html|html[\s>])`)
	xmlStart  = regexp.MustCompile(`^\x{feff}?\s*<\?xml\s`)
)

// otherFormat says what to do with text that plainly starts as another format does, or returns "".
func otherFormat(data []byte) string {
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
