package mapping

import (
	"regexp"

	"github.com/towline/towline/internal/column"
)

// Room for tomorrow's file.
const (
	spareDigits = 4  // before the point
	leastWhole  = 12 // digits before the point
	leastScale  = 2  // today's 12.5 is tomorrow's 12.55
)

// What names say where today's values leave a type open.
var (
	// A code may start with a zero, or have a letter. INR is the rupee.
	codeName = regexp.MustCompile(`(?i)(^|[^a-z])(sku|upc|ean|gtin|isbn|mpn|zip|plz|postal|phone|fax|iban)($|[^a-z])|` +
		`(code|nummer|(^|[^i]|[a-z]i)nr|[^a-z]no)[^a-z]*$`)
	// Money may have cents.
	moneyName = regexp.MustCompile(`(?i)(price|preis|prix|precio|prezzo|prijs|cost|amount|betrag|` +
		`(^|[^a-z])(net|netto|gross|brutto|msrp|rrp|uvp|ek|vk|fee|tax))` +
		`s?([^a-z]*(per|pro|je)[^a-z]+[a-z]+)?[^a-z]*(eur|usd|gbp|chf|inr)?[^a-z]*$`)
	// Only the name tells the date 8/10/12 from three sizes.
	dateName = regexp.MustCompile(`(?i)date|datum|fecha|day|born|birth|expir|created|updated|modified|` +
		`(^|[^a-z])(dob|due|at|on|since|until)($|[^a-z])`)
	// An id stays a number, though other keys may not.
	idName = regexp.MustCompile(`(?i)id$`)
)

// exactType returns the type of a field's column if that needs neither text nor bytes. Partial means
// that only the first rows were seen, and lone that the key has one column.
func (p *profile) exactType(around conventions, d *draft, lone, partial bool) (column.Type, bool) {
	spelling, key := p.Evidence.final(around), !d.Nullable
	named := func(like *regexp.Regexp) bool { return like.MatchString(p.Name) || like.MatchString(d.Name) }
	numbers, dates := p.Evidence.Numbers, p.Evidence.Dates
	if p.Evidence.open(spelling) || numbers.Usual > 0 && numbers.Other > 0 || dates.Usual > 0 && dates.Other > 0 {
		return column.Type{}, false
	}
	switch p.Seen & sawKinds {
	case sawNumber:
		// As keys, 1.1 and 1.10 are two things, and so are 1 and 001.
		label := key && (p.Seen&sawMarked != 0 || lone && !named(idName))
		isCode := !partial && named(codeName) && !named(moneyName)
		if isCode || p.Seen&sawSpelled != 0 && (p.Long*2 > numbers.All || partial || label) {
			return column.Type{}, false
		}
		digits := p.Size
		if spelling.Decimal == "," {
			digits.widen(p.Comma)
		} else {
			digits.widen(p.Point)
		}
		if digits.Fraction == 0 && !partial && !key && named(moneyName) {
			digits.Fraction = leastScale
		}
		t, exact := p.numberType(digits, partial && !key)
		t.Unpadded = key && t.Kind == column.Integer
		return t, exact
	case sawBool:
		return column.Type{Kind: column.Boolean}, true
	case sawDate:
		if p.Seen&sawTimed == 0 {
			return column.Type{Kind: column.Date}, p.Seen&sawSureDate != 0 || named(dateName)
		}
		return column.Type{Kind: column.DateTime, Scale: p.secondScale(partial), Zoned: p.Seen&sawZone != 0}, true
	case sawDuration:
		return column.Type{Kind: column.Time, Scale: p.secondScale(partial), OfDay: p.Seen&sawBeyondDay == 0}, true
	case sawJSON:
		return column.Type{Kind: column.JSON}, !key
	default:
		return column.Type{}, false
	}
}

func (p *profile) numberType(digits size, partial bool) (column.Type, bool) {
	double := p.Seen&sawInexact == 0
	fits := digits.Fraction <= column.MaxScale && digits.Whole+digits.Fraction <= column.MaxPrecision
	switch {
	case digits.Fraction == 0 && p.Seen&sawWide == 0 && (p.Seen&sawSpelled != 0 || p.Seen&sawMarked == 0):
		return column.Type{Kind: column.Integer, Bits: 64}, true
	case !fits || partial && double && p.Seen&sawMarked != 0: // a program's next float may have any size
		return column.Type{Kind: column.Float, Bits: 64}, double
	}
	scale := digits.Fraction
	if scale > 0 {
		scale = min(max(scale, leastScale), column.MaxPrecision-digits.Whole)
	}
	if partial {
		return column.Type{Kind: column.Decimal, Precision: column.MaxPrecision,
			Scale: min(2*scale, column.MaxScale, column.MaxPrecision-digits.Whole)}, true
	}
	whole := max(digits.Whole+spareDigits, leastWhole)
	return column.Type{Kind: column.Decimal, Precision: min(whole+scale, column.MaxPrecision), Scale: scale}, true
}

// secondScale rounds the digits of a second up to milliseconds or microseconds.
func (p *profile) secondScale(partial bool) int {
	if partial && p.Decimals > 0 {
		return maxDecimals
	}
	return min((p.Decimals+2)/3*3, maxDecimals)
}

// The sizes of TEXT, MEDIUMTEXT and LONGTEXT, and of the BLOBs.
const (
	textBytes   = 1<<16 - 1
	mediumBytes = 1<<24 - 1
	longBytes   = 1<<32 - 1
)

// keyChars is the least that text in a key gets.
const keyChars = 255

// textColumn returns the type that holds any of the field's values as it is, and what they need.
func (p *profile) textColumn(key, partial bool) (column.Type, *column.Extent) {
	seen := &column.Extent{Longest: int64(p.Chars), ASCII: p.Seen&sawNonASCII == 0}
	t := column.Type{Kind: column.Text}
	if p.Seen&sawBinary != 0 {
		t.Kind, seen.Longest = column.Binary, int64(p.Bytes)
	}
	switch isText := t.Kind == column.Text; {
	case key && isText:
		t = keyText(seen.Longest)
	case key:
		t.Bytes = max(keyChars, 2*seen.Longest)
	case partial:
		t.Bytes = longBytes
	case isText && p.Chars <= 127:
		t.Chars = 255
	case isText && p.Chars <= 500:
		t.Chars = 1000
	case p.Bytes*4 <= textBytes:
		t.Bytes = textBytes
	case p.Bytes*4 <= mediumBytes:
		t.Bytes = mediumBytes
	default:
		t.Bytes = longBytes
	}
	return t, seen
}

func keyText(longest int64) column.Type {
	return column.Type{Kind: column.Text, Chars: max(keyChars, 2*longest), Collation: keyCollation}
}
