package column

import (
	"bytes"
	"time"

	"github.com/towline/towline/internal/record"
)

// Moment reads a date, with or without a time, as people spell it. The result is in UTC, as is
// a value that names no zone.
func Moment(v record.Value, s record.Spelling) (time.Time, error) {
	var m moment
	if err := m.read(v.Data, &s); err != nil {
		return time.Time{}, err
	}
	if !m.exists() {
		return time.Time{}, refuse(v.Data, "is not a date that exists")
	}
	return m.instant(), nil
}

// moment is a date and a time as written.
type moment struct {
	year, month, day int
	clock
	offset    int  // seconds east of UTC
	timed     bool // it has a time
	zoned     bool // it has a zone
	unordered bool // day holds the first number and month the second, whichever they are
	separator byte // after the first number
	shortYear bool // it has two digits
	named     bool // the month is a word
	padded    bool // the day or the month has a leading zero
	unpadded  bool // the day or the month has one digit
}

const (
	// usualYearsFrom reads two digits as MySQL does: 70 is 1970 and 69 is 2069.
	usualYearsFrom = 1970
	// maxYearsAhead is how far ahead that may put a date before the last century is as likely.
	maxYearsAhead = 20
)

// moveToCentury keeps the year's last two digits, and puts it among the hundred years from the first.
func (m *moment) moveToCentury(first int) { m.year = first + (m.year+100-first%100)%100 }

// centuryInDoubt reports whether the usual century puts a two-digit year too far ahead to be believed.
func (m *moment) centuryInDoubt() bool {
	const pastYear = 2026 // the clock is not asked about years that it cannot put in doubt
	return m.shortYear && m.year > pastYear+maxYearsAhead && m.year > time.Now().Year()+maxYearsAhead
}

// clock is a time of day, or a duration.
type clock struct {
	hour, minute, second int
	nanos                int
	decimals             int // of a second, without trailing zeros
}

// read parses text, and puts day and month in their places.
func (m *moment) read(text []byte, s *record.Spelling) error {
	if !m.scan(text) {
		if len(text) == len("46081") && len(bytes.Trim(text, "0123456789")) == 0 {
			return refuse(text,
				"is not a date; if it is a spreadsheet's day number, format the column as dates and save it again")
		}
		return refuse(text, "is not a date")
	}
	switch {
	case !m.shortYear:
	case s.YearsFrom > 0:
		m.moveToCentury(int(s.YearsFrom))
	case s.YearsFrom == record.UnknownCentury || m.centuryInDoubt():
		return &UnsettledError{Value: Show(text), Open: OpenCentury}
	}
	if !m.unordered {
		return nil
	}
	order := s.Dates
	shown, ambiguous := m.order()
	switch {
	case order == "" && ambiguous:
		return &UnsettledError{Value: Show(text), Open: OpenDateOrder}
	case order == "":
		order = shown
	case order == record.DayFirst && shown == record.MonthFirst:
		return refuse(text, "is not a date with the day first, as this field writes them")
	case order == record.MonthFirst && shown == record.DayFirst:
		return refuse(text, "is not a date with the month first, as this field writes them")
	}
	if order == record.MonthFirst {
		m.day, m.month = m.month, m.day
	}
	return nil
}

// order returns the one order in which an unordered date exists, or that it has two readings.
// A date such as 26-03-04 may well start with its year, so it shows nothing.
func (m *moment) order() (shown record.DateOrder, ambiguous bool) {
	dayFirst, monthFirst := exists(m.year, m.month, m.day), exists(m.year, m.day, m.month)
	switch {
	case !dayFirst && !monthFirst:
		return "", false
	case m.shortYear && m.separator == '-':
		return "", true
	case !monthFirst:
		return record.DayFirst, false
	case !dayFirst:
		return record.MonthFirst, false
	}
	return "", m.day != m.month
}

func (m *moment) exists() bool { return exists(m.year, m.month, m.day) }

func exists(year, month, day int) bool {
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return false
	}
	return day <= 28 || day <= time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func (m *moment) instant() time.Time {
	return time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second-m.offset, m.nanos, time.UTC)
}

