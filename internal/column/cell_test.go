package column_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
)

var (
	point = record.Spelling{Decimal: ".", Dates: record.MonthFirst, YearsFrom: 1970}
	comma = record.Spelling{Decimal: ",", Dates: record.DayFirst, YearsFrom: 1970}

	anyCurrency  = record.Spelling{Currency: record.AnyCurrency}
	pointAssumed = record.Spelling{Decimal: ".", PointAssumed: true}
)

// example is a value and what becomes of it: a cell, null, unsettled, or "!" and part of a reason.
type example struct {
	value, want string
	kind        record.Kind // Text if not given
	spelling    record.Spelling
}

const null, unsettled = "(null)", "(unsettled)"

func (e example) record() record.Value {
	if e.kind == record.Absent {
		e.kind = record.Text
	}
	return record.Value{Kind: e.kind, Data: []byte(e.value)}
}

// texts makes examples of pairs: a text, and what becomes of it.
func texts(pairs ...string) []example { return typed(record.Text, record.Spelling{}, pairs...) }

func typed(kind record.Kind, s record.Spelling, pairs ...string) (all []example) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, example{pairs[i], pairs[i+1], kind, s})
	}
	return all
}

func spelled(s record.Spelling, pairs ...string) []example { return typed(record.Text, s, pairs...) }
func kinded(k record.Kind, pairs ...string) []example      { return typed(k, record.Spelling{}, pairs...) }

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

var (
	widest = strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)
	origin = "\x00\x00\x00\x00\x01\x01\x00\x00\x00" + strings.Repeat("\x00", 16)
)

