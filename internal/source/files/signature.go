package files

import (
	"bytes"
	"fmt"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

const (
	exportAsCSV = "export it as CSV"
	holdsNone   = "it holds no records"
)

// signatures are those of files that no format reads.
var signatures = []source.Signature{
	{What: "a dBase table (.dbf)", Advice: exportAsCSV, Matches: isDBase},
	{What: "an Access database", Advice: exportAsCSV, Matches: source.MagicAt(0, "\x00\x01\x00\x00Standard ")},
	{What: "an SQLite database", Advice: "read it with --from and --query",
		Matches: source.MagicAt(0, "SQLite format 3\x00")},
	{What: "an Avro or Arrow file", Advice: exportAsCSV, Matches: source.MagicAt(0, "Obj\x01", "ARROW1\x00")},
	{What: "a tar archive", Advice: unpack, Matches: source.MagicAt(257, "ustar\x00", "ustar  \x00")},
	{What: "a 7z or RAR archive", Advice: unpack, Matches: source.MagicAt(0, "7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07")},
	{What: "compressed by xz or lz4", Advice: unpack, Matches: source.MagicAt(0, "\xfd7zXZ\x00", "\x04\x22\x4d\x18")},
	{What: "compressed by bzip2", Advice: unpack, Matches: isBzip2},
	{What: "a PDF document", Advice: holdsNone, Matches: source.MagicAt(0, "%PDF-")},
	{What: "an image", Advice: holdsNone,
		Matches: source.MagicAt(0, "\x89PNG\r\n", "\xff\xd8\xff", "GIF87a", "GIF89a")},
	{What: "a program", Advice: holdsNone, Matches: source.MagicAt(0, "\x7fELF", "MZ\x90\x00")},
}

func isBzip2(start []byte) bool {
	return source.MagicAt(0, "BZh")(start) && source.MagicAt(4, "1AY&SY")(start)
}

// isDBase knows a table by its version, the month and day of its last change, and two reserved bytes.
func isDBase(start []byte) bool {
	const versions, headerSize = "\x02\x03\x04\x05\x30\x31\x32\x43\x63\x83\x8b\x8e\xcb\xf5\xfb", 32
	return len(start) > headerSize && bytes.IndexByte([]byte(versions), start[0]) >= 0 &&
		1 <= start[2] && start[2] <= 12 && 1 <= start[3] && start[3] <= 31 && start[12] == 0 && start[13] == 0
}

// checkSignature refuses a file that starts as another format does. It judges by the first read, so
// that a slow stream is not held up.
func (f *file) checkSignature(in *source.Buffer) error {
	if f.flags.Format != "" && f.Traits().Plain {
		return nil
	}
	for len(in.Data()) == 0 && in.More() {
	}
	var others []source.Signature
	for _, format := range formats.All {
		if format != f.fileType.format {
			others = append(others, format.Traits().Signatures...)
		}
	}
	for _, s := range append(others, signatures...) {
		if s.Matches(in.Data()) {
			return fmt.Errorf("this is %s; %s; --format lines reads any bytes as lines", s.What, s.Advice)
		}
	}
	return nil
}
