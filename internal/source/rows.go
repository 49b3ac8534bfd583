package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/towline/towline/internal/record"
)

// Rows is the format of cuts whose values were read already, as a query's are. No file has it. A record
// is its number of values, and then each value's kind, length and bytes. Numbers are unsigned varints.
var Rows = Traits{Name: "rows"}

var errDamagedRow = errors.New("a row is damaged; run the same version of Towline everywhere")

// AppendRow appends one record of the Rows format.
func AppendRow(dst []byte, values []record.Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	for _, v := range values {
		dst = binary.AppendUvarint(append(dst, byte(v.Kind)), uint64(len(v.Data)))
		dst = append(dst, v.Data...)
	}
	return dst
}

// AppendPlace gives the next record a line of its own and, unless that is empty, a reason to reject it.
// It is a record with no values, and then one with those two.
func AppendPlace(dst []byte, line int64, reject string) []byte {
	number := record.Value{Kind: record.Bytes, Data: binary.AppendUvarint(nil, uint64(line))}
	return AppendRow(AppendRow(dst, nil), []record.Value{number, {Kind: record.Text, Data: []byte(reject)}})
}

// readPlace reads what AppendPlace wrote.
func readPlace(data []byte) (line int64, reject string, rest []byte, err error) {
	values, rest, err := ReadRow(nil, data[1:])
	if err != nil || len(values) != 2 {
		return 0, "", nil, errDamagedRow
	}
	number, _ := binary.Uvarint(values[0].Data)
	return int64(number), string(values[1].Data), rest, nil
}

// ReadRow appends the values of the first record in data to dst, and returns what follows that
// record. The values point into data.
func ReadRow(dst []record.Value, data []byte) (values []record.Value, rest []byte, err error) {
	count, n := binary.Uvarint(data)
	if n <= 0 {
		return dst, nil, errDamagedRow
	}
	for data = data[n:]; count > 0; count-- {
		if len(data) == 0 || record.Kind(data[0]) > record.Bytes {
			return dst, nil, errDamagedRow
		}
		kind := record.Kind(data[0])
		size, n := binary.Uvarint(data[1:])
		if n <= 0 || size > uint64(len(data)-1-n) {
			return dst, nil, errDamagedRow
		}
		data = data[1+n:]
		dst, data = append(dst, record.Value{Kind: kind, Data: data[:size:size]}), data[size:]
	}
	return dst, data, nil
}

type rowsParser struct {
	header  *record.Header
	records []record.Record
	values  []record.Value
}

// NewRowsParser returns a parser for the Rows format.
func NewRowsParser(layout Layout) Parser {
	return &rowsParser{header: layout.HeaderOf(layout.Fields)}
}

func (p *rowsParser) Parse(data []byte, line int64) ([]record.Record, error) {
	p.records, p.values = p.records[:0], p.values[:0]
	for ; len(data) > 0; line++ {
		start := len(p.values)
		var reject string
		var err error
		if data[0] == 0 {
			if line, reject, data, err = readPlace(data); err != nil {
				return nil, err
			}
		}
		if p.values, data, err = ReadRow(p.values, data); err != nil {
			return nil, err
		}
		r := record.Record{Line: line, Header: p.header, Values: slices.Clip(p.values[start:]), Reject: reject}
		p.check(&r)
		p.records = append(p.records, r)
	}
	return p.records, nil
}

// check rejects what no function could take. SQLite keeps any bytes as text.
func (p *rowsParser) check(r *record.Record) {
	fields := p.header.Fields
	if len(r.Values) > len(fields) {
		r.Reject = fmt.Sprintf("the row has %d fields, and the header has %d", len(r.Values), len(fields))
		r.Values = r.Values[:len(fields)]
		return
	}
	for i, v := range r.Values {
		if v.Kind == record.Text && !utf8.Valid(v.Data) {
			r.Reject = fmt.Sprintf("%s holds text that is not UTF-8", fields[i].Name)
			return
		}
	}
}

// Widen returns 0.1 for the 32-bit float 0.1, and not 0.10000000149011612, provided that a server, which
// reads a number as a DOUBLE first, gets the same FLOAT from it.
func Widen(f float32) float64 {
	var room [32]byte
	short, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], float64(f), 'e', -1, 32)), 64)
	if math.Abs(short) > math.MaxFloat32 || float32(short) != f {
		return float64(f)
	}
	return short
}