// examples are by MySQL's spelling of a type.
var examples = map[string][][]example{
	"int": {
		texts("7", "7", "0", "0", "-0", "0", "0000098", "98", "+5", "5", " 12 ", "12", "\u00a012\t", "12", "31001.0",
			"31001",
			"11-", "-11", "−3", "-3", "(40)", "-40", "1 234", "1234", "1\u00a0234\u00a0567", "1234567", "1'234", "1234",
			"1,234,567", "1234567", "1.234.567", "1234567", "12,34,567", "1234567", "1e3", "1000", "2.9999999999", "3",
			"2147483647", "2147483647", "-2147483648", "-2147483648", "2147483648", "!-2147483648 to 2147483647",
			"-2147483649", "!range", "1.5", "!not a whole number", "yes", "!not a number", "1 2", "!not a number",
			"1,23,4", "!not a number", "--1", "!not a number", "(1", "!not a number", "-(1)", "!not a number",
			"0x10", "!not a number", "5%", "!is a percentage", "12 CUP", "!not a "+
				"number", "1e999999999999999999999", "!range",
			"", null, " ", null, "NULL", null, `\N`, null, "n/a", null, "-", null, "1,234", unsettled, "1.000",
			unsettled),
		spelled(point, "1,234", "1234", "1.000", "1"), spelled(comma, "1.000", "1000"), spelled(pointAssumed, "1.000",
			unsettled),
		kinded(record.Bool, "true", "1", "false", "0"), kinded(record.Null, "", null),
	},
	"tinyint": {texts("7", "7", "300", "!-128 to 127", "TRUE", "1", "no", "0", "Y", "1", "maybe", "!not a number")},
	"bigint": {
		texts("1.2E+12", "!lost digits", "4,00638E+12", "!lost digits", "1.234567890123E+12", "1234567890123", "1.2e12",
			"1200000000000"),
		kinded(record.Number, "9007199254740993", "9007199254740993", "1.2E+12", "1200000000000",
			"-9223372036854775808", "-9223372036854775808"),
	},
	"bigint unsigned": {texts("18446744073709551615", "18446744073709551615", "18446744073709551616", "!range", "-1",
		"!0 to", "-0", "0")},
	"bit(1)":  {texts("1", "1", "false", "0", "2", "!0 to 1")},
	"bit(64)": {kinded(record.Bytes, "\xff\xff\xff\xff\xff\xff\xff\xff", "18446744073709551615", "1", "49")},
	"year": {texts("2026", "2026", "2026.0", "2026", "0000", "0000", "26", "!not a year", "1900",
		"!not a year")},
	"decimal(8,2)": {
		texts("12.5", "12.50", "12,50", "12.50", "1.234,50", "1234.50", "1,234.50", "1234.50", "1’234.50", "1234.50",
			".5", "0.50", "5.", "5.00", "11.00-", "-11.00", "12,-", "12.00", "-0.00", "0.00", "$5", unsettled,
			"kr.10", "!not a number", "50¢", "!not a number",
			"35.949999999999", "35.95", "0.30000000000000004", "0.30", "-1e-17", "!decimals", "99.999999999", "100.00",
			"35.9499999", "!more than 2 decimals", "999999.999999999", "!too large", "0.125", "!more than "+
				"2", "1.2500", "1.25",
			"1000000", "!6 digits before", "12,5O", `!"12,5O" is not a number`, "1.2.3", "!not a "+
				"number", "1.5E-1", "0.15",
			"1,234", unsettled, "1.005", unsettled),
		spelled(record.Spelling{Currency: "USD"}, "$1,234.50", "1234.50", "-$5", "-5.00", "$-5", "-5.00", "($5.25)",
			"-5.25",
			"5 usd", "5.00", "US$5", "5.00", "5", "5.00", "CAD 5", "!another currency", "R$5", "!another", "5 "+
				"₫", "!another"),
		spelled(record.Spelling{Currency: "CAD"}, "$5", "5.00", "CAD 5", "5.00", "US$5", "!another currency"),
		spelled(record.Spelling{Currency: "EUR"}, "12,50 €", "12.50", "EUR 3", "3.00", "$3", "!another currency"),
		spelled(record.Spelling{Currency: "₫"}, "5 ₫", "5.00", "5 ₩", "!another currency"),
		spelled(record.Spelling{Currency: record.AnyCurrency, Decimal: column.PointOnly}, "$5.25", "5.25", "$ 15.990",
			"!thousands"),
		spelled(pointAssumed, "15.990", unsettled, "1.005", "!more than 2 decimals", "0.990", "0.99", "15.99", "15.99"),
		spelled(point, "1.005", "!more than 2 decimals", "12,50", "!decimal point"),
		spelled(comma, "1.005", "1005.00", "1,250", "1.25", "12.50", "!decimal comma"),
		typed(record.Number, comma, "1.250", "1.25"),
	},
	"decimal(4,4) unsigned": {texts("0.1234", "0.1234", "1", "!too large", "-0.1", "!unsigned")},
	"decimal(65,30)": {texts(widest, widest, "-"+widest, "-"+widest,
		"12345678901234567.89", "12345678901234567.89"+strings.Repeat("0", 28))},
	"double": {texts("0.1", "0.1", "-0", "0", "1,5", "1.5", "1e15", "1e15", "123456789012345", "123456789012345",
		"1e-15", "0.000000000000001",
		"1.5e-16", "1.5e-16", "1234567890123456.5", "1234567890123456.5", "0.10000000000000001", "0.1", "1.2E+12",
		"1200000000000",
		"1.7976931348623157e308", "1.7976931348623157e308", "5e-324", "5e-324", "1e309", "!range", "1e-390", "!more "+
			"digits",
		"9007199254740993", "!more digits", "12345678901234567.89", "!more digits", "Inf", "!not a "+
			"number", "NaN", null)},
	"float": {texts("0.1", "0.10000000149011612", "0.10000000149011612", "0.10000000149011612", "16777216", "16777216",
		"35.949999999999", "35.95000076293945", "16777217", "!would become "+
			"1.6777216e+07", "1e39", "!range", "1e-50", "!more digits",
		"3.4028235e38", "3.4028234663852886e38")},
	"float(7,2)": {texts("1.5", "1.5", "0.125", "!more than 2"),
		kinded(record.Number, "0.10000000149011612", "0.10000000149011612")},
	"double(9,0)": {texts("2", "2", "1.5", "!not a whole number")},
	"varchar(50)": {
		texts("00123", "00123", "", "", "NULL", "NULL", `\N`, `\N`, "C:\\new\ttable ", "C:\\new\ttable ", "🙂", "🙂",
			strings.Repeat("é", 50), strings.Repeat("é", 50), strings.Repeat("é",
				60), `!…" has 60 characters, and the column holds 50`,
			strings.Repeat("a", 50)+" ", "!51 characters", "caf\xe9", "!not valid UTF-8"),
		kinded(record.Null, "", null),
	},
	"char(3)":  {texts("ab ", "ab", " a", " a", "abc   ", "abc", "abcd", "!4 characters")},
	"tinytext": {texts(strings.Repeat("é", 128), "!256 bytes")},
	"tinytext character set latin1": {texts(strings.Repeat("é", 255), strings.Repeat("é", 255), "€\u0081", "€\u0081",
		"🙂", "!latin1 lacks", "ʤ", "!lacks", "\u0080", "!lacks")},
	"tinytext character set utf16":     {texts("🙂", "🙂", strings.Repeat("a", 128), "!256 bytes")},
	"varchar(9) character set utf8mb3": {texts("ʤ€", "ʤ€", "a🙂", "!'🙂'")},
	"varchar(9) character set ascii":   {texts("a", "a", "é", "!ascii lacks")},
	"varchar(9) character set cp1251":  {texts("цена", "цена", "é", "!lacks")},
	"varchar(9) character set sjis":    {texts("価格", "価格", "é", "!lacks")},
	"binary(3)":                        {kinded(record.Bytes, "a", "a\x00\x00", "abcd", "!4 bytes")},
	"blob":                             {kinded(record.Bytes, everyByte(), everyByte(), "", "")},
	"enum('New','used','2')": {texts("new", "New", " USED ", "used", "2", "2", "1", "!not one of", "", null),
		spelled(record.Spelling{HasNull: true}, "", "!not one of")},
	"char(5)": {typed(record.Number, record.Spelling{ZeroFill: 5}, "501", "00501", "1.50", "01.50", "123456",
		"!6 characters")},
	"set('a','b','c')": {texts("C, a", "a,c", "b,b", "b", "", "", "a,d", `!"d" is not one of`)},
	"json": {
		texts(`{"a": [1, "é"]}`, `{"a": [1, "é"]}`, "", null, "hello", "!not JSON", "{} {}", "!not JSON", `{"a"`,
			"!not JSON", `"\ud800"`, "!not JSON",
			`{"a":1,"a":2}`, "!repeats", "[12345678901234567.89]", "!would "+
				"round", "[18446744073709551615]", "[18446744073709551615]",
			strings.Repeat("[", 101)+strings.Repeat("]", 101), "!deeper"),
		kinded(record.JSON, "null", "null"), kinded(record.Number, "0.5", "0.5"),
	},
	"point": {kinded(record.Bytes, origin, origin, "abc", "!not a geometry"), texts("POINT(0 0)", "!not a geometry")},
	"date": {
		texts("2026-12-31", "2026-12-31", "31.12.2026", "2026-12-31", "12/31/2026", "2026-12-31", "31 Dec 2026",
			"2026-12-31",
			"2026/3/4", "2026-03-04", "20180307", "2018-03-07", "31-DEC-26", "2026-12-31", "12/31/99", "1999-12-31",
			"4/4/2026", "2026-04-04",
			"December 1st, 2026", "2026-12-01", "Thu, "+
				"31 Dec 2026", "2026-12-31", "1. März 2026", "2026-03-01", "Sept. 5, 2026", "2026-09-05",
			"31. 12. 2026", "2026-12-31", "31DEC2026", "2026-12-31", "2024-02-29", "2024-02-29", "0001-01-01",
			"0001-01-01",
			"2026-03-04 00:00:00", "2026-03-04", "2026-03-04T00:00:00+02:00", "2026-03-04", "12/31/2026 12:00:00 "+
				"AM", "2026-12-31",
			"2026-03-04+02:00", "2026-03-04", "2026-03-04 00:00:01", "!time of day", "2026-02-30", "!not a date that "+
				"exists", "30.02.2026", "!exists",
			"2100-02-29", "!exists", "13/13/2026", "!exists", "1 Jui 2026", "!not a date", "2026-03", "!not a "+
				"date", "45000", "!not a date",
			"2026-03-04-05", "!not a date", "1999-00-00", "!exists", "0000-00-00", "!forbids",
			"03/04/2026", unsettled, "03.04.2026", unsettled, "26-03-04", unsettled, "", null),
		texts("16/07/68", unsettled, "16 Jul 68", unsettled, "16/07/46", "2046-07-16", "16/07/70", "1970-07-16"),
		spelled(record.Spelling{YearsFrom: 1930}, "16/07/30", "1930-07-16", "16/07/29", "2029-07-16", "16/07/2068",
			"2068-07-16"),
		spelled(record.Spelling{YearsFrom: 1900}, "29/02/00", "!exists"),
		spelled(record.Spelling{YearsFrom: record.UnknownCentury}, "16/07/05", unsettled, "16/07/2005", "2005-07-16"),
		spelled(point, "03/04/2026", "2026-03-04", "31/12/2026", "!month first"),
		spelled(comma, "03/04/2026", "2026-04-03", "12/31/2026", "!day first", "2026-03-04", "2026-03-04"),
	},
	"datetime": {texts("2026-03-04", "2026-03-04 00:00:00", "2026-03-04 5:06", "2026-03-04 05:06:00",
		"12/31/2026 1:02 pm", "2026-12-31 13:02:00",
		"Dec 31, 2026 at 12 PM", "2026-12-31 12:00:00", "2026-01-01T00:30:00+01:00", "2025-12-31 "+
			"23:30:00", "2026-03-04T05:06:07.000Z", "2026-03-04 05:06:07",
		"20260304050607", "2026-03-04 05:06:07", "20260304T050607Z", "2026-03-04 05:06:07", "10/Oct/2026:13:55:36 "+
			"-0700", "2026-10-10 20:55:36",
		"2026-03-04 05:06:07 +0100 CET", "2026-03-04 04:06:07", "2026-03-04 05:06:07 GMT+2", "2026-03-04 "+
			"03:06:07", "2026-03-04 05:06 EST", "2026-03-04 10:06:00",
		"2026-03-04 05:06 IST", "!not a date", "2026-03-04 05:06:07.5", "!finer", "2026-03-04 24:00:00", "!not a "+
			"date", "2026-03-04 13:00 PM", "!not a date",
		"2026-03-04 05:60", "!not a date", "9999-12-31 23:00:00-05:00", "!range")},
	"datetime(3)": {texts("2026-03-04 05:06:07,5", "2026-03-04 05:06:07.500", "2026-03-04 05:06:07.1234", "!finer")},
	"timestamp": {texts("2038-01-19 03:14:07", "2038-01-19 03:14:07", "2038-01-19 03:14:08", "!range", "1970-01-01",
		"!range",
		"2026-07-01T12:00:00-04:00", "2026-07-01 16:00:00")},
	"time(2)": {
		texts("7:05", "07:05:00.00", "7:05 PM", "19:05:00.00", "-0:00:00", "00:00:00.00", "839:00:00", "!range",
			"838:59:59.5", "!range", "7", "!not a time"),
		kinded(record.Time, "-838:59:59", "-838:59:59.00", "-00:00:01.250000", "-00:00:01.25", "00:00:01.251",
			"!finer"),
	},
}