// isDateCell reports whether text is a date that exists, written as 2006-01-02.
func isDateCell(text []byte) bool {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return false
	}
	pair := func(at int) int {
		if !isDigit(text[at]) || !isDigit(text[at+1]) {
			return -1 << 16 // which makes any year negative
		}
		return int(text[at]-'0')*10 + int(text[at+1]-'0')
	}
	return exists(pair(0)*100+pair(2), pair(5), pair(8))
}

// date serves Date, DateTime and Timestamp.
func (t *Type) date(dst []byte, v record.Value, s *record.Spelling) ([]byte, error) {
	if t.Kind == Date && isDateCell(v.Data) {
		return append(dst, v.Data...), nil
	}
	var m moment
	if err := m.read(v.Data, s); err != nil {
		return nil, err
	}
	switch {
	case t.Kind == Date && m.clock != clock{}:
		return nil, refuse(v.Data, "has a time of day, which a DATE column would drop")
	case m.decimals > t.Scale:
		return nil, t.tooFine(v.Data)
	case !m.exists():
		if err := t.checkZeroDate(&m, v); err != nil {
			return nil, err
		}
	case t.Kind == Timestamp && !t.Infinite:
		if seconds := m.instant().Unix(); seconds < 1 || seconds >= 1<<31 {
			return nil, refuse(v.Data, "is outside a TIMESTAMP's range, 1970 to January 2038")
		}
	}
	if m.offset != 0 && t.Kind != Date {
		utc := m.instant()
		m.year, m.month, m.day = utc.Year(), int(utc.Month()), utc.Day()
		m.hour, m.minute, m.second = utc.Clock()
		if m.year < 1 || m.year > 9999 {
			return nil, refuse(v.Data, "is out of range")
		}
	}
	dst = appendPair(appendPair(dst, m.year/100), m.year%100)
	dst = appendPair(append(appendPair(append(dst, '-'), m.month), '-'), m.day)
	if t.Kind == Date {
		return dst, nil
	}
	return m.append(append(dst, ' '), t.Scale), nil
}

// checkZeroDate decides on a date that no calendar has. One that is only partly zero, such as
// 1999-00-00, is believed only from a database.
func (t *Type) checkZeroDate(m *moment, v record.Value) error {
	zero := m.year == 0 && m.month == 0 && m.day == 0 && m.clock == clock{}
	partly := v.Kind == record.Time && t.Kind != Timestamp && m.year*m.month*m.day == 0 &&
		exists(max(m.year, 1), max(m.month, 1), max(m.day, 1))
	switch {
	case !zero && !partly || m.offset != 0:
		return refuse(v.Data, "is not a date that exists")
	case !t.ZeroDates:
		return refuse(v.Data, "is a zero date, which this database forbids")
	}
	return nil
}

func (t *Type) tooFine(text []byte) error {
	return refuse(text, "has a finer fraction of a second than the column's %d digits", t.Scale)
}

// duration serves Time.
func (t *Type) duration(dst, text []byte) ([]byte, error) {
	const maxHours = 838
	c := cursor{rest: bytes.TrimSpace(text)}
	negative := c.take('-')
	var k clock
	switch {
	case !c.clock(&k) || len(c.rest) > 0:
		return nil, refuse(text, "is not a time")
	case t.OfDay && (negative || k.hour >= 24 && k != clock{hour: 24}):
		return nil, refuse(text, "is not a time of day")
	case k.hour > maxHours || k.hour == maxHours && k.minute == 59 && k.second == 59 && k.decimals > 0:
		return nil, refuse(text, "is outside a TIME's range, -838:59:59 to 838:59:59")
	case k.decimals > t.Scale:
		return nil, t.tooFine(text)
	case negative && k != clock{}:
		dst = append(dst, '-')
	}
	return k.append(dst, t.Scale), nil
}

func (k *clock) append(dst []byte, scale int) []byte {
	if k.hour >= 100 {
		dst = append(dst, byte('0'+k.hour/100))
	}
	dst = appendPair(append(appendPair(dst, k.hour%100), ':'), k.minute)
	dst = appendPair(append(dst, ':'), k.second)
	if scale > 0 {
		dst = append(dst, '.')
	}
	for nanos := k.nanos; scale > 0; scale-- {
		dst = append(dst, byte('0'+nanos/1e8))
		nanos = nanos % 1e8 * 10
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
