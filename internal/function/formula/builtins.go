package formula

import (
	"bytes"
	"encoding/base64"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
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

	"string": {1, 1, func(m *machine, a []value) value { return derived(a[0], m.text(a[0])) }},
	"len":    {1, 1, length},
	"trim":   {1, 2, trim},
	"upper":  recased(bytes.ToUpper),
	"lower":  recased(bytes.ToLower),
	"trimPrefix": {2, 2,
		func(m *machine, a []value) value { return derived(a[0], bytes.TrimPrefix(m.text(a[0]), m.text(a[1]))) }},
	"trimSuffix": {2, 2,
		func(m *machine, a []value) value { return derived(a[0], bytes.TrimSuffix(m.text(a[0]), m.text(a[1]))) }},
	"hasPrefix": {2, 2,
		func(m *machine, a []value) value { return ofBool(bytes.HasPrefix(m.text(a[0]), m.text(a[1]))) }},
	"hasSuffix": {2, 2,
		func(m *machine, a []value) value { return ofBool(bytes.HasSuffix(m.text(a[0]), m.text(a[1]))) }},
	"indexOf": position(bytes.Index), "lastIndexOf": position(bytes.LastIndex),
	"replace": {3, 3, replace},
	"repeat":  {2, 2, repeat},
	"split":   {2, 3, split},
	"join":    {1, 2, join},
	"first":   {1, 1, func(m *machine, a []value) value { return m.index(a[0], ofInt(0)) }},
	"last":    {1, 1, func(m *machine, a []value) value { return m.index(a[0], ofInt(-1)) }},
	"get":     {2, 2, func(m *machine, a []value) value { return m.index(a[0], a[1]) }},

	"toJSON":   {1, 1, func(m *machine, a []value) value { return derived(a[0], m.encode(nil, a[0])) }},
	"fromJSON": {1, 1, func(m *machine, a []value) value { return m.structured(a[0]) }},
	"toBase64": {1, 1,
		func(m *machine, a []value) value { return ofText(base64.StdEncoding.AppendEncode(nil, m.text(a[0]))) }},
	"fromBase64": {1, 1, fromBase64},

	"now":      {0, 0, func(*machine, []value) value { return ofMoment(time.Now().Truncate(time.Second)) }},
	"date":     {1, 2, date},
	"duration": {1, 1, duration},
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
