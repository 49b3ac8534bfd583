package column

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"

	"github.com/towline/towline/internal/record"
)

// Literal is the syntax in which a server reads a value that is not plain text.
type Literal string

// The literals of PostgreSQL. All but Bytea belong to the kind Text.
const (
	Opaque    Literal = "opaque"    // only the server knows it
	Interval  Literal = "interval"  // 1 year 2 mons -3 days +04:05:06.5, with up to Scale digits of a second
	ZonedTime Literal = "zonedTime" // 04:05:06.5+02, likewise
	Range     Literal = "range"     // [a,b), or several in braces, whose bounds are of Element
	Bytea     Literal = "bytea"     // \x00ff
)

// lacksLiteral reports whether a file's text stands for no value. A query has a NULL of its own.
func (t *Type) lacksLiteral(v record.Value, s *record.Spelling) bool {
	switch {
	case v.Kind != record.Text || s.HasNull:
		return false
	case t.Literal == Bytea:
		return len(v.Data) == 0
	case t.Literal == Opaque: // "none" may be a value of it
		return len(bytes.TrimSpace(v.Data)) == 0
	}
	return Blank(v.Data)
}

// literal spells out whatever the server would otherwise guess or round.
func (t *Type) literal(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	switch t.Literal {
	case Interval:
		return t.interval(dst, v.Data)
	case ZonedTime:
		return t.zonedTime(dst, v.Data)
	case Range:
		return t.ranges(dst, v.Data)
	case Bytea:
		if v.Kind == record.Text && !s.HasNull {
			return bytea(dst, v.Data)
		}
		return t.binary(dst, v.UnwrapBytes().Data)
	default:
		return t.text(dst, v.Data)
	}
}

const hexPrefix = `\x`

var octalEscape = regexp.MustCompile(`\\[0-3][0-7][0-7]`)

// bytea reads bytes as PostgreSQL exports them. Other text is its own bytes.
func bytea(dst, text []byte) ([]byte, error) {
	digits, isHex := bytes.CutPrefix(text, []byte(hexPrefix))
	if !isHex && !octalEscape.Match(text) {
		return append(dst, text...), nil
	}
	dst, err := hex.AppendDecode(dst, digits)
	if err != nil {
		return nil, refuse(text, `has escapes, but is not \x and pairs of hex digits`)
	}
	return dst, nil
}

// zonedTime gives a time with no zone that of UTC.
func (t *Type) zonedTime(dst, text []byte) ([]byte, error) {
	c, m := cursor{rest: bytes.TrimSpace(text)}, moment{timed: true}
	switch {
	case !c.clock(&m.clock) || len(c.rest) > 0 && (!c.zone(&m) || len(c.rest) > 0),
		m.hour >= 24 && m.clock != clock{hour: 24}:
		return nil, refuse(text, "is not a time of day")
	case m.decimals > t.Scale:
		return nil, t.tooFine(text)
	}
	sign := '+'
	if m.offset < 0 {
		sign, m.offset = '-', -m.offset
	}
	dst = fmt.Appendf(m.append(dst, m.decimals), "%c%02d:%02d:%02d", sign, m.offset/3600, m.offset/60%60, m.offset%60)
	return bytes.TrimSuffix(bytes.TrimSuffix(dst, []byte(":00")), []byte(":00")), nil
}

const rangeBound = `("[^"]*"|[^,"()\[\]]*)`

// nextRange matches a range, and what leads up to it in a multirange.
var nextRange = regexp.MustCompile(`^([\s{,]*)(?:(?i:empty)|([\[(])\s*` + rangeBound + `,\s*` + rangeBound + `([\])]))`)

// ranges reads each bound as a column of its type would. The server checks the rest.
func (t *Type) ranges(dst, text []byte) ([]byte, error) {
	rest := text
	for part := nextRange.FindSubmatch(rest); part != nil && t.Element != nil; part = nextRange.FindSubmatch(rest) {
		dst, rest = append(dst, bytes.TrimSpace(part[1])...), rest[len(part[0]):]
		if part[2] == nil {
			dst = append(dst, "empty"...)
			continue
		}
		var err error
		if dst, err = t.Element.bound(append(dst, part[2]...), part[3]); err == nil {
			dst, err = t.Element.bound(append(dst, ','), part[4])
		}
		if err != nil {
			return nil, refuse(text, "has a bound that does not fit: %v", err) // whose doubt cannot be settled
		}
		dst = append(dst, part[5]...)
	}
	if rest = bytes.TrimSpace(rest); len(bytes.Trim(rest, "{ }")) > 0 {
		return nil, refuse(text, "is not a range: write it as [2026-01-01,2026-02-01)")
	}
	return append(dst, rest...), nil
}

// bound appends one end of a range, which is empty if there is none.
func (t *Type) bound(dst, text []byte) ([]byte, error) {
	if len(text) == 0 {
		return dst, nil
	}
	v := record.Value{Kind: record.Text, Data: bytes.Trim(text, `" `)}
	dst, err := t.parsed(dst, v, &record.Spelling{Decimal: PointOnly})
	if err == nil && t.Kind == Timestamp && isDigit(dst[len(dst)-1]) {
		dst = append(dst, "+00"...)
	}
	return dst, err
}
