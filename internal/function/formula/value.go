package formula

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

type kind uint8

const (
	null    kind = iota
	untyped      // a field's text, which is a number, a date or text according to its use
	text
	binary
	numeric
	boolean  // num.units is 1 or 0
	moment   // num.units is microseconds since 1970, in UTC
	span     // num.units is microseconds
	document // an object or an array, as JSON
	list
)

var kindNames = [...]string{
	"nil", "text", "text", "binary data", "a number", "true or false", "a date", "a duration", "JSON", "a list",
}

// value is what an expression gives. It is small, since it is passed by copy.
type value struct {
	kind     kind
	dated    bool // text that is known to be a date or a time
	spelling *record.Spelling
	data     []byte
	num      number
	items    *[]value
}

// plain is the spelling of text that comes from no field.
var plain = &record.Spelling{Decimal: ".", Currency: record.AnyCurrency}

func ofNumber(n number) value { return value{kind: numeric, num: n} }
func ofInt(n int) value       { return ofNumber(integer(int64(n))) }
func ofText(b []byte) value   { return value{kind: text, data: b, spelling: plain} }
func ofList(v []value) value  { return value{kind: list, items: &v} }

// spellingOf returns the spelling of text that is made of some values: that of the first which
// comes from a field.
func spellingOf(values ...value) *record.Spelling {
	for i := range values {
		s := values[i].spelling
		if values[i].kind == list {
			s = spellingOf(*values[i].items...)
		}
		if s != nil && s != plain {
			return s
		}
	}
	return plain
}

func ofMoment(t time.Time) value { return value{kind: moment, num: number{units: t.UnixMicro()}} }

func ofBool(b bool) value {
	if b {
		return value{kind: boolean, num: number{units: 1}}
	}
	return value{kind: boolean}
}

func (v *value) textual() bool   { return v.kind == untyped || v.kind == text }
func (v *value) time() time.Time { return time.UnixMicro(v.num.units).UTC() }

// empty reports whether there is no value: nil, or text of no length.
func (v *value) empty() bool { return v.kind == null || v.textual() && len(v.data) == 0 }

// blank is empty, for a use in which spaces mean nothing.
func (v *value) blank() bool {
	return v.kind == null || v.textual() && len(bytes.TrimSpace(v.data)) == 0
}

// wordy reports whether v is text with no digit, and so plainly neither a number nor a date.
func (v *value) wordy() bool {
	return v.textual() && !v.blank() && !bytes.ContainsAny(v.data, "0123456789")
}

const (
	// budget bounds the time and memory that one record's expressions take. A byte of text costs
	// one, so the largest record can be worked on a few times.
	budget = 1 << 28
	// itemCost is the price of one element of a list: about a million can be visited.
	itemCost = 256
)

var errBudget = errors.New("it takes too much work for one record: use --exec")

// machine is the state of one evaluation. After a failure every operation goes on with nil, and
// the first error stands.
type machine struct {
	err     error
	spent   int
	arena   []byte // holds the text made for the current record
	scratch []byte
}

func (m *machine) fail(err error) value {
	if m.err == nil {
		m.err = err
	}
	return value{}
}

func (m *machine) mismatch(v value, want string) value {
	return m.fail(fmt.Errorf("%s is needed, not %s", want, kindNames[v.kind]))
}

// spend reports whether evaluation may go on.
func (m *machine) spend(cost int) bool {
	if m.spent += cost; m.spent > budget {
		m.fail(errBudget)
	}
	return m.err == nil
}

func (m *machine) result(n number, err error) value {
	if err != nil {
		return m.fail(err)
	}
	if n.big != nil {
		m.spend(itemCost)
	}
	return ofNumber(n)
}

// since returns what the arena gained after start.
func (m *machine) since(start int) []byte { return m.arena[start:len(m.arena):len(m.arena)] }

func (m *machine) load(v record.Value, s *record.Spelling) value {
	switch v.Kind {
	case record.Text, record.Time:
		return value{kind: untyped, dated: v.Kind == record.Time, data: v.Data, spelling: s}
	case record.Number:
		n := m.result(parseNumber(v.Data))
		if s != nil && s.Exact {
			n.spelling = s
		}
		return n
	case record.Bool:
		return ofBool(string(v.Data) == "true")
	case record.JSON:
		return m.decode(v.Data, s)
	case record.Bytes:
		return value{kind: binary, data: v.Data, spelling: s}
	default:
		return value{}
	}
}

