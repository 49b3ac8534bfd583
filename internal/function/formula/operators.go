package formula

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
)

// operator is a binary operator that needs both of its operands.
type operator func(m *machine, a, b value) value

var operators = map[string]operator{
	"+":          (*machine).add,
	"-":          (*machine).subtract,
	"*":          (*machine).multiply,
	"/":          arithmetic(number.over),
	"%":          arithmetic(number.remainder),
	"**":         arithmetic(number.power),
	"^":          arithmetic(number.power),
	"==":         func(m *machine, a, b value) value { return ofBool(m.equal(a, b)) },
	"!=":         func(m *machine, a, b value) value { return ofBool(!m.equal(a, b)) },
	"<":          ordering(-1, -1),
	"<=":         ordering(-1, 0),
	">":          ordering(1, 1),
	">=":         ordering(1, 0),
	"contains":   searching(bytes.Contains),
	"startsWith": searching(bytes.HasPrefix),
	"endsWith":   searching(bytes.HasSuffix),
	"in":         (*machine).in,
	"..":         (*machine).sequence,
}

func arithmetic(op func(a, b number) (number, error)) operator {
	return func(m *machine, a, b value) value { return m.calculate(op, a, b) }
}

func (m *machine) calculate(op func(a, b number) (number, error), a, b value) value {
	x, xOK := m.number(a)
	y, yOK := m.number(b)
	if !xOK || !yOK {
		return value{}
	}
	return m.result(op(x, y))
}

func searching(found func(s, part []byte) bool) operator {
	return func(m *machine, a, b value) value { return ofBool(found(m.text(a), m.text(b))) }
}

func ordering(sign, or int) operator {
	return func(m *machine, a, b value) value {
		if a.blank() || b.blank() {
			return ofBool(false)
		}
		c := m.compare(a, b, true)
		return ofBool(c == sign || c == or)
	}
}

func (m *machine) add(a, b value) value {
	switch {
	case a.kind == span:
		return m.shift(b, a.num.units)
	case b.kind == span:
		return m.shift(a, b.num.units)
	case a.kind == text || b.kind == text, a.wordy() && b.wordy():
		return m.join(a, b)
	case a.kind == numeric || b.kind == numeric:
		return m.calculate(number.plus, a, b)
	case a.kind == untyped && b.kind == untyped:
		x, xErr := m.readNumber(&a)
		y, yErr := m.readNumber(&b)
		xOK, yOK := m.worked(xErr), m.worked(yErr)
		if xOK && yOK {
			return m.result(x.plus(y))
		}
		if !xOK && !yOK && (!a.blank() || !b.blank()) {
			return m.join(a, b)
		}
		if !a.blank() && !b.blank() {
			return m.fail(fmt.Errorf("%w: to join two fields as text, write string(a) + b", cmp.Or(xErr, yErr)))
		}
		return value{}
	case a.kind == null || b.kind == null:
		return value{}
	}
	return m.calculate(number.plus, a, b)
}

func (m *machine) join(a, b value) value {
	x, y := m.text(a), m.text(b)
	start := len(m.arena)
	m.arena = append(append(m.arena, x...), y...)
	joined := value{kind: text, data: m.since(start), spelling: spellingOf(a, b)}
	if a.kind == binary || b.kind == binary {
		joined.kind = binary
	}
	return joined
}

// maxSpan keeps dates and durations from overflowing: 20,000 years, in microseconds.
const maxSpan = 20_000 * 366 * 86_400_000_000

var errFarDate = errors.New("a date or duration is out of range")

// shift adds a duration to a date or to another duration.
func (m *machine) shift(v value, micros int64) value {
	if v.kind != span {
		if v = m.moment(v); v.kind == null {
			return v
		}
	}
	if v.num.units += micros; absolute(v.num.units) > maxSpan {
		return m.fail(errFarDate)
	}
	return v
}

func (m *machine) subtract(a, b value) value {
	if b.kind == span {
		return m.shift(a, -b.num.units)
	}
	dates := a.kind == moment || b.kind == moment || a.dated || b.dated
	if !dates && a.textual() && b.textual() && !a.blank() {
		x, err := m.readNumber(&a)
		if m.worked(err) {
			return m.calculate(number.minus, ofNumber(x), b)
		}
		_, err = m.readMoment(&a)
		dates = m.worked(err)
	}
	if !dates {
		if a.blank() {
			return value{}
		}
		return m.calculate(number.minus, a, b)
	}
	if a, b = m.moment(a), m.moment(b); a.kind == null || b.kind == null {
		return value{}
	}
	return value{kind: span, num: number{units: a.num.units - b.num.units}}
}

