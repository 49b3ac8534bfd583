package formula

import (
	"fmt"
	"time"

	"github.com/towline/towline/internal/column"
)

// methods are those of Go's dates and durations, as expr-lang has them. The receiver comes first.
var methods = map[string]builtin{
	"Year":    datePart(time.Time.Year),
	"Month":   datePart(func(t time.Time) int { return int(t.Month()) }),
	"Day":     datePart(time.Time.Day),
	"Hour":    datePart(time.Time.Hour),
	"Minute":  datePart(time.Time.Minute),
	"Second":  datePart(time.Time.Second),
	"Weekday": datePart(func(t time.Time) int { return int(t.Weekday()) }),
	"YearDay": datePart(time.Time.YearDay),
	"Unix":    ofDate(1, func(_ *machine, t time.Time, _ []value) value { return ofNumber(integer(t.Unix())) }),
	"Format": ofDate(2, func(m *machine, t time.Time, a []value) value {
		return ofText(t.AppendFormat(nil, string(m.text(a[1]))))
	}),
	"AddDate": ofDate(4, func(m *machine, t time.Time, a []value) value {
		if t = t.AddDate(m.whole(a[1]), m.whole(a[2]), m.whole(a[3])); t.Year() < 0 || t.Year() > 9999 {
			return m.fail(errFarDate)
		}
		return ofMoment(t)
	}),
	"Hours":   spanIn(time.Hour),
	"Minutes": spanIn(time.Minute),
	"Seconds": spanIn(time.Second),
}

func date(m *machine, a []value) value {
	if len(a) == 1 || a[0].blank() {
		return m.moment(a[0])
	}
	s, layout := m.text(a[0]), m.text(a[1])
	t, err := time.ParseInLocation(string(layout), string(s), time.UTC)
	if err != nil {
		return m.fail(fmt.Errorf("%s is not a date like %s", column.Show(s), column.Show(layout)))
	}
	// Go takes a zone's name that it does not know for UTC.
	if zone, offset := t.Zone(); offset == 0 && zone != "" && zone != "UTC" && zone != "GMT" {
		return m.fail(fmt.Errorf("%s names a zone whose offset is unknown: replace it with one such as -0500",
			column.Show(s)))
	}
	return ofMoment(t)
}

func duration(m *machine, a []value) value {
	if a[0].blank() {
		return value{}
	}
	d, err := time.ParseDuration(string(m.text(a[0])))
	if err != nil {
		return m.fail(fmt.Errorf(`%s is not a duration such as "36h" or "1m30s"`, column.Show(m.text(a[0]))))
	}
	return value{kind: span, num: number{units: d.Microseconds()}}
}

func ofDate(args int, call func(*machine, time.Time, []value) value) builtin {
	return builtin{args, args, func(m *machine, a []value) value {
		if v := m.moment(a[0]); v.kind == moment {
			return call(m, v.time(), a)
		}
		return value{}
	}}
}

func datePart(part func(time.Time) int) builtin {
	return ofDate(1, func(_ *machine, t time.Time, _ []value) value { return ofInt(part(t)) })
}

func spanIn(unit time.Duration) builtin {
	return builtin{1, 1, func(m *machine, a []value) value {
		if a[0].kind != span {
			return m.mismatch(a[0], kindNames[span])
		}
		return m.result(a[0].num.over(integer(unit.Microseconds())))
	}}
}
