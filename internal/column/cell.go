package column

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/towline/towline/internal/record"
)

// Cell checks v against the type and appends its cell form to dst. Where the value is NULL or
// refused, dst comes back as it was. An error reads well after the field's name, and is the
// reason of a reject unless it is an *UnsettledError.
func (t Type) Cell(dst []byte, v record.Value, s record.Spelling) (cell []byte, null bool, err error) {
	return AppendCell(dst, &t, v, &s)
}

// AppendCell is Type.Cell for hot loops, which cannot afford to copy the type and the spelling.
func AppendCell(dst []byte, t *Type, v record.Value, s *record.Spelling) (cell []byte, null bool, err error) {
	if v.Kind == record.Absent || v.Kind == record.Null {
		return dst, true, nil
	}
	if t.Literal != "" {
		if t.lacksLiteral(v, s) {
			return dst, true, nil
		}
		if cell, err = t.literal(dst, v, s); err != nil {
			return dst, false, err
		}
		return cell, false, nil
	}
	switch t.Kind {
	case Text:
		if s.ZeroFill > 0 && v.Kind == record.Number && countDigits(v.Data) > 0 {
			v.Data = append(appendRepeat(nil, '0', int(s.ZeroFill)-len(v.Data)), v.Data...)
		}
		cell, err = t.text(dst, v.Data)
	case Binary:
		cell, err = t.binary(dst, v.UnwrapBytes().Data)
	case Any:
		cell = append(dst, v.Data...)
	case Set:
		cell, err = t.set(dst, v.Data)
	case Enum:
		if member := t.member(v.Data); member >= 0 {
			return append(dst, t.Members[member]...), false, nil
		}
		if len(bytes.TrimSpace(v.Data)) == 0 && !s.HasNull {
			return dst, true, nil
		}
		err = t.notMember(v.Data)
	case JSON:
		if v.Kind == record.Text && len(bytes.TrimSpace(v.Data)) == 0 {
			return dst, true, nil
		}
		cell, err = t.document(dst, v)
	default:
		if v.Kind == record.Text && Blank(v.Data) {
			return dst, true, nil
		}
		cell, err = t.parsed(dst, v, s)
	}
	if err != nil {
		return dst, false, err
	}
	return cell, false, nil
}

// parsed serves the kinds that have no use for an empty value.
func (t *Type) parsed(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	if t.Infinite && len(v.Data) > 0 && !isDigit(v.Data[len(v.Data)-1]) {
		if word := t.infinity(v.Data); word != "" {
			return append(dst, word...), nil
		}
	}
	switch t.Kind {
	case Boolean:
		return boolean(dst, v, s)
	case UUID:
		return uuid(dst, v)
	case Array:
		return t.array(dst, v, s)
	case Integer, Bit, Year:
		return t.integer(dst, v, s)
	case Decimal:
		return t.decimal(dst, v, s)
	case Float:
		return t.float(dst, v, s)
	case Date, DateTime, Timestamp:
		return t.date(dst, v, s)
	case Time:
		return t.duration(dst, v.Data)
	case Geometry:
		return geometry(dst, v)
	case Vector:
		return t.vector(dst, v)
	default:
		return nil, fmt.Errorf("cannot go into a column of the unknown type %q", cmp.Or(t.Declared, string(t.Kind)))
	}
}

// blanks are what databases, spreadsheets and data frames write for a missing value.
var blanks = []string{"", "null", `\N`, "n/a", "#n/a", "na", "nan", "nat", "nil", "none", "-", "–", "—"}

// Blank reports whether text stands for no value where a number or a date is expected.
func Blank(text []byte) bool {
	if len(text) > 0 && isDigit(text[len(text)-1]) {
		return false
	}
	return oneOf(bytes.TrimSpace(text), blanks)
}

// oneOf reports whether text is one of the words, in any case.
func oneOf(text []byte, words []string) bool {
	for _, word := range words {
		if len(word) == len(text) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// countDigits returns how many digits text starts with.
func countDigits(text []byte) int {
	for i, b := range text {
		if !isDigit(b) {
			return i
		}
	}
	return len(text)
}

func appendRepeat(dst []byte, b byte, count int) []byte {
	for range count {
		dst = append(dst, b)
	}
	return dst
}