func (m *machine) multiply(a, b value) value {
	if a.kind == span {
		a, b = b, a
	}
	if b.kind != span {
		return m.calculate(number.times, a, b)
	}
	p := m.calculate(number.times, a, ofNumber(b.num))
	if p.kind == null {
		return p
	}
	micros, ok := p.num.rounded(0).whole()
	if !ok || absolute(micros) > maxSpan {
		return m.fail(errFarDate)
	}
	return value{kind: span, num: number{units: micros}}
}

func (m *machine) equal(a, b value) bool {
	switch {
	case a.textual() && b.textual() && bytes.Equal(m.text(a), b.data):
		return true
	case a.empty() || b.empty():
		return a.empty() && b.empty()
	case a.kind != b.kind && (a.blank() || b.blank()):
		return false
	}
	return m.compare(a, b, false) == 0
}

// compare orders two values as the more definite of them suggests. Unless ordered, the caller
// asks only whether they are equal.
func (m *machine) compare(a, b value, ordered bool) int {
	switch {
	case a.textual() && b.textual():
		return m.compareTexts(a, b, ordered)
	case a.kind == boolean || b.kind == boolean:
		return cmp.Compare(ofBool(m.truth(a)).num.units, ofBool(m.truth(b)).num.units)
	case a.kind == moment || b.kind == moment:
		return cmp.Compare(m.moment(a).num.units, m.moment(b).num.units)
	case a.kind == span && b.kind == span:
		return cmp.Compare(a.num.units, b.num.units)
	case !ordered && (a.kind == text || b.kind == text):
	case a.kind == numeric || b.kind == numeric:
		x, _ := m.number(a)
		y, _ := m.number(b)
		return x.compare(y)
	}
	return bytes.Compare(m.text(a), m.text(b))
}

func (m *machine) compareTexts(a, b value, ordered bool) int {
	fields := a.kind == untyped && b.kind == untyped && (!a.wordy() || !b.wordy())
	if fields && !a.dated && !b.dated {
		x, xErr := m.readNumber(&a)
		y, yErr := m.readNumber(&b)
		xOK, yOK := m.worked(xErr), m.worked(yErr)
		if xOK && yOK {
			return x.compare(y)
		}
		if ordered && xOK != yOK {
			m.fail(cmp.Or(xErr, yErr))
		}
	}
	if fields || a.dated || b.dated {
		x, xErr := m.readMoment(&a)
		y, yErr := m.readMoment(&b)
		xOK, yOK := m.worked(xErr), m.worked(yErr)
		if xOK && yOK {
			return cmp.Compare(x.num.units, y.num.units)
		}
		// Text such as "2026-06" is the start of a date, and orders a date's own text rightly.
		if ordered && xOK != yOK && (a.kind == untyped && !xOK || b.kind == untyped && !yOK) {
			m.fail(cmp.Or(xErr, yErr))
		}
	}
	return bytes.Compare(m.text(a), m.text(b))
}

func (m *machine) in(a, b value) value {
	if b = m.structured(b); b.kind == document && b.data[0] == '{' {
		_, found := m.member(b, m.text(a))
		return ofBool(found)
	}
	return ofBool(slices.ContainsFunc(m.elements(b), func(item value) bool { return m.equal(a, item) }))
}

func (m *machine) sequence(a, b value) value {
	from, to := m.whole(a), m.whole(b)
	var items []value
	for i := from; i <= to && m.spend(itemCost); i++ {
		items = append(items, ofInt(i))
	}
	return ofList(items)
}

// structured reads text as the JSON that it holds.
func (m *machine) structured(v value) value {
	if !v.textual() {
		return v
	}
	if v.blank() {
		return value{}
	}
	if !validJSON(m.text(v)) {
		return m.fail(fmt.Errorf("%s is not JSON", column.Show(v.data)))
	}
	return m.decode(v.data, v.spelling)
}
