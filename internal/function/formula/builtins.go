package formula

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/column"
)

// Weight is the weight of a line: XXH64 of its bytes with seed 0, as a signed integer.
func Weight(line []byte) int64 { return int64(xxhash.Sum64(line)) }

// builtin is a function or a method. Unless it takes nil, nil as its first argument gives nil.
type builtin struct {
	least, most int
	call        func(m *machine, args []value) value
}

const many = math.MaxInt

// takesNil names the builtins that have a result for nil.
var takesNil = map[string]bool{"min": true, "max": true, "len": true, "string": true, "toJSON": true}

var builtins = map[string]builtin{
	"weight": {1, 1, func(m *machine, a []value) value { return ofNumber(integer(Weight(m.text(a[0])))) }},

	"round": {1, 2, round},
	"floor": ofOneNumber(func(n number) (number, error) { return towards(n, -1) }),
	"ceil":  ofOneNumber(func(n number) (number, error) { return towards(n, 1) }),
	"int":   ofOneNumber(func(n number) (number, error) { return n.truncated(), nil }),
	"float": ofOneNumber(func(n number) (number, error) { return n, nil }),
	"abs":   ofOneNumber(func(n number) (number, error) { return n.times(integer(int64(n.sign()))) }),
	"min":   extreme(-1),
	"max":   extreme(1),

	"string":     {1, 1, func(m *machine, a []value) value { return derived(a[0], m.text(a[0])) }},
	"len":        {1, 1, length},
	"trim":       {1, 2, trim},
	"upper":      recased(bytes.ToUpper),
	"lower":      recased(bytes.ToLower),
	"trimPrefix": {2, 2, func(m *machine, a []value) value { return derived(a[0], bytes.TrimPrefix(m.text(a[0]), m.text(a[1]))) }},
	"trimSuffix": {2, 2, func(m *machine, a []value) value { return derived(a[0], bytes.TrimSuffix(m.text(a[0]), m.text(a[1]))) }},
	"hasPrefix":  {2, 2, func(m *machine, a []value) value { return ofBool(bytes.HasPrefix(m.text(a[0]), m.text(a[1]))) }},
	"hasSuffix":  {2, 2, func(m *machine, a []value) value { return ofBool(bytes.HasSuffix(m.text(a[0]), m.text(a[1]))) }},
	"indexOf":    position(bytes.Index), "lastIndexOf": position(bytes.LastIndex),
	"replace": {3, 3, replace},
	"repeat":  {2, 2, repeat},
	"split":   {2, 3, split},
	"join":    {1, 2, join},
	"first":   {1, 1, func(m *machine, a []value) value { return m.index(a[0], ofInt(0)) }},
	"last":    {1, 1, func(m *machine, a []value) value { return m.index(a[0], ofInt(-1)) }},
	"get":     {2, 2, func(m *machine, a []value) value { return m.index(a[0], a[1]) }},

	"toJSON":     {1, 1, func(m *machine, a []value) value { return ofText(m.encode(nil, a[0])) }},
	"fromJSON":   {1, 1, func(m *machine, a []value) value { return m.structured(a[0]) }},
	"toBase64":   {1, 1, func(m *machine, a []value) value { return ofText(base64.StdEncoding.AppendEncode(nil, m.text(a[0]))) }},
	"fromBase64": {1, 1, fromBase64},

	"now":      {0, 0, func(*machine, []value) value { return ofMoment(time.Now().Truncate(time.Second)) }},
	"date":     {1, 2, date},
	"duration": {1, 1, duration},
}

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

func ofOneNumber(op func(number) (number, error)) builtin {
	return builtin{1, 1, func(m *machine, a []value) value {
		if n, ok := m.number(a[0]); ok {
			return m.result(op(n))
		}
		return value{}
	}}
}

// towards returns the nearest integer in a direction.
func towards(n number, sign int) (number, error) {
	t := n.truncated()
	if n.compare(t) == sign {
		return t.plus(integer(int64(sign)))
	}
	return t, nil
}

func round(m *machine, a []value) value {
	n, ok := m.number(a[0])
	if !ok {
		return value{}
	}
	places := 0
	if len(a) > 1 {
		places = min(max(m.whole(a[1]), -maxDigits), maxDigits)
	}
	return m.result(n.rounded(places), nil)
}

// extreme makes min or max, which pass over blanks.
func extreme(sign int) builtin {
	return builtin{1, many, func(m *machine, a []value) (best value) {
		if len(a) == 1 {
			a = m.elements(a[0])
		}
		for _, v := range a {
			if !v.blank() && (best.kind == null || m.compare(v, best, true) == sign) {
				best = v
			}
		}
		return best
	}}
}

// derived is text made from a value, whose numbers and dates are still spelled as they were.
func derived(from value, data []byte) value {
	v := ofText(data)
	if from.spelling != nil {
		v.spelling = from.spelling
	}
	return v
}

func length(m *machine, a []value) value {
	switch v := a[0]; {
	case v.kind == binary:
		return ofInt(len(v.data))
	case v.kind == document && v.data[0] == '{':
		return ofInt(len(m.children(v)) / 2)
	case v.kind == document || v.kind == list:
		return ofInt(len(m.elements(v)))
	default:
		return ofInt(utf8.RuneCount(m.text(v)))
	}
}

