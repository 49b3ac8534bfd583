package column

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// The parts of an interval, which do not convert into each other: a month has no fixed length, nor has a day.
const (
	inMonths = iota
	inDays
	inMicroseconds
)

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	// maxInterval is longer than any way of writing one.
	maxInterval = 200
)

type intervalUnit struct {
	part int
	size int64
}

var intervalUnits = func() map[string]intervalUnit {
	units := map[string]intervalUnit{}
	for names, unit := range map[string]intervalUnit{
		"millennium millennia mil mils": {inMonths, 12000}, "century centuries c cent": {inMonths, 1200},
		"decade decades dec decs": {inMonths, 120}, "year years y yr yrs": {inMonths, 12},
		"month months mon mons": {inMonths, 1}, "week weeks w": {inDays, 7}, "day days d": {inDays, 1},
		"hour hours h hr hrs":                    {inMicroseconds, microsPerHour},
		"minute minutes m min mins":              {inMicroseconds, microsPerMinute},
		"second seconds s sec secs":              {inMicroseconds, microsPerSecond},
		"millisecond milliseconds ms msec msecs": {inMicroseconds, 1000},
		"microsecond microseconds us usec usecs": {inMicroseconds, 1},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

const amount = `([-+]?(?:\d+\.?\d*|\.\d+))`

var (
	// intervalTerm matches 1.5 days, or -4:05:06.5.
	intervalTerm = regexp.MustCompile(`^(?:` + amount + ` *([a-z]+)|([-+]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?` +
		`(?:$| ))[ ,]*`)
	isoInterval = regexp.MustCompile(strings.ReplaceAll(`^p(?:#y)?(?:#m)?(?:#w)?(?:#d)?(?:t(?:#h)?(?:#m)?(?:#s)?)?$`,
		"#", amount))
	isoUnits = []string{"y", "mon", "w", "d", "h", "m", "s"}
	// sqlInterval matches 1-2 and 3 4:05:06. With a minus, their meaning depends on a server's settings.
	sqlInterval = regexp.MustCompile(`^(?:(\d+)-(\d|1[01])(?: |$))?(?:(\d+) (\d+:[\d:.]+))?$`)
)

// span is an interval that is being added up.
type span [3]decimal.Decimal

// add reports whether a number, which may be missing, makes sense in its unit.
func (s *span) add(number, unitName string) bool {
	if number == "" {
		return true
	}
	unit, known := intervalUnits[unitName]
	n, err := decimal.NewFromString(number)
	if !known || err != nil {
		return false
	}
	n = n.Mul(decimal.NewFromInt(unit.size))
	// As in PostgreSQL, half a month is 15 days, and half a day 12 hours.
	next := [...]int64{inMonths: 30, inDays: 24 * microsPerHour}
	for part := unit.part; part < inMicroseconds; part++ {
		whole := n.Truncate(0)
		s[part] = s[part].Add(whole)
		n = n.Sub(whole).Mul(decimal.NewFromInt(next[part]))
	}
	s[inMicroseconds] = s[inMicroseconds].Add(n)
	return true
}

// read reports whether text, in lower case, is an interval in which each number has its unit.
func (s *span) read(text string) bool {
	if numbers := isoInterval.FindStringSubmatch(text); numbers != nil {
		for i, unit := range isoUnits {
			if !s.add(numbers[i+1], unit) {
				return false
			}
		}
		return strings.ContainsAny(text, "0123456789")
	}
	if n := sqlInterval.FindStringSubmatch(text); n != nil {
		return text != "" && s.add(n[1], "y") && s.add(n[2], "mon") && s.add(n[3], "d") && (n[4] == "" || s.read(n[4]))
	}
	text, ago := strings.CutSuffix(strings.TrimLeft(text, "@ "), " ago")
	for more := true; more; more = text != "" {
		term := intervalTerm.FindStringSubmatch(text)
		if term == nil || term[1] != "" && !s.add(term[1], term[2]) {
			return false
		}
		for i, unit := range []string{"h", "m", "s"} {
			if number := term[4+i]; number != "" {
				s.add(term[3]+number, unit)
			}
		}
		text = text[len(term[0]):]
	}
	for i := 0; ago && i < len(s); i++ {
		s[i] = s[i].Neg()
	}
	return true
}

// interval appends an interval as PostgreSQL writes it, so that one which is stored already is seen to be.
func (t *Type) interval(dst, text []byte) ([]byte, error) {
	var s span
	switch lower := strings.ToLower(string(bytes.TrimSpace(text))); {
	case lower == "infinity", lower == "-infinity":
		return append(dst, lower...), nil
	case lower == "0", lower == "@ 0": // in any unit
	case len(lower) > maxInterval || !s.read(lower):
		return nil, refuse(text, `is not an interval in which each number has a unit, such as "90 minutes" or 1:30:00`)
	}
	if !s[inMicroseconds].Shift(int32(t.Scale - MaxFraction)).IsInteger() {
		return nil, t.tooFine(text)
	}
	for part, most := range []int64{math.MaxInt32, math.MaxInt32, math.MaxInt64} {
		if s[part].Abs().GreaterThan(decimal.NewFromInt(most)) {
			return nil, refuse(text, "is out of range")
		}
	}
	return appendInterval(dst, s[inMonths].IntPart(), s[inDays].IntPart(), s[inMicroseconds].IntPart()), nil
}

func appendInterval(dst []byte, months, days, micros int64) []byte {
	start, sign := len(dst), "" // a part that follows a negative one has a plus
	for i, n := range []int64{months / 12, months % 12, days} {
		unit := [...]string{"years", "mons", "days"}[i]
		if n == 1 {
			unit = strings.TrimSuffix(unit, "s")
		}
		if n < 0 {
			dst, sign = fmt.Appendf(dst, "%d %s ", n, unit), "+"
		} else if n > 0 {
			dst, sign = fmt.Appendf(dst, "%s%d %s ", sign, n, unit), ""
		}
	}
	if micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	if micros < 0 {
		sign, micros = "-", -micros
	}
	dst = fmt.Appendf(dst, "%s%02d:%02d:%02d.%06d", sign, micros/microsPerHour, micros/microsPerMinute%60,
		micros/microsPerSecond%60, micros%microsPerSecond)
	return bytes.TrimSuffix(trimZerosRight(dst), []byte("."))
}