func parseType(declared string) column.Type {
	declared, charset, _ := strings.Cut(declared, " character set ")
	t := db.ParseType(declared)
	t.Charset = charset
	return t
}

func outcome(t column.Type, e example) string {
	cell, isNull, err := t.Cell([]byte("before"), e.record(), e.spelling)
	text, kept := strings.CutPrefix(string(cell), "before")
	switch _, open := errors.AsType[*column.UnsettledError](err); {
	case !kept || text != "" && (isNull || err != nil):
		return "(dst was changed)"
	case open:
		return unsettled
	case err != nil:
		return "!" + err.Error()
	case isNull:
		return null
	}
	return text
}

func TestNothingChangesSilently(t *testing.T) {
	for declared, groups := range examples {
		for _, group := range groups {
			for _, e := range group {
				got := outcome(parseType(declared), e)
				reason, refused := strings.CutPrefix(e.want, "!")
				if got != e.want && (!refused || !strings.HasPrefix(got, "!") || !strings.Contains(got, reason)) {
					t.Errorf("%q into %s: got %q, want %q", e.value, declared, got, e.want)
				}
			}
		}
	}
}

func TestZeroDatesAreKeptWhereTheServerTakesThem(t *testing.T) {
	for _, e := range kinded(record.Time, "0000-00-00", "0000-00-00 00:00:00", "1999-00-00 01:02:03",
		"1999-00-00 01:02:03") {
		if got := outcome(column.Type{Kind: column.DateTime, ZeroDates: true}, e); got != e.want {
			t.Errorf("%q: got %q", e.value, got)
		}
	}
}

