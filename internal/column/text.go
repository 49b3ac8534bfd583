package column

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"
)

func (t *Type) text(dst, text []byte) ([]byte, error) {
	if t.Fixed { // CHAR pads with spaces, and gives none of them back
		text = bytes.TrimRight(text, " ")
	}
	chars, size := Chars(text), len(text)
	if chars < 0 {
		return nil, refuse(text, "is not valid UTF-8")
	}
	if t.NoNUL && bytes.IndexByte(text, 0) >= 0 {
		return nil, refuse(text, "has a NUL character, which this database's text cannot hold")
	}
	if t.Charset != "" && t.Charset != "utf8mb4" {
		var missing rune
		if size, missing = encodedSize(t.Charset, text, chars); size < 0 {
			return nil, refuse(text, "has the character %q, which the column's character set %s lacks",
				missing, t.Charset)
		}
	}
	if t.Chars > 0 && int64(chars) > t.Chars {
		return nil, refuse(text, "has %d characters, and the column holds %d", chars, t.Chars)
	}
	if t.Bytes > 0 && int64(size) > t.Bytes {
		return nil, refuse(text, "has %d bytes, and the column holds %d", size, t.Bytes)
	}
	return append(dst, text...), nil
}

// Chars returns the number of characters in text, or -1 if it is not valid UTF-8.
func Chars(text []byte) int {
	const tops = 0x8080808080808080
	var all uint64
	rest, chars := text, len(text)
	// All bytes start a character but those of the form 10xxxxxx.
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		if all |= word; word&tops != 0 {
			chars -= bits.OnesCount64(word &^ (word << 1) & tops)
		}
	}
	for _, b := range rest {
		if all |= uint64(b); !utf8.RuneStart(b) {
			chars--
		}
	}
	if all&tops != 0 && !utf8.Valid(text) {
		return -1
	}
	return chars
}

func (t *Type) binary(dst, data []byte) ([]byte, error) {
	if t.Bytes > 0 && int64(len(data)) > t.Bytes {
		return nil, refuse(data, "has %d bytes, and the column holds %d", len(data), t.Bytes)
	}
	dst = append(dst, data...)
	if t.Fixed {
		dst = appendRepeat(dst, 0, int(t.Bytes)-len(data))
	}
	return dst, nil
}

// member returns the position of the member that text names, or -1. An exact match goes first,
// since members under a binary collation may differ only in case.
func (t *Type) member(text []byte) int {
	for i, member := range t.Members {
		if member == string(text) {
			return i
		}
	}
	name, found := string(bytes.TrimSpace(text)), -1
	if i := slices.Index(t.Members, name); i >= 0 {
		return i
	}
	for i, member := range t.Members {
		if strings.EqualFold(member, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

func (t *Type) notMember(text []byte) error {
	return refuse(text, "is not one of %s", Show([]byte(strings.Join(t.Members, ", "))))
}

func (t *Type) set(dst, text []byte) ([]byte, error) {
	var chosen uint64 // a SET has at most 64 members
	for part := range bytes.SplitSeq(text, []byte(",")) {
		if len(bytes.TrimSpace(part)) == 0 {
			continue
		}
		i := t.member(part)
		if i < 0 {
			return nil, t.notMember(part)
		}
		chosen |= 1 << i
	}
	for i, member := range t.Members {
		if bit := uint64(1) << i; chosen&bit != 0 {
			if chosen&(bit-1) != 0 {
				dst = append(dst, ',')
			}
			dst = append(dst, member...)
		}
	}
	return dst, nil
}
