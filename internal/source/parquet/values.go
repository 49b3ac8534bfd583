package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

func formatAs(kind record.Kind) formatter {
	return func(dst []byte, v parquet.Value) ([]byte, record.Kind) { return append(dst, v.ByteArray()...), kind }
}

// formatJSON gives text that is not the JSON which its column promises as text.
func formatJSON(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	text := bytes.TrimSpace(v.ByteArray())
	if !jsontext.Value(text).IsValid() {
		return append(dst, v.ByteArray()...), record.Text
	}
	return append(dst, text...), record.JSON
}

func formatUUID(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	b := v.ByteArray()
	for _, part := range [][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, b[10:]), record.Text
}

func formatBool(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	return strconv.AppendBool(dst, v.Boolean()), record.Bool
}

// integerOf returns the value of an INT32 or an INT64.
func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func formatSigned(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	return strconv.AppendInt(dst, integerOf(v), 10), record.Number
}

func formatUnsigned(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10), record.Number
	}
	return strconv.AppendUint(dst, v.Uint64(), 10), record.Number
}

func formatDouble(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	return appendFloat(dst, v.Double())
}

func formatFloat(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	return appendFloat(dst, source.Widen(v.Float()))
}

func formatFloat16(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(fraction+0x400, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		f = -f
	}
	return appendFloat(dst, f)
}

// appendFloat gives what is no number as text, to be taken as the same word in a CSV file would be.
func appendFloat(dst []byte, f float64) ([]byte, record.Kind) {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...), record.Text
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...), record.Text
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...), record.Text
	}
	return column.AppendFloat(dst, f), record.Number
}

func decimalFormatter(scale int) formatter {
	return func(dst []byte, v parquet.Value) ([]byte, record.Kind) {
		n := integerOf(v)
		if v.Kind() != parquet.Int32 && v.Kind() != parquet.Int64 {
			var fits bool
			if n, fits = smallInteger(v.ByteArray()); !fits {
				return appendBigDecimal(dst, v.ByteArray(), scale), record.Number
			}
		}
		var digits [20]byte
		return appendPoint(dst, strconv.AppendInt(digits[:0], n, 10), scale), record.Number
	}
}

// smallInteger reads two's complement, big end first, if it fits.
func smallInteger(b []byte) (n int64, fits bool) {
	if len(b) > 0 && b[0] >= 0x80 {
		n = -1
	}
	for _, c := range b {
		if n<<8>>8 != n {
			return 0, false
		}
		n = n<<8 | int64(c)
	}
	return n, true
}

func appendBigDecimal(dst, b []byte, scale int) []byte {
	n := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return appendPoint(dst, n.Append(nil, 10), scale)
}

// appendPoint appends an integer with its last digits after a point.
func appendPoint(dst, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

func formatInterval(dst []byte, v parquet.Value) ([]byte, record.Kind) {
	b, number := v.ByteArray(), binary.LittleEndian.Uint32
	const form = `{"months":%d,"days":%d,"milliseconds":%d}`
	return fmt.Appendf(dst, form, number(b), number(b[4:]), number(b[8:])), record.JSON
}