func TestUnsettledValueNamesItsFlag(t *testing.T) {
	_, err := column.Number(nil, example{value: "1,234"}.record(), record.Spelling{})
	if err == nil || !strings.Contains(err.Error(), `"1,234"`) || !strings.Contains(err.Error(), "--decimal") {
		t.Error(err)
	}
	date := example{value: "03/04/2026 10:00 +01:00"}.record()
	if _, err = column.Moment(date, record.Spelling{}); err == nil || !strings.Contains(err.Error(), "--date-order") {
		t.Error(err)
	}
	if got, err := column.Moment(date, comma); err != nil || !got.Equal(time.Date(2026, 4, 3, 9, 0, 0, 0, time.UTC)) {
		t.Error(got, err)
	}
}

func TestAccountingZeroAndPercentages(t *testing.T) {
	for value, want := range map[string]string{" $ -   ": "0.00", " -   € ": "0.00", "$-$": "not a number",
		"a-": "not a number", "12,5 %": "is a percentage"} {
		if got := outcome(column.Type{Kind: column.Decimal, Precision: 8, Scale: 2},
			example{value: value}); !strings.Contains(got, want) {
			t.Errorf("%q became %q, want %q", value, got, want)
		}
	}
}

func TestVectors(t *testing.T) {
	for _, c := range []struct{ declared, value, want string }{
		{"vector(2)", " [ 10, -2.5e-1 ]\n", "[10,-0.25]"},
		{"vector(2)", "[0.1000000001,3.4028235e38]", "[0.1,3.4028235e+38]"},
		{"vector(2048)", "[1]", "[1]"},
		{"vector(2)", "[1]", "has 1 dimensions, and the column has 2"},
		{"vector(2)", "[1,2,3]", "has 3 dimensions"},
		{"vector(2)", "[]", "no 32-bit float"},
		{"vector(2)", "[1,1e39]", "no 32-bit float"},
		{"vector(2)", `[1,"2"]`, "no 32-bit float"},
		{"vector(2)", "[[1,2]]", "no 32-bit float"},
		{"vector(2)", "[1,NaN]", "not a vector"},
		{"vector(2)", "12345678", "not a vector"},
	} {
		cell, _, err := parseType(c.declared).Cell(nil, example{value: c.value}.record(), record.Spelling{})
		got := string(column.VectorValue(nil, cell).Data)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%q into %s: got %s, %v, want %s", c.value, c.declared, got, err, c.want)
		}
	}
}
