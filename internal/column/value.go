package column

import "github.com/towline/towline/internal/record"

// ValueKind returns what a cell of the kind is to a function.
func (k Kind) ValueKind() record.Kind {
	switch k {
	case Integer, Decimal, Bit:
		return record.Number
	case Date, DateTime, Timestamp, Time:
		return record.Time
	case Binary, Geometry:
		return record.Bytes
	case JSON:
		return record.JSON
	default:
		return record.Text
	}
}
