package column

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/towline/towline/internal/record"
)

// float accepts a number that the column gives back, to as many digits as it was written with.
func (t *Type) float(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	var room, plain scratch
	if t.Precision > 0 { // FLOAT(M,D) rounds as a decimal does
		text, err := t.decimal(dst[len(dst):], v, s)
		if err != nil {
			// A query gives such a column's value with the noise of its 32 bits.
			if text = t.narrowed(v); text == nil {
				return nil, err
			}
		}
		v = record.Value{Kind: record.Number, Data: text}
	}
	d, err := readDigits(room[:0], v, s)
	if err != nil {
		return nil, err
	}
	if d.negative && t.Unsigned {
		return nil, refuse(v.Data, "is negative, and the column is unsigned")
	}
	wide, err := strconv.ParseFloat(string(d.append(plain[:0], 0)), 64)
	bits, stored, sure := cmp.Or(t.Bits, 64), wide, 15
	if bits == 32 {
		stored, sure = float64(float32(wide)), 6
	}
	if err != nil || math.IsInf(stored, 0) {
		return nil, refuse(v.Data, "is out of range")
	}
	tiny := math.Abs(stored) < 1e-37 // near here a float starts to hold fewer digits
	if (d.significant() > sure || tiny) && !d.survives(stored, wide, bits, s.Exact) {
		return nil, refuse(v.Data, "has more digits than a %d-bit float holds, and would become %s: "+
			"round it with --set, or use a DECIMAL column",
			bits, strconv.FormatFloat(stored, 'g', -1, bits))
	}
	return AppendFloat(dst, stored), nil
}

// narrowed returns the decimal cell that v stands for, if v is exactly a 32-bit float.
func (t *Type) narrowed(v record.Value) []byte {
	wide, err := strconv.ParseFloat(string(v.Data), 64)
	if err != nil || t.Bits != 32 || v.Kind != record.Number || float64(float32(wide)) != wide {
		return nil
	}
	short := record.Value{Kind: record.Number, Data: strconv.AppendFloat(nil, wide, 'f', -1, 32)}
	text, _ := t.decimal(nil, short, &record.Spelling{})
	return text
}

// floatNoise is the relative error that a spreadsheet's arithmetic leaves in a float64.
const floatNoise = 1e-12

// survives reports whether d is a way of printing stored. Wide is d's nearest float64.
func (d digits) survives(stored, wide float64, bits int, exact bool) bool {
	var text scratch
	if bits == 32 && !exact {
		short, _ := strconv.ParseFloat(string(strconv.AppendFloat(text[:0], stored, 'e', -1, 32)), 64)
		if short != 0 && math.Abs(short-wide) <= floatNoise*math.Abs(wide) {
			return true
		}
	}
	for _, way := range [3][2]int{{-1, 64}, {d.significant() - 1, 64}, {-1, bits}} {
		var room scratch
		back, rest := splitPlain(strconv.AppendFloat(text[:0], stored, 'e', way[0], way[1]))
		exponent, _ := strconv.Atoi(string(rest[1:]))
		back = back.shifted(room[:0], exponent)
		if bytes.Equal(back.whole, d.whole) && bytes.Equal(back.fraction, d.fraction) {
			return true
		}
	}
	return false
}

// AppendFloat appends the cell of a Float column that holds f: the shortest digits that give f.
// The f of a 32-bit column is its float32, widened. Servers differ on when to print an exponent,
// so a float that was read back passes through here before it is compared.
func AppendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if size == 0 {
		return append(dst, '0')
	}
	if size >= 1e-15 && (size < 1e15 || f != math.Trunc(f)) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	var room scratch
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("+"))
	return append(append(dst, mantissa...), exponent...)
}
