package parquet

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/towline/towline/internal/record"
)

// maxDigits is how many digits of a second a record.Time has. A value with more is given as text, so that no
// column drops them unnoticed. So is a date outside of the years 1 to 9999.
const maxDigits = 6

const secondsPerDay = 24 * 60 * 60

func formatDate(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	return appendDate(dst, time.Unix(integerOf(v)*secondsPerDay, 0).UTC())
}

func appendDate(dst []byte, t time.Time) ([]byte, record.Kind) {
	year, month, day := t.Date()
	if year < 1 || year > 9999 {
		return fmt.Appendf(dst, "%+06d-%02d-%02d", year, month, day), record.Text
	}
	dst = append(twoDigits(twoDigits(dst, year/100), year%100), '-')
	return twoDigits(append(twoDigits(dst, int(month)), '-'), day), record.Time
}

func twoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendClock appends a time of day, without zeros at the end of its fraction.
func appendClock(dst []byte, seconds, nanoseconds int) ([]byte, record.Kind) {
	dst = append(twoDigits(dst, seconds/3600), ':')
	dst = twoDigits(append(twoDigits(dst, seconds/60%60), ':'), seconds%60)
	if nanoseconds == 0 {
		return dst, record.Time
	}
	point := len(dst)
	dst = bytes.TrimRight(strconv.AppendInt(dst, int64(time.Second)+int64(nanoseconds), 10), "0")
	if dst[point] = '.'; len(dst)-point-1 > maxDigits {
		return dst, record.Text
	}
	return dst, record.Time
}

func appendTimestamp(dst []byte, t time.Time) ([]byte, record.Kind) {
	dst, dateKind := appendDate(dst, t)
	hour, minute, second := t.Clock()
	dst, kind := appendClock(append(dst, ' '), hour*3600+minute*60+second, t.Nanosecond())
	if dateKind == record.Text {
		kind = record.Text
	}
	return dst, kind
}

// timestampFormatter is for a unit with so many digits of a second. An instant is written in UTC, and a
// local time as it is.
func timestampFormatter(digits int) formatter {
	perSecond := int64(math.Pow10(digits))
	return func(dst []byte, v parquet.Value) ([]byte, record.Kind) {
		n := integerOf(v)
		return appendTimestamp(dst, time.Unix(n/perSecond, n%perSecond*(int64(time.Second)/perSecond)).UTC())
	}
}

func timeFormatter(digits int) formatter {
	perSecond := int64(math.Pow10(digits))
	return func(dst []byte, v parquet.Value) ([]byte, record.Kind) {
		n := integerOf(v)
		if n < 0 || n/perSecond > secondsPerDay {
			return fmt.Appendf(dst, "invalid time %d", n), record.Text
		}
		return appendClock(dst, int(n/perSecond), int(n%perSecond*(int64(time.Second)/perSecond)))
	}
}

// formatInt96 reads the timestamps of Spark, Hive and Impala: nanoseconds of the day, and a Julian day.
func formatInt96(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	const unixEpoch = 2440588
	parts := v.Int96()
	nanoseconds, day := int64(parts[1])<<32|int64(parts[0]), int64(int32(parts[2]))
	return appendTimestamp(dst, time.Unix((day-unixEpoch)*secondsPerDay, nanoseconds).UTC())
}
