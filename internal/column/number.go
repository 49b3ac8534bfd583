package column

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/towline/towline/internal/record"
)

var (
	yeses = []string{"true", "yes", "t", "y", "on", "ja", "wahr"}
	noes  = []string{"false", "no", "f", "n", "off", "nein", "falsch"}
)

// integer serves Integer, Bit and Year.
func (t *Type) integer(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	if t.Kind == Bit && v.Kind == record.Bytes && len(v.Data) <= 8 {
		var bits uint64
		for _, b := range v.Data {
			bits = bits<<8 | uint64(b)
		}
		v = record.Value{Kind: record.Number, Data: strconv.AppendUint(nil, bits, 10)}
	}
	if t.Kind == Integer && t.isCell(v.Data) {
		return append(dst, v.Data...), nil
	}
	if t.Unpadded && v.Kind == record.Text {
		if look := Inspect(v.Data); look.Class == Numeric && look.Code {
			return nil, refuse(v.Data, "may be another key than its bare number, and the column was made for "+
				"bare numbers: make it a text column to keep both or, if they are one key, convert the field "+
				"with int() in --set")
		}
	}
	if t.Kind == Integer && t.Bits == 8 || t.Kind == Bit && t.Bits == 1 {
		switch word := bytes.TrimSpace(v.Data); {
		case oneOf(word, yeses):
			return append(dst, '1'), nil
		case oneOf(word, noes):
			return append(dst, '0'), nil
		}
	}
	var room scratch
	d, err := exact(room[:0], v, s, 0)
	if err != nil {
		return nil, err
	}
	size, ok := magnitude(d.whole)
	ok = ok && (len(d.whole) < 20 || len(d.whole) == 20 && string(d.whole) <= "18446744073709551615")
	switch top := t.largest(); {
	case t.Kind == Year:
		if ok && size == 0 && (v.Kind == record.Number || string(v.Data) == "0000") {
			return append(dst, "0000"...), nil
		}
		if !ok || d.negative || size < 1901 || size > 2155 {
			return nil, refuse(v.Data, "is not a year from 1901 to 2155")
		}
	case t.Unsigned || t.Kind == Bit:
		if !ok || d.negative || size > top {
			return nil, refuse(v.Data, "is outside the column's range, 0 to %d", top)
		}
	case !ok || size > top+1 || size > top && !d.negative:
		return nil, refuse(v.Data, "is outside the column's range, -%d to %d", top+1, top)
	}
	return d.append(dst, 0), nil
}

// boolean takes the words of a flag, 0 and 1.
func boolean(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	cell, err := (&Type{Kind: Bit, Bits: 1}).integer(dst, v, s)
	if err != nil {
		return nil, refuse(v.Data, "is neither true nor false")
	}
	return cell, nil
}

// infinity returns the cell of a word for a value that is not finite, or "" for any other text.
func (t *Type) infinity(text []byte) string {
	words := []string{"infinity", "-infinity"}
	if t.Kind == Decimal || t.Kind == Float {
		words = []string{"Infinity", "-Infinity", "NaN"}
	}
	for _, word := range words {
		if bytes.EqualFold(text, []byte(word)) {
			return word
		}
	}
	return ""
}

// isCell reports whether text is in range and needs no rewriting, as nearly every integer is.
func (t *Type) isCell(text []byte) bool {
	const most = 19 // digits that cannot overflow
	if len(text) == 1 {
		return isDigit(text[0])
	}
	if len(text) > 0 && text[0] == '-' && !t.Unsigned {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > most || text[0] == '0' {
		return false
	}
	size, ok := magnitude(text)
	return ok && size <= t.largest()
}

// magnitude returns the value of text, modulo 2^64, and whether it is all digits.
func magnitude(text []byte) (size uint64, ok bool) {
	for _, b := range text {
		if !isDigit(b) {
			return 0, false
		}
		size = size*10 + uint64(b-'0')
	}
	return size, true
}

func (t *Type) largest() uint64 {
	top := uint64(math.MaxUint64) >> uint(64-cmp.Or(t.Bits, 64))
	if t.Unsigned || t.Kind == Bit {
		return top
	}
	return top >> 1
}

// anyScale makes exact keep all decimals.
const anyScale = math.MaxInt

// exact reads a number for a column that keeps every digit, up to scale decimals.
func exact(room []byte, v record.Value, s *record.Spelling, scale int) (digits, error) {
	d, err := readDigits(room, v, s)
	if err != nil {
		return d, err
	}
	if len(d.whole) >= shortenedFrom && v.Kind == record.Text && shortened(v.Data, len(d.whole)) {
		return d, refuse(v.Data, lostDigits)
	}
	if len(d.fraction) <= scale {
		// A column with no room for three decimals speaks against the assumption that 15.990 has them.
		if s.PointAssumed && scale < 3 && v.Kind == record.Text && Inspect(v.Data).Ambiguous {
			return d, &UnsettledError{Value: Show(v.Data), Open: OpenDecimal}
		}
		return d, nil
	}
	d, ok := d.withoutFloatNoise(scale)
	if !ok || s.Exact || d.significant() == 0 { // a number that is all noise may as well be a small one
		return d, &ScaleError{Value: Show(v.Data), Scale: scale}
	}
	return d, nil
}

// shortenedFrom is the number of digits from which spreadsheets show, and save, 1.23457E+11.
const shortenedFrom = 12

// shortened reports whether text is in a spreadsheet's notation and gives fewer digits than it needs.
func shortened(text []byte, needs int) bool {
	mantissa, _, found := bytes.Cut(text, []byte("E+"))
	for _, b := range mantissa {
		if isDigit(b) {
			needs--
		}
	}
	return found && needs > 0
}

func (t *Type) decimal(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	scale := t.Scale
	if t.Precision == 0 && scale == 0 {
		scale = anyScale
	}
	whole, fraction, plain := plainSize(v, s)
	if plain && fraction <= scale && t.Precision > 0 && whole <= t.Precision-t.Scale {
		if dst = append(dst, v.Data...); fraction == 0 && t.Scale > 0 {
			dst = append(dst, '.')
		}
		return appendRepeat(dst, '0', t.Scale-fraction), nil
	}
	var room scratch
	d, err := exact(room[:0], v, s, scale)
	switch {
	case err != nil:
		return nil, err
	case d.negative && t.Unsigned:
		return nil, refuse(v.Data, "is negative, and the column is unsigned")
	case t.Precision > 0 && len(d.whole) > t.Precision-t.Scale:
		return nil, refuse(v.Data, "is too large: the column holds %d digits before the point", t.Precision-t.Scale)
	case scale == anyScale: // the column keeps the zeros that end 12.50
		_, fraction, err := Size(v, s)
		return d.append(dst, fraction), err
	}
	return d.append(dst, t.Scale), nil
}
