package column

import (
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// charsets are MySQL's character sets that are not Unicode, by its names for them.
var charsets = map[string]encoding.Encoding{
	"latin1": charmap.Windows1252, "latin2": charmap.ISO8859_2, "latin5": charmap.ISO8859_9,
	"latin7": charmap.ISO8859_13, "greek": charmap.ISO8859_7, "hebrew": charmap.ISO8859_8,
	"cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp1256": charmap.Windows1256,
	"cp1257": charmap.Windows1257, "cp850": charmap.CodePage850, "cp852": charmap.CodePage852,
	"cp866": charmap.CodePage866, "koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U,
	"macroman": charmap.Macintosh, "tis620": charmap.Windows874,
	"sjis": japanese.ShiftJIS, "cp932": japanese.ShiftJIS, "ujis": japanese.EUCJP, "eucjpms": japanese.EUCJP,
	"euckr": korean.EUCKR, "big5": traditionalchinese.Big5,
	"gbk": simplifiedchinese.GBK, "gb2312": simplifiedchinese.GBK, "gb18030": simplifiedchinese.GB18030,
}

// encodedSize returns how many bytes valid text of that many characters takes in a character
// set, or -1 and a character that the set lacks. What these tables cannot tell is left to the
// server, whose warning becomes a reject too.
func encodedSize(charset string, text []byte, chars int) (size int, missing rune) {
	unit := 1
	switch charset {
	case "ucs2", "utf16", "utf16le":
		unit = 2
	case "utf32":
		return 4 * chars, 0
	}
	if chars == len(text) {
		return unit * chars, 0
	}
	for _, r := range string(text) {
		n := unit
		if r >= utf8.RuneSelf {
			n = runeSize(charset, r)
		}
		if n == 0 {
			return -1, r
		}
		size += n
	}
	return size, 0
}

// runeSize returns the bytes of a character beyond ASCII, or 0 if the character set lacks it.
func runeSize(charset string, r rune) int {
	switch charset {
	case "ascii":
		return 0
	case "utf8", "utf8mb3", "ucs2":
		if utf16.RuneLen(r) > 1 {
			return 0
		}
		if charset == "ucs2" {
			return 2
		}
		return utf8.RuneLen(r)
	case "utf16", "utf16le":
		return 2 * utf16.RuneLen(r)
	case "latin1": // Windows-1252, with its five gaps filled by control characters
		if r == 0x81 || r == 0x8d || r == 0x8f || r == 0x90 || r == 0x9d {
			return 1
		}
	}
	switch table := charsets[charset].(type) {
	case nil:
		return 1
	case *charmap.Charmap:
		if _, ok := table.EncodeRune(r); ok {
			return 1
		}
		return 0
	default:
		encoded, err := table.NewEncoder().String(string(r))
		if err != nil {
			return 0
		}
		return len(encoded)
	}
}
