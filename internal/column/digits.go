package column

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/record"
)

// digits is an exact number. Whole has no leading zeros and fraction no trailing ones, so zero
// has neither.
type digits struct {
	negative        bool
	whole, fraction []byte
}

// scratch is room on the stack for rewriting any number that a column can hold.
type scratch [96]byte

// maxExponent is beyond what any column holds, and keeps 1e999999999 from being written out.
const maxExponent = 400

// readDigits reads a value as a number. The result points into the value or into room.
func readDigits(room []byte, v record.Value, s *record.Spelling) (digits, error) {
	d, rest := splitPlain(v.Data)
	if len(rest) == 0 && len(d.whole) > 0 {
		mayGroup := len(d.fraction) == 3 && len(d.whole) <= 3 && d.whole[0] != '0'
		if d.fraction == nil || v.Kind == record.Number || s.Decimal == "." || s.Decimal == PointOnly ||
			s.Decimal == "" && !mayGroup {
			return d.trimmed(), nil
		}
	}
	text, err := appendNumber(room, v, s)
	if err != nil {
		return digits{}, err
	}
	if d, rest = splitPlain(text); len(d.whole) == 0 || exponentLength(rest) != len(rest) {
		return digits{}, refuse(v.Data, "is not a number")
	}
	if len(rest) == 0 {
		return d.trimmed(), nil
	}
	exponent, err := strconv.Atoi(string(rest[1:]))
	if err != nil || exponent < -maxExponent || exponent > maxExponent {
		return digits{}, refuse(v.Data, "is out of range")
	}
	return d.shifted(text[len(text):], exponent), nil
}

// splitPlain reads a minus, digits, a point and digits, as far as text has them.
func splitPlain(text []byte) (d digits, rest []byte) {
	if len(text) > 0 && text[0] == '-' {
		d.negative, text = true, text[1:]
	}
	n := countDigits(text)
	d.whole, text = text[:n], text[n:]
	if len(text) > 0 && text[0] == '.' {
		n = 1 + countDigits(text[1:])
		d.fraction, text = text[1:n], text[n:]
	}
	return d, text
}

func (d digits) trimmed() digits {
	d.whole, d.fraction = trimZerosLeft(d.whole), trimZerosRight(d.fraction)
	d.negative = d.negative && len(d.whole)+len(d.fraction) > 0
	return d
}

// shifted returns d times a power of ten, written at the end of room.
func (d digits) shifted(room []byte, exponent int) digits {
	point := len(d.whole) + exponent
	all := append(append(appendRepeat(room, '0', -point), d.whole...), d.fraction...)
	all = appendRepeat(all, '0', point-len(all))
	point = max(point, 0)
	return digits{d.negative, all[:point], all[point:]}.trimmed()
}

// noiseDigits says what float noise is: a difference within a millionth of the last digit kept.
const noiseDigits = 6

// withoutFloatNoise returns d with at most scale decimals, if all that it has beyond them is float noise.
func (d digits) withoutFloatNoise(scale int) (digits, bool) {
	extra := d.fraction[scale:]
	d.fraction = d.fraction[:scale]
	if bytes.HasPrefix(extra, []byte("000000")) || string(extra) == "000001" {
		return d.trimmed(), true
	}
	if len(extra) < noiseDigits || string(extra[:noiseDigits]) != "999999" {
		return d, false
	}
	all := slices.Concat([]byte{'0'}, d.whole, d.fraction)
	i := len(all) - 1
	for ; all[i] == '9'; i-- {
		all[i] = '0'
	}
	all[i]++
	return digits{d.negative, all[:len(all)-scale], all[len(all)-scale:]}.trimmed(), true
}

// append writes d with at least scale decimals.
func (d digits) append(dst []byte, scale int) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	if len(d.whole) == 0 {
		dst = append(dst, '0')
	}
	dst = append(dst, d.whole...)
	if scale > 0 || len(d.fraction) > 0 {
		dst = appendRepeat(append(append(dst, '.'), d.fraction...), '0', scale-len(d.fraction))
	}
	return dst
}

// significant returns how many digits stand between the first and the last that are not zero.
func (d digits) significant() int {
	switch {
	case len(d.whole) == 0:
		return len(trimZerosLeft(d.fraction))
	case len(d.fraction) == 0:
		return len(trimZerosRight(d.whole))
	}
	return len(d.whole) + len(d.fraction)
}

// plainSize measures a number that is written as its cell would be, as nearly every one is: 7, 0.5
// or 12.50, with no sign, and with no other reading.
func plainSize(v record.Value, s *record.Spelling) (whole, fraction int, plain bool) {
	text := v.Data
	whole = countDigits(text)
	if whole == 0 || whole > 1 && text[0] == '0' {
		return 0, 0, false
	}
	if whole < len(text) {
		fraction = countDigits(text[whole+1:])
		point := v.Kind == record.Number || s.Decimal == "." || s.Decimal == PointOnly ||
			s.Decimal == "" && fraction != 3
		if text[whole] != '.' || fraction == 0 || whole+1+fraction < len(text) || !point {
			return 0, 0, false
		}
	}
	if text[0] == '0' {
		whole = 0
	}
	return whole, fraction, true
}

// Size returns how many digits a number needs before its point, and how many it has after it.
// Trailing zeros count: 12.50 has two.
func Size(v record.Value, s *record.Spelling) (whole, fraction int, err error) {
	if whole, fraction, plain := plainSize(v, s); plain {
		return whole, fraction, nil
	}
	var room, spare scratch
	text, err := appendNumber(room[:0], v, s)
	if err != nil {
		return 0, 0, err
	}
	d, exponent := splitPlain(text)
	if len(exponent) > 0 {
		d, err = readDigits(spare[:0], v, s)
	}
	return len(trimZerosLeft(d.whole)), len(d.fraction), err
}

func trimZerosLeft(text []byte) []byte {
	for len(text) > 0 && text[0] == '0' {
		text = text[1:]
	}
	return text
}

func trimZerosRight(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	return text
}