var recordKinds = [...]record.Kind{
	record.Null, record.Text, record.Text, record.Bytes, record.Number, record.Bool, record.Time, record.Time,
	record.JSON, record.JSON,
}

func (m *machine) store(v value) record.Value {
	if v.kind == untyped && v.dated {
		return record.Value{Kind: record.Time, Data: v.data}
	}
	return record.Value{Kind: recordKinds[v.kind], Data: m.text(v)}
}

// text spells any value. Nil is empty.
func (m *machine) text(v value) []byte {
	start := len(m.arena)
	switch v.kind {
	case numeric:
		m.arena = v.num.append(m.arena)
	case boolean:
		m.arena = strconv.AppendBool(m.arena, v.num.units != 0)
	case moment:
		layout := "2006-01-02 15:04:05.999999"
		if v.num.units%(24*time.Hour).Microseconds() == 0 {
			layout = time.DateOnly
		}
		m.arena = v.time().AppendFormat(m.arena, layout)
	case span:
		if v.num.units < 0 {
			m.arena = append(m.arena, '-')
		}
		micros := int64(absolute(v.num.units))
		m.arena = fmt.Appendf(m.arena, "%02d", micros/time.Hour.Microseconds())
		m.arena = time.UnixMicro(micros).UTC().AppendFormat(m.arena, ":04:05.999999")
	case list:
		return m.encode(nil, v)
	default:
		if !m.spend(len(v.data)) {
			return nil
		}
		return v.data
	}
	return m.since(start)
}

// readNumber reads text as a number.
func (m *machine) readNumber(v *value) (n number, err error) {
	m.spend(len(v.data))
	m.scratch, err = column.Number(m.scratch[:0], record.Value{Kind: record.Text, Data: v.data}, *v.spelling)
	if err != nil {
		return number{}, err
	}
	return parseNumber(m.scratch)
}

// readMoment reads text as a date.
func (m *machine) readMoment(v *value) (value, error) {
	m.spend(len(v.data))
	t, err := column.Moment(record.Value{Kind: record.Text, Data: v.data}, *v.spelling)
	return ofMoment(t), err
}

// worked reports whether an attempt to read text succeeded. Text that reads two ways fails the
// evaluation, since another way of using it would be a guess.
func (m *machine) worked(err error) bool {
	if _, unsettled := errors.AsType[*column.UnsettledError](err); unsettled {
		m.fail(err)
	}
	return err == nil
}

// number returns v as a number, and false if it is blank or is none.
func (m *machine) number(v value) (number, bool) {
	switch {
	case v.kind == numeric || v.kind == boolean:
		return v.num, true
	case v.blank():
	case v.textual():
		n, err := m.readNumber(&v)
		if err == nil {
			return n, true
		}
		m.fail(err)
	default:
		m.mismatch(v, "a number")
	}
	return number{}, false
}

// whole returns v as a count or a position.
func (m *machine) whole(v value) int {
	n, ok := m.number(v)
	i, isWhole := n.whole()
	if !ok || !isWhole || absolute(i) > budget {
		m.fail(fmt.Errorf("a small whole number is needed, not %s", column.Show(m.text(v))))
		return 0
	}
	return int(i)
}

// moment returns v as a date, or nil if it is blank.
func (m *machine) moment(v value) value {
	switch {
	case v.kind == moment:
		return v
	case v.blank():
		return value{}
	case v.textual():
		t, err := m.readMoment(&v)
		if err != nil {
			return m.fail(err)
		}
		return t
	}
	return m.mismatch(v, "a date")
}

var truthWords = []struct {
	word  []byte
	truth bool
}{{[]byte("true"), true}, {[]byte("false"), false}, {[]byte("yes"), true}, {[]byte("no"), false}}

// truth returns v as a condition. What is blank is false.
func (m *machine) truth(v value) bool {
	switch {
	case v.kind == boolean || v.kind == numeric:
		return v.num.sign() != 0
	case v.blank():
	case v.textual():
		for _, w := range truthWords {
			if bytes.EqualFold(bytes.TrimSpace(v.data), w.word) {
				return w.truth
			}
		}
		if n, err := m.readNumber(&v); err == nil {
			return n.sign() != 0
		}
		m.fail(fmt.Errorf("%s is neither true nor false", column.Show(v.data)))
	default:
		m.mismatch(v, kindNames[boolean])
	}
	return false
}
