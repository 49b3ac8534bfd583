package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// valueType says what a column's values mean.
type valueType struct {
	column column.Type // of a created table; it has no Kind where only the values can tell
	format formatter
}

// formatter appends a value that is not null, in the form of the kind that it returns.
type formatter func(dst []byte, v parquet.Value) ([]byte, record.Kind)

// maxDecimalDigits is as many as PostgreSQL takes. An annotation with more is damaged.
const maxDecimalDigits = 1000

// logicalType returns an element's annotation. Older writers, and DuckDB, give only a converted type.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	return map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.UTF8:            &format.StringType{},
		deprecated.Enum:            &format.EnumType{},
		deprecated.Json:            &format.JsonType{},
		deprecated.Decimal:         &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V},
		deprecated.Date:            &format.DateType{},
		deprecated.TimeMillis:      &format.TimeType{Unit: millis},
		deprecated.TimeMicros:      &format.TimeType{Unit: micros},
		deprecated.TimestampMillis: &format.TimestampType{Unit: millis},
		deprecated.TimestampMicros: &format.TimestampType{Unit: micros},
		deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
		deprecated.Uint8:           &format.IntType{BitWidth: 8},
		deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
		deprecated.Uint16:          &format.IntType{BitWidth: 16},
		deprecated.Uint32:          &format.IntType{BitWidth: 32},
		deprecated.Uint64:          &format.IntType{BitWidth: 64},
	}[e.ConvertedType.V]
}

// typeOf goes by a column's annotation or, if it has none that fits, by how its values are stored.
func typeOf(e *format.SchemaElement) valueType {
	stored := e.Type.V
	isInteger := stored == format.Int32 || stored == format.Int64
	isBytes := stored == format.ByteArray || stored == format.FixedLenByteArray
	switch t := logicalType(e).(type) {
	case *format.StringType, *format.EnumType:
		if isBytes {
			return valueType{column.Type{Kind: column.Text}, formatAs(record.Text)}
		}
	case *format.JsonType:
		if isBytes {
			return valueType{column.Type{Kind: column.JSON}, formatJSON}
		}
	case *format.UUIDType:
		if e.TypeLength.V == 16 {
			return valueType{column.Type{Kind: column.Text}, formatUUID}
		}
	case *format.Float16Type:
		if e.TypeLength.V == 2 {
			return valueType{column.Type{Kind: column.Float, Bits: 32}, formatFloat16}
		}
	case *format.DecimalType:
		if (isInteger || isBytes) && 0 <= t.Scale && t.Scale <= t.Precision && t.Precision <= maxDecimalDigits {
			return decimalType(int(t.Precision), int(t.Scale))
		}
	case *format.IntType:
		if isInteger {
			return integerType(int(t.BitWidth), t.IsSigned)
		}
	case *format.DateType:
		if isInteger {
			return valueType{column.Type{Kind: column.Date}, formatDate}
		}
	case *format.TimeType:
		if digits := digitsOf(t.Unit); isInteger {
			ofDay := column.Type{Kind: column.Time, Scale: min(digits, maxDigits), OfDay: true}
			return valueType{ofDay, timeFormatter(digits)}
		}
	case *format.TimestampType:
		if digits := digitsOf(t.Unit); isInteger {
			moment := column.Type{Kind: column.DateTime, Scale: min(digits, maxDigits), Zoned: t.IsAdjustedToUTC}
			return valueType{moment, timestampFormatter(digits)}
		}
	}
	return storedType(e)
}

func storedType(e *format.SchemaElement) valueType {
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && e.TypeLength.V == 12 {
		return valueType{column.Type{Kind: column.JSON}, formatInterval}
	}
	t := valueType{column.Type{Kind: column.Binary}, formatAs(record.Bytes)}
	switch e.Type.V {
	case format.Boolean:
		t = valueType{column.Type{Kind: column.Boolean}, formatBool}
	case format.Int32:
		t = integerType(32, true)
	case format.Int64:
		t = integerType(64, true)
	case format.Int96:
		t = valueType{column.Type{Kind: column.DateTime, Scale: maxDigits}, formatInt96}
	case format.Float:
		t = valueType{column.Type{Kind: column.Float, Bits: 32}, formatFloat}
	case format.Double:
		t = valueType{column.Type{Kind: column.Float, Bits: 64}, formatDouble}
	}
	if _, alwaysNull := e.LogicalType.Value.(*format.NullType); alwaysNull {
		t.column = column.Type{}
	}
	return t
}

func integerType(bits int, signed bool) valueType {
	t := valueType{column.Type{Kind: column.Integer, Bits: bits, Unsigned: !signed}, formatUnsigned}
	if signed {
		t.format = formatSigned
	}
	if !slices.Contains([]int{8, 16, 32, 64}, bits) {
		t.column.Bits = 64
	}
	return t
}

func decimalType(precision, scale int) valueType {
	const maxPrecision, maxScale = 65, 30 // of a DECIMAL in MySQL
	t := valueType{format: decimalFormatter(scale)}
	if scale <= maxScale && 0 < precision && precision <= maxPrecision {
		t.column = column.Type{Kind: column.Decimal, Precision: precision, Scale: scale}
	}
	return t
}

// digitsOf returns how many digits of a second a unit has.
func digitsOf(unit format.TimeUnit) int {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 3
	case *format.MicroSeconds:
		return 6
	}
	return 9
}
