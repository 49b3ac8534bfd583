// Package row is the one format in which rows travel from workers to writers, whatever the
// database. It imports nothing of Towline's.
//
// A row is its line, its flags, then length-prefixed parts: shard, cells, and any Read and Fields.
// It has one cell for each column of the target, in the table's order.
package row

import (
	"encoding/binary"
	"errors"
	"sync"
)

// State says whether a cell holds a value.
type State uint8

// The states of a cell.
const (
	Absent  State = iota // not named: a new row takes the default, an old one keeps its value
	Null                 // SQL NULL
	Present              // Data holds the value, in the form that column.Kind states
)

// Cell is one column's value in one row.
type Cell struct {
	State State
	Data  []byte
}

// Cells is a row's encoded cells. Each starts with a varint: its state, plus its length.
type Cells []byte

// Append adds a cell.
func (c Cells) Append(cell Cell) Cells {
	if cell.State != Present {
		return append(c, byte(cell.State))
	}
	return append(binary.AppendUvarint(c, uint64(Present)+uint64(len(cell.Data))), cell.Data...)
}

// head reads the start of the cell at c[at:].
func (c Cells) head(at int) (head uint64, data int) {
	for shift := 0; ; shift += 7 {
		b := c[at]
		if head, at = head|uint64(b&0x7f)<<shift, at+1; b < 0x80 {
			return head, at
		}
	}
}

// Next returns the first cell and the rest. Cells must come from Append or Decode, and not be empty.
func (c Cells) Next() (Cell, Cells) {
	head, n := c.head(0)
	if head < uint64(Present) {
		return Cell{State: State(head)}, c[n:]
	}
	end := n + dataSize(head)
	return Cell{State: Present, Data: c[n:end:end]}, c[end:]
}

// At returns the cell of one column.
func (c Cells) At(column int) (cell Cell) {
	for range column + 1 {
		cell, c = c.Next()
	}
	return cell
}

// Head appends the first n cells to dst.
func (c Cells) Head(dst []Cell, n int) []Cell {
	for range n {
		var cell Cell
		cell, c = c.Next()
		dst = append(dst, cell)
	}
	return dst
}

// Split appends every cell to dst.
func (c Cells) Split(dst []Cell) []Cell {
	for at := 0; at < len(c); {
		head, from := c.head(at)
		cell := Cell{State: State(min(head, uint64(Present)))}
		if at = from + dataSize(head); cell.State == Present {
			cell.Data = c[from:at:at]
		}
		dst = append(dst, cell)
	}
	return dst
}

// SameShape reports whether two rows of one width name the same columns.
func (c Cells) SameShape(other Cells) bool {
	for i, j := 0, 0; i < len(c); {
		a, afterA := c.head(i)
		b, afterB := other.head(j)
		if (a == uint64(Absent)) != (b == uint64(Absent)) {
			return false
		}
		i, j = afterA+dataSize(a), afterB+dataSize(b)
	}
	return true
}

func dataSize(head uint64) int { return int(max(head, uint64(Present)) - uint64(Present)) }

// Holds reports whether c is exactly width well-formed cells.
func (c Cells) Holds(width int) bool { return width >= 0 && c.count() == width }

// count returns the number of cells, or -1 if they are malformed.
func (c Cells) count() (width int) {
	for ; len(c) > 0; width++ {
		head, n := binary.Uvarint(c)
		size := max(head, uint64(Present)) - uint64(Present)
		if n <= 0 || size > uint64(len(c)-n) {
			return -1
		}
		c = c[n+int(size):]
	}
	return width
}

// Row is what lands in the target.
type Row struct {
	Source string // the name of its record's source; not encoded, since an item has only one
	Line   int64
	More   bool   // it comes from the same record as the row before: both land, or neither
	Shard  string // its table's name, where that depends on a field
	Cells  Cells
	// Read is, in a backfill, the stored row as the query gave it. A column that was not read is absent,
	// and a value follows a byte with its record.Kind.
	Read Cells
	// Fields holds what --check needs of the record beside the columns.
	Fields Cells
}

// The flags of an encoded row.
const (
	moreFlag = 1 << iota
	readFlag
	fieldsFlag
	flagBits = iota
)

var buffers = sync.Pool{New: func() any { return new([]Row) }}

// Borrow returns an empty list for many rows, which spares each batch allocating one.
func Borrow() (rows *[]Row, release func()) {
	rows, _ = buffers.Get().(*[]Row)
	return rows, func() {
		clear(*rows)
		*rows = (*rows)[:0]
		buffers.Put(rows)
	}
}

// Append encodes r at the end of dst.
func Append(dst []byte, r *Row) []byte {
	head := uint64(r.Line) << flagBits
	if r.More {
		head |= moreFlag
	}
	if r.Read != nil {
		head |= readFlag
	}
	if r.Fields != nil {
		head |= fieldsFlag
	}
	dst = binary.AppendUvarint(dst, head)
	dst = append(binary.AppendUvarint(dst, uint64(len(r.Shard))), r.Shard...)
	dst = append(binary.AppendUvarint(dst, uint64(len(r.Cells))), r.Cells...)
	if r.Read != nil {
		dst = append(binary.AppendUvarint(dst, uint64(len(r.Read))), r.Read...)
	}
	if r.Fields != nil {
		dst = append(binary.AppendUvarint(dst, uint64(len(r.Fields))), r.Fields...)
	}
	return dst
}

// errMalformed means that bytes are not rows of the expected width.
var errMalformed = errors.New("malformed rows")

// Decode appends the rows in data to dst. They point into data.
func Decode(dst []Row, data []byte, source string, width int) ([]Row, error) {
	var shard string
	for len(data) > 0 {
		head, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errMalformed
		}
		data = data[n:]
		var parts [4][]byte
		for i := range parts {
			if i == 2 && head&readFlag == 0 || i == 3 && head&fieldsFlag == 0 {
				continue
			}
			size, n := binary.Uvarint(data)
			if n <= 0 || size > uint64(len(data)-n) {
				return nil, errMalformed
			}
			end := n + int(size)
			parts[i], data = data[n:end:end], data[end:]
		}
		if !Cells(parts[1]).Holds(width) || parts[2] != nil && !Cells(parts[2]).Holds(width) {
			return nil, errMalformed
		}
		if parts[3] != nil && Cells(parts[3]).count() < 0 {
			return nil, errMalformed
		}
		if shard != string(parts[0]) {
			shard = string(parts[0])
		}
		dst = append(dst, Row{
			Source: source, Line: int64(head >> flagBits), More: head&moreFlag != 0,
			Shard: shard, Cells: parts[1], Read: parts[2], Fields: parts[3],
		})
	}
	return dst, nil
}
