package workbook

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/record"
)

// style is what a cell's number format makes of its number.
type style uint8

const (
	plain   style = iota
	date          // with or without a time of day
	clock         // a time of day
	elapsed       // hours that do not wrap round
)

func (w *Workbook) loadStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := w.decode(part, &sheet)
	custom := map[int]style{}
	for _, f := range sheet.Formats {
		custom[f.ID] = styleOfCode(f.Code)
	}
	for _, cell := range sheet.Cells {
		s, ok := custom[cell.ID]
		if !ok {
			s = builtInStyle(cell.ID)
		}
		w.styles = append(w.styles, s)
	}
	return err
}

func builtInStyle(id int) style {
	switch {
	case id == 46:
		return elapsed
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return clock
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 81:
		return date
	}
	return plain
}

var (
	// literals matches what a format code shows as it is, and its colours, conditions and locales.
	literals    = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm`)
	elapsedCode = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func styleOfCode(code string) style {
	code = strings.ToLower(code)
	switch bare := literals.ReplaceAllString(code, ""); {
	case elapsedCode.MatchString(code):
		return elapsed
	case strings.ContainsAny(bare, "#0") && !strings.Contains(bare, "s.0"):
		return plain
	case strings.ContainsAny(bare, "yd"):
		return date
	case strings.ContainsAny(bare, "hs"):
		return clock
	case strings.Contains(bare, "m"):
		return date
	}
	return plain
}

// isCanonical reports whether a number is written in JSON's syntax, with no digit that is only
// there because a float has no better way to say it.
func isCanonical(text []byte) bool {
	const exactDigits = 15
	if len(text) > 1 && text[0] == '-' {
		text = text[1:]
	}
	point := -1
	for i, c := range text {
		if c == '.' && point < 0 && i > 0 {
			point = i
		} else if c < '0' || c > '9' {
			return false
		}
	}
	if len(text) > 1 && text[0] == '0' && point != 1 {
		return false
	}
	return point < 0 || len(text) <= exactDigits+1 && text[len(text)-1] > '0'
}

// appendNumber appends the value of a cell that holds a number. dst may end where text starts.
func (w *Workbook) appendNumber(dst, text []byte, s style) ([]byte, record.Kind, error) {
	if s == plain && isCanonical(text) {
		return append(dst, text...), record.Number, nil
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return dst, record.Text, fmt.Errorf("a cell holds %.40q where a number should be", text)
	}
	if s != plain {
		if moment, ok := w.appendMoment(dst, number, s); ok {
			return moment, record.Time, nil
		}
	}
	form := byte('f')
	if size := math.Abs(number); size >= 1e30 || size != 0 && size < 1e-30 {
		form = 'e'
	}
	return strconv.AppendFloat(dst, number, form, -1, 64), record.Number, nil
}

// appendMoment appends a number of days as a date or a time, to the millisecond, which is as fine
// as Excel goes. It returns false if there is no such date.
func (w *Workbook) appendMoment(dst []byte, days float64, s style) ([]byte, bool) {
	const (
		lastDay    = 2958465 // 9999-12-31
		leapDay    = 60      // Excel believes in 29 February 1900
		millisADay = 24 * 60 * 60 * 1000
	)
	if math.Abs(days) >= lastDay+1 {
		return dst, false
	}
	millis := int64(math.Round(days * millisADay))
	if s == elapsed || millis >= 0 && millis < millisADay && (s == clock || !w.date1904) {
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		dst = fmt.Appendf(dst, "%02d", millis/3_600_000)
		return time.UnixMilli(millis).UTC().AppendFormat(dst, ":04:05.999"), true
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch day := millis / millisADay; {
	case w.date1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case day == leapDay || millis < 0:
		return dst, false
	case day < leapDay:
		millis += millisADay
	}
	layout := "2006-01-02 15:04:05.999"
	if millis%millisADay == 0 {
		layout = time.DateOnly
	}
	return time.UnixMilli(epoch.UnixMilli()+millis).UTC().AppendFormat(dst, layout), true
}
