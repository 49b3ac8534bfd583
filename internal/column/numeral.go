package column

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/towline/towline/internal/record"
)

// PointOnly is the Spelling.Decimal of text that programs write and no user vouches for: 1.234 has
// a decimal point, and a comma that may start decimals is refused.
const PointOnly = "point only"

// Number appends v in JSON's number syntax, with every digit. Text is read as people spell
// numbers, and a Bool is 1 or 0.
func Number(dst []byte, v record.Value, s record.Spelling) ([]byte, error) {
	return appendNumber(dst, v, &s)
}

func appendNumber(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	switch v.Kind {
	case record.Number:
		return append(dst, v.Data...), nil
	case record.Bool:
		if string(v.Data) == "true" {
			return append(dst, '1'), nil
		}
		return append(dst, '0'), nil
	default:
	}
	var n numeral
	if !n.scan(v.Data) {
		if amount, ok := bytes.CutSuffix(bytes.TrimSpace(v.Data), []byte("%")); ok && new(numeral).scan(amount) {
			return dst, refuse(v.Data,
				`is a percentage: to keep its number, use trimSuffix(FIELD, "%%") in --set, `+
					`and divide by 100 for a fraction`)
		}
		return dst, refuse(v.Data, "is not a number")
	}
	point, comma := n.reads('.'), n.reads(',')
	if !point && !comma {
		return dst, refuse(v.Data, "is not a number")
	}
	if n.currency != nil {
		if err := n.currency.check(v.Data, s.Currency); err != nil {
			return dst, err
		}
	}
	switch {
	case s.Decimal == PointOnly && comma && bytes.IndexByte(n.body, ',') >= 0:
		return dst, refuse(v.Data, "has a comma: write numbers as 1234.5")
	case s.Decimal == PointOnly && comma && n.marked && n.currency != nil:
		return dst, refuse(v.Data, "may group thousands with its point: write numbers as 1234.5")
	case (s.Decimal == "." || s.Decimal == PointOnly) && !point:
		return dst, refuse(v.Data, "is not a number with a decimal point, as this field writes them")
	case s.Decimal == "," && !comma:
		return dst, refuse(v.Data, "is not a number with a decimal comma, as this field writes them")
	case s.Decimal == "" && point && comma && n.marked:
		return dst, &UnsettledError{Value: Show(v.Data), Open: OpenDecimal}
	case s.Decimal == "," || !point:
		return n.append(dst, ','), nil
	}
	return n.append(dst, '.'), nil
}

// numeral is a number as people write it, before it is known which mark starts its decimals.
type numeral struct {
	negative bool
	body     []byte // digits, marks and what groups thousands
	exponent []byte // from its E on
	marked   bool   // the body has a point or a comma
	dressed  bool   // it has more than a leading minus around it
	spaced   bool   // it groups by space or apostrophe
	currency *currency
}

// scan takes text apart, and reports whether it can be a number.
func (n *numeral) scan(text []byte) bool {
	start := 0
	for start < len(text) && !isDigit(text[start]) {
		if start++; start > maxAffix {
			return false
		}
	}
	if start == len(text) {
		n.body, n.dressed = zero, true
		return isAccountingZero(text)
	}
	end := start
	if start > 0 && isMark(text[start-1]) {
		if r, _ := utf8.DecodeLastRune(text[:start-1]); unicode.IsLetter(r) {
			return false // kr.100 is not a tenth
		}
		start--
		n.marked = true
	}
	for end < len(text) {
		if b := text[end]; isDigit(b) || isMark(b) {
			n.marked = n.marked || isMark(b)
			end++
			continue
		}
		r, size := utf8.DecodeRune(text[end:])
		if !isGrouper(r) || countDigits(text[end+size:]) == 0 {
			break
		}
		n.spaced = true
		end += size
	}
	before, after := text[:start], text[end:]
	n.body = text[start:end]
	n.exponent = after[:exponentLength(after)]
	after = after[len(n.exponent):]
	if isMark(text[end-1]) && len(after) > 0 {
		// In "12,-" the dash stands for no cents, and is not a minus.
		after = bytes.TrimLeft(after, "-–—")
		n.dressed = true
	}
	return len(before)+len(after) == 0 || len(after) <= maxAffix && n.stripAffixes(before, after)
}