func trim(m *machine, a []value) value {
	v := derived(a[0], m.text(a[0]))
	if len(a) == 1 {
		v.data = bytes.TrimSpace(v.data)
	} else {
		v.data = bytes.Trim(v.data, string(m.text(a[1])))
	}
	if a[0].kind == untyped {
		v.kind = untyped
	}
	return v
}

// characters returns v's text for work that would mangle bytes that are not UTF-8.
func (m *machine) characters(v value) []byte {
	s := m.text(v)
	if !utf8.Valid(s) {
		m.fail(fmt.Errorf("%s is not UTF-8: name the source's encoding with --encoding", column.Show(s)))
	}
	return s
}

func recased(recase func([]byte) []byte) builtin {
	return builtin{1, 1, func(m *machine, a []value) value { return derived(a[0], recase(m.characters(a[0]))) }}
}

func position(find func(s, part []byte) int) builtin {
	return builtin{2, 2, func(m *machine, a []value) value {
		s := m.text(a[0])
		if i := find(s, m.text(a[1])); i >= 0 {
			return ofInt(utf8.RuneCount(s[:i]))
		}
		return ofInt(-1)
	}}
}

func replace(m *machine, a []value) value {
	s, old, with := m.text(a[0]), m.text(a[1]), m.text(a[2])
	if !m.spend(bytes.Count(s, old) * len(with)) {
		return value{}
	}
	s = bytes.ReplaceAll(s, old, with)
	if string(old) == "," && string(with) == "." {
		return ofText(s) // a decimal comma has become a point
	}
	return derived(a[0], s)
}

func repeat(m *machine, a []value) value {
	s, n := m.text(a[0]), max(m.whole(a[1]), 0)
	if !m.spend(len(s) * n) {
		return value{}
	}
	return ofText(bytes.Repeat(s, n))
}

func split(m *machine, a []value) value {
	s, separator := m.text(a[0]), m.text(a[1])
	n := bytes.Count(s, separator) + 1
	if len(a) > 2 {
		n = min(n, max(m.whole(a[2]), 1))
	}
	if !m.spend(n * itemCost) {
		return value{}
	}
	items := make([]value, 0, n)
	for _, part := range bytes.SplitN(s, separator, n) {
		item := derived(a[0], part)
		item.kind = untyped
		items = append(items, item)
	}
	return ofList(items)
}

func join(m *machine, a []value) value {
	var joined []byte
	for i, item := range m.elements(a[0]) {
		if i > 0 && len(a) > 1 {
			joined = append(joined, m.text(a[1])...)
		}
		joined = append(joined, m.text(item)...)
	}
	return ofText(joined)
}

// slice cuts a list by elements, and text by characters.
func (m *machine) slice(v, from, to value) value {
	within := func(n int) (start, end int) {
		place := func(bound value, otherwise int) int {
			if bound.kind == null {
				return otherwise
			}
			i := m.whole(bound)
			if i < 0 {
				i += n
			}
			return min(max(i, 0), n)
		}
		start = place(from, 0)
		return start, max(start, place(to, n))
	}
	switch v.kind {
	case null:
		return v
	case list, document:
		items := m.elements(v)
		start, end := within(len(items))
		return ofList(items[start:end])
	case binary:
		start, end := within(len(v.data))
		v.data = v.data[start:end]
		return v
	default:
		s := m.text(v)
		start, end := within(utf8.RuneCount(s))
		return derived(v, s[offset(s, start):offset(s, end)])
	}
}

// offset returns where the character after the first n starts.
func offset(s []byte, n int) (at int) {
	for range n {
		_, size := utf8.DecodeRune(s[at:])
		at += size
	}
	return at
}

func fromBase64(m *machine, a []value) value {
	data, err := base64.StdEncoding.AppendDecode(nil, m.text(a[0]))
	if err != nil {
		return m.fail(fmt.Errorf("%s is not base64", column.Show(m.text(a[0]))))
	}
	return value{kind: binary, data: data, spelling: plain}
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
		return m.fail(fmt.Errorf("%s names a zone whose offset is unknown: replace it with one such as -0500", column.Show(s)))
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

// aggregates are the functions that visit a list. Each gets the elements, and what its second
// argument gave for each of them.
var aggregates = map[string]func(m *machine, items, results []value) value{
	"map":    func(_ *machine, _, results []value) value { return ofList(results) },
	"filter": func(m *machine, items, results []value) value { return ofList(m.chosen(items, results)) },
	"find": func(m *machine, items, results []value) value {
		return m.index(ofList(m.chosen(items, results)), ofInt(0))
	},
	"count": func(m *machine, items, results []value) value { return ofInt(len(m.chosen(items, results))) },
	"any":   func(m *machine, items, results []value) value { return ofBool(len(m.chosen(items, results)) > 0) },
	"none":  func(m *machine, items, results []value) value { return ofBool(len(m.chosen(items, results)) == 0) },
	"all": func(m *machine, items, results []value) value {
		return ofBool(len(m.chosen(items, results)) == len(items))
	},
	"sum": func(m *machine, _, results []value) value {
		total := ofInt(0)
		for _, v := range results {
			if !v.blank() {
				total = m.calculate(number.plus, total, v)
			}
		}
		return total
	},
}

func (m *machine) chosen(items, results []value) (chosen []value) {
	for i, result := range results {
		if m.truth(result) {
			chosen = append(chosen, items[i])
		}
	}
	return chosen
}
