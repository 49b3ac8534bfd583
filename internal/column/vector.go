package column

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/towline/towline/internal/record"
)

// elementBytes is the size of each of a vector's floats.
const elementBytes = 4

// vector takes a JSON array of numbers, each of which becomes the nearest 32-bit float, or the
// bytes of such floats from a binary column.
func (t *Type) vector(dst []byte, v record.Value) ([]byte, error) {
	start := len(dst)
	inside, isArray := bytes.CutPrefix(bytes.TrimSpace(v.Data), []byte("["))
	switch {
	case isArray && json.Valid(v.Data):
		for element := range bytes.SplitSeq(inside[:len(inside)-1], []byte(",")) {
			f, err := strconv.ParseFloat(string(bytes.TrimSpace(element)), 32)
			if err != nil {
				return nil, refuse(v.Data, "has the element %s, which is no 32-bit float", Show(element))
			}
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
		}
	case v.Kind == record.Bytes && isVector(v.Data):
		dst = append(dst, v.Data...)
	default:
		return nil, refuse(v.Data, "is not a vector: write it as an array of numbers, such as [0.5, -1]")
	}
	count := (len(dst) - start) / elementBytes
	if t.Dimensions > 0 && count > t.Dimensions || t.Fixed && count < t.Dimensions {
		return nil, refuse(v.Data, "has %d dimensions, and the column has %d", count, t.Dimensions)
	}
	return dst, nil
}

// isVector reports whether data is one or more finite floats.
func isVector(data []byte) bool {
	const exponent = 0x7f800000 // all set in an infinity and in NaN
	if len(data) == 0 || len(data)%elementBytes != 0 {
		return false
	}
	for ; len(data) > 0; data = data[elementBytes:] {
		if binary.LittleEndian.Uint32(data)&exponent == exponent {
			return false
		}
	}
	return true
}

// VectorValue returns a vector's cell as a JSON array that gives the same floats, appended to dst.
// One that JSON cannot hold stays bytes.
func VectorValue(dst, cell []byte) record.Value {
	if !isVector(cell) {
		return record.Value{Kind: record.Bytes, Data: append(dst, cell...)}
	}
	separator := byte('[')
	for ; len(cell) > 0; cell = cell[elementBytes:] {
		f := math.Float32frombits(binary.LittleEndian.Uint32(cell))
		dst = strconv.AppendFloat(append(dst, separator), float64(f), 'g', -1, 32)
		separator = ','
	}
	return record.Value{Kind: record.JSON, Data: append(dst, ']')}
}