var zero = []byte("0")

// isAccountingZero reports whether text is a currency sign and a dash, as a spreadsheet's
// accounting format shows and saves 0.
func isAccountingZero(text []byte) bool {
	before, after, dashed := bytes.Cut(text, []byte("-"))
	if !dashed {
		return false
	}
	before, after = bytes.TrimSpace(before), bytes.TrimSpace(after)
	if len(before) == 0 {
		before, after = after, nil
	}
	sign, size := utf8.DecodeRune(before)
	return len(after) == 0 && size == len(before) && unicode.Is(unicode.Sc, sign)
}

// maxAffix bounds the bytes around a number, padding included, so that prose is soon ruled out.
const maxAffix = 40

// stripAffixes reads what stands around the digits: at most one sign and one currency.
func (n *numeral) stripAffixes(before, after []byte) bool {
	before, after = bytes.TrimSpace(before), bytes.TrimSpace(after)
	n.dressed = n.dressed || len(after) > 0 || len(before) > 0 && string(before) != "-" && string(before) != "−"
	var signs, moneys, open int
	for side, text := range [2][]byte{before, after} {
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			switch {
			case unicode.IsSpace(r):
			case r == '-' || r == '−' || r == '–':
				signs, n.negative = signs+1, true
			case r == '+' && side == 0:
				signs++
			case r == '(' && side == 0:
				signs, open, n.negative = signs+1, open+1, true
			case r == ')' && side == 1:
				open--
			default:
				n.currency, size = scanCurrency(text)
				if n.currency == nil {
					return false
				}
				moneys++
			}
			text = text[size:]
		}
	}
	return signs <= 1 && moneys <= 1 && open == 0
}

func isMark(b byte) bool { return b == '.' || b == ',' }

// isGrouper reports whether r groups thousands and never starts decimals.
func isGrouper(r rune) bool {
	return r == ' ' || r == '\'' || r == '’' || r == '\u00a0' || r == '\u202f' || r == '\u2009'
}

// exponentLength returns the length of the exponent that text starts with, or 0.
func exponentLength(text []byte) int {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return 0
	}
	start := 1
	if text[1] == '+' || text[1] == '-' {
		start++
	}
	if count := countDigits(text[start:]); count > 0 {
		return start + count
	}
	return 0
}

// reads reports whether the body is well formed if mark starts its decimals.
func (n *numeral) reads(mark byte) bool {
	whole, fraction := n.split(mark)
	if countDigits(fraction) != len(fraction) {
		return false
	}
	first := countDigits(whole)
	if first == len(whole) {
		return true
	}
	if first == 0 || first > 3 || whole[0] == '0' || len(n.exponent) > 0 {
		return false
	}
	grouper, _ := utf8.DecodeRune(whole[first:])
	lakhs := grouper == ',' && first < 3 // India writes 12,34,567
	for rest := whole[first:]; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		count := countDigits(rest[size:])
		rest = rest[size+count:]
		if r != grouper || count != 3 && (count != 2 || !lakhs || len(rest) == 0) {
			return false
		}
		lakhs = lakhs && count == 2
	}
	return true
}

func (n *numeral) split(mark byte) (whole, fraction []byte) {
	if i := bytes.IndexByte(n.body, mark); i >= 0 {
		return n.body[:i], n.body[i+1:]
	}
	return n.body, nil
}

// append writes the number in JSON's syntax. It must read with mark.
func (n *numeral) append(dst []byte, mark byte) []byte {
	whole, fraction := n.split(mark)
	if n.negative {
		dst = append(dst, '-')
	}
	if whole = trimZerosLeft(whole); len(whole) == 0 {
		dst = append(dst, '0')
	}
	for _, b := range whole {
		if isDigit(b) {
			dst = append(dst, b)
		}
	}
	if len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return append(dst, n.exponent...)
}
