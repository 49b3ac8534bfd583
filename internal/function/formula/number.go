package formula

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/shopspring/decimal"
)

const (
	// maxDigits bounds a number on each side of its point, and so the cost of an operation. It
	// leaves room for any DOUBLE.
	maxDigits = 1000
	// quotientDigits is the least number of decimals, and of significant digits, in a quotient
	// that does not end.
	quotientDigits = 20
	// smallDigits is how many digits always fit an int64.
	smallDigits = 18
)

var (
	errTooLong    = errors.New("a number has more than " + strconv.Itoa(maxDigits) + " digits")
	errZeroDivide = errors.New("division by zero")

	powersOfTen = func() (p [smallDigits + 1]int64) {
		p[0] = 1
		for i := 1; i < len(p); i++ {
			p[i] = p[i-1] * 10
		}
		return p
	}()
)

// number is an exact decimal. Most are units/10^scale, and cost no allocation; the rest are big.
type number struct {
	units int64 // never math.MinInt64, so that it can be negated
	scale int   // 0 to smallDigits
	big   *decimal.Decimal
}

func integer(n int64) number {
	if n == math.MinInt64 {
		return narrow(decimal.NewFromInt(n))
	}
	return number{units: n}
}

// parseNumber reads JSON's number syntax.
func parseNumber(text []byte) (number, error) {
	var n number
	digits, point := 0, false
	for i, c := range text {
		switch {
		case c >= '0' && c <= '9' && digits < smallDigits:
			n.units = n.units*10 + int64(c-'0')
			digits++
			if point {
				n.scale++
			}
		case c == '.':
			point = true
		case c == '-' && i == 0:
		default:
			return parseBig(text)
		}
	}
	if len(text) > 0 && text[0] == '-' {
		n.units = -n.units
	}
	return n, nil
}

func parseBig(text []byte) (number, error) {
	if len(text) > 2*maxDigits {
		return number{}, errTooLong
	}
	d, err := decimal.NewFromString(string(text))
	if err != nil {
		return number{}, errTooLong // its syntax is known to be good
	}
	return bounded(d)
}

func bounded(d decimal.Decimal) (number, error) {
	if d.Exponent() < -maxDigits || magnitude(d) > maxDigits {
		return number{}, errTooLong
	}
	return narrow(d), nil
}

// magnitude is the number of digits before the point, or minus that of the zeros after it.
func magnitude(d decimal.Decimal) int { return d.NumDigits() + int(d.Exponent()) }

func narrow(d decimal.Decimal) number {
	if scale := -int(d.Exponent()); scale >= 0 && scale <= smallDigits {
		if units := d.Coefficient(); units.BitLen() < 64 {
			return number{units: units.Int64(), scale: scale}
		}
	}
	return number{big: &d}
}

func (n number) wide() decimal.Decimal {
	if n.big != nil {
		return *n.big
	}
	return decimal.New(n.units, int32(-n.scale))
}

func (n number) append(dst []byte) []byte {
	if n.big != nil {
		return append(dst, n.big.String()...)
	}
	if n.units < 0 {
		dst = append(dst, '-')
	}
	units, one := absolute(n.units), uint64(powersOfTen[n.scale])
	dst = strconv.AppendUint(dst, units/one, 10)
	if n.scale > 0 {
		point := len(dst)
		dst = strconv.AppendUint(dst, one+units%one, 10) // the leading 1 keeps the zeros
		dst[point] = '.'
	}
	return dst
}

func absolute(n int64) uint64 { return uint64(max(n, -n)) }

func product(a, b int64) (p int64, fits bool) {
	high, low := bits.Mul64(absolute(a), absolute(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

// aligned returns both numbers in the same units, small enough to be added.
func aligned(a, b number) (x, y int64, scale int, fits bool) {
	scale = max(a.scale, b.scale)
	x, xFits := product(a.units, powersOfTen[scale-a.scale])
	y, yFits := product(b.units, powersOfTen[scale-b.scale])
	return x, y, scale, a.big == nil && b.big == nil && xFits && yFits && absolute(x)+absolute(y) <= math.MaxInt64
}

func (n number) compare(o number) int {
	if x, y, _, fits := aligned(n, o); fits {
		return cmp.Compare(x, y)
	}
	return n.wide().Cmp(o.wide())
}

func (n number) sign() int { return n.compare(number{}) }

func (n number) negated() number {
	if n.big != nil {
		return narrow(n.big.Neg())
	}
	return number{units: -n.units, scale: n.scale}
}

func (n number) plus(o number) (number, error) {
	if x, y, scale, fits := aligned(n, o); fits {
		return number{units: x + y, scale: scale}, nil
	}
	return bounded(n.wide().Add(o.wide()))
}

func (n number) minus(o number) (number, error) { return n.plus(o.negated()) }

func (n number) times(o number) (number, error) {
	if p, fits := product(n.units, o.units); fits && n.big == nil && o.big == nil && n.scale+o.scale <= smallDigits {
		return number{units: p, scale: n.scale + o.scale}, nil
	}
	return bounded(n.wide().Mul(o.wide()))
}

func (n number) over(o number) (number, error) {
	if o.sign() == 0 {
		return number{}, errZeroDivide
	}
	x, y, _, fits := aligned(n, o)
	for scale := 0; fits && scale <= smallDigits; scale++ {
		if x%y == 0 {
			return number{units: x / y, scale: scale}, nil
		}
		x, fits = product(x, 10)
	}
	a, b := n.wide(), o.wide()
	places := max(quotientDigits+max(0, magnitude(b)-magnitude(a)), -int(a.Exponent()))
	return bounded(a.DivRound(b, int32(places)))
}

// remainder has the sign of n.
func (n number) remainder(o number) (number, error) {
	if o.sign() == 0 {
		return number{}, errZeroDivide
	}
	if x, y, scale, fits := aligned(n, o); fits {
		return number{units: x % y, scale: scale}, nil
	}
	return bounded(n.wide().Mod(o.wide()))
}

// power is exact for a whole exponent while the digits last, and as good as a float64 otherwise.
func (n number) power(o number) (number, error) {
	base := n.wide()
	size := uint64(base.NumDigits()) + absolute(int64(base.Exponent()))
	if e, ok := o.whole(); ok && absolute(e) <= maxDigits/size {
		result := decimal.New(1, 0)
		for range absolute(e) {
			result = result.Mul(base)
		}
		if e < 0 {
			return integer(1).over(narrow(result))
		}
		return bounded(result)
	}
	f := math.Pow(base.InexactFloat64(), o.wide().InexactFloat64())
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return number{}, errors.New("the power is not a finite number")
	}
	return bounded(decimal.NewFromFloat(f))
}

// rounded rounds half away from zero.
func (n number) rounded(places int) number {
	switch {
	case n.big != nil || places < 0:
		return narrow(n.wide().Round(int32(places)))
	case places >= n.scale:
		return n
	}
	step := powersOfTen[n.scale-places]
	units, rest := n.units/step, n.units%step
	return number{units: units + 2*rest/step, scale: places}
}

// truncated drops the decimals.
func (n number) truncated() number {
	if n.big != nil {
		return narrow(n.big.Truncate(0))
	}
	return number{units: n.units / powersOfTen[n.scale]}
}

// whole returns n if it is an integer that fits.
func (n number) whole() (int64, bool) {
	t := n.truncated()
	if t.big != nil {
		i := t.big.BigInt()
		return i.Int64(), i.IsInt64() && t.compare(n) == 0
	}
	return t.units, t.compare(n) == 0
}
