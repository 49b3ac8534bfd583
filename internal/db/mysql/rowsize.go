package mysql

import (
	"cmp"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
)

// InnoDB's limits, in bytes.
const (
	// maxRowBytes is what a row's columns may declare in all.
	maxRowBytes = 65535
	// maxPageBytes is what a row may keep in its page: half of it, less the row's own header.
	maxPageBytes = 8126 - 30
	// A column of more than maxInline bytes can move out of the page, and leaves offPageBytes behind.
	maxInline    = 255
	offPageBytes = 41
	// lobBytes is what TEXT and the like count towards maxRowBytes.
	lobBytes = 12
)

// unitBytes returns the most bytes in one character of text, or in one byte of binary data.
func unitBytes(t column.Type) int64 {
	if t.Kind == column.Binary || t.Charset == "latin1" {
		return 1
	}
	return 4
}

// width returns the most bytes that a value takes in a key or a row, and 0 for TEXT and the like.
func width(t column.Type) int64 {
	switch t.Kind {
	case column.Text:
		return t.Chars * unitBytes(t)
	case column.Binary:
		if t.Bytes >= maxRowBytes {
			return 0
		}
		return t.Bytes
	case column.Decimal:
		return int64(cmp.Or(t.Precision, column.MaxPrecision)/2 + 2)
	case column.JSON, column.Geometry, column.Vector, column.Any:
		return 0
	default:
		return 8
	}
}

// hasLength reports whether a column of the type can be declared shorter, or in a key must be.
func hasLength(t column.Type) bool {
	return t.Kind == column.Text || t.Kind == column.Binary || width(t) == 0
}

// fitKey shortens the key's columns until an index can hold them. Each keeps room for the longest
// value seen and, if all can, for the length that its source declares.
func fitKey(columns []column.Column, key []int) error {
	needs, spare := keyNeeds(columns, key, true)
	if spare < 0 {
		needs, spare = keyNeeds(columns, key, false)
	}
	if spare < 0 {
		return job.Usagef("the key's values are too long for an index, which holds %d characters in all: "+
			"choose a shorter --key", column.MaxKeyBytes/4)
	}
	wants := func(at int) int64 { return cmp.Or(width(columns[at].Type), maxRowBytes) - needs[at] }
	modestFirst := func(a, b int) int { return cmp.Compare(wants(a), wants(b)) }
	for i, at := range slices.SortedFunc(slices.Values(key), modestFirst) {
		t, share := &columns[at].Type, spare/int64(len(key)-i)
		switch size := needs[at] + share; {
		case wants(at) <= share:
		case t.Kind == column.Binary:
			*t = column.Type{Kind: column.Binary, Bytes: size}
		default:
			*t = column.Type{Kind: column.Text, Chars: size / unitBytes(*t), Charset: t.Charset, Collation: t.Collation}
		}
		spare -= width(*t) - needs[at]
	}
	return nil
}

// keyNeeds returns the bytes that each column of the key must have, and what an index has left then.
func keyNeeds(columns []column.Column, key []int, asDeclared bool) (needs map[int]int64, spare int64) {
	needs, spare = map[int]int64{}, column.MaxKeyBytes
	for _, at := range key {
		switch c := columns[at]; {
		case !hasLength(c.Type):
			needs[at] = width(c.Type)
		case c.Seen != nil:
			needs[at] = max(c.Seen.Longest, 1) * unitBytes(c.Type)
		case asDeclared:
			needs[at] = cmp.Or(width(c.Type), unitBytes(c.Type))
		default:
			needs[at] = unitBytes(c.Type)
		}
		spare -= needs[at]
	}
	return needs, spare
}

// textSizes are the ways to size a column by the text that was seen, from the roomiest on.
var textSizes = []func(column.Type, column.Extent) column.Type{
	func(t column.Type, _ column.Extent) column.Type { return t },
	func(t column.Type, seen column.Extent) column.Type {
		if t.Chars > 0 && seen.Longest <= 32 {
			return column.Type{Kind: column.Text, Chars: 64}
		}
		return asLOB(t)
	},
	func(t column.Type, seen column.Extent) column.Type {
		return shortText(t, max(2*seen.Longest, 4), false)
	},
	func(t column.Type, seen column.Extent) column.Type {
		return shortText(t, max(2*seen.Longest, 4), seen.ASCII)
	},
	func(t column.Type, seen column.Extent) column.Type {
		return shortText(t, max(seen.Longest, 1), seen.ASCII)
	},
}

// shortText returns a VARCHAR, unless TEXT would take no more of a page.
func shortText(t column.Type, chars int64, latin1 bool) column.Type {
	short := column.Type{Kind: column.Text, Chars: chars}
	if latin1 {
		short.Charset, short.Collation = "latin1", "latin1_swedish_ci"
	}
	if width(short)+1 < offPageBytes {
		return short
	}
	return asLOB(t)
}

// asLOB returns the TEXT or BLOB that holds what the type does.
func asLOB(t column.Type) column.Type {
	if size := width(t); size > 0 {
		t.Chars, t.Bytes, t.Fixed = 0, max(size, maxRowBytes), false
	}
	return t
}

// fitRow returns the columns with as much room as a row allows. If it allows none, the server has
// the last word.
func fitRow(wanted []column.Column, key []int) (columns []column.Column) {
	for _, size := range textSizes {
		columns = slices.Clone(wanted)
		for i, c := range columns {
			if c.Seen != nil && c.Type.Kind == column.Text && !slices.Contains(key, i) {
				columns[i].Type = size(c.Type, *c.Seen)
			}
		}
		if spill(columns, key) {
			break
		}
	}
	return columns
}

// spill turns the widest of the columns whose values were not seen into TEXT or BLOB, until the row
// fits. It reports whether it does.
func spill(columns []column.Column, key []int) bool {
	for {
		declared, inPage := rowBytes(columns, key)
		if declared <= maxRowBytes && inPage <= maxPageBytes {
			return true
		}
		widest, most := -1, int64(offPageBytes-1)
		for i, c := range columns {
			size := width(c.Type)
			helps := declared > maxRowBytes || size <= maxInline
			if helps && size > most && c.Seen == nil && !slices.Contains(key, i) {
				widest, most = i, size
			}
		}
		if widest < 0 {
			return false
		}
		columns[widest].Type = asLOB(columns[widest].Type)
	}
}

// rowBytes returns at most how much the columns count towards maxRowBytes and maxPageBytes.
func rowBytes(columns []column.Column, key []int) (declared, inPage int64) {
	declared = int64(len(columns)+7) / 8 // the bits for NULL
	inPage = declared
	for i, c := range columns {
		switch size := width(c.Type); {
		case size == 0:
			declared, inPage = declared+lobBytes, inPage+offPageBytes
		case !hasLength(c.Type):
			declared, inPage = declared+size, inPage+size
		case size <= maxInline:
			declared, inPage = declared+size+1, inPage+size+1
		case slices.Contains(key, i): // a key never leaves the page
			declared, inPage = declared+size+2, inPage+size+2
		default:
			declared, inPage = declared+size+2, inPage+offPageBytes
		}
	}
	return declared, inPage
}
