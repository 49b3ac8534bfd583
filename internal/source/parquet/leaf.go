package parquet

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// batchSize is how many of a column's values are taken from its page at a time.
const batchSize = 256

var errUneven = errors.New("its columns do not all have the stated number of rows")

// leaf reads one column's values, in one row group at a time.
type leaf struct {
	valueType
	decimal  bool
	position int  // among the file's columns
	repeats  bool // a row can have several values

	pages  *parquet.FilePages
	page   parquet.Page
	inPage parquet.ValueReader
	batch  []parquet.Value
	next   int   // in batch
	err    error // why there is no next value; io.EOF at the row group's end
}

// open goes to a row of a row group. columns is how many are read side by side.
func (l *leaf) open(f *file, group int, row int64, columns int) (err error) {
	l.close()
	groups := f.Metadata().RowGroups
	meta := &groups[group].Columns[l.position].MetaData
	switch {
	case groups[group].Columns[l.position].FilePath != "":
		return refusef("it only lists other files; name those")
	case meta.Codec != groups[0].Columns[l.position].MetaData.Codec: // the library would use the first one's
		return refusef("its row groups are compressed in different ways; write it again with one")
	case meta.Codec == format.LZO:
		return refusef("it is compressed with LZO; write it again with snappy or zstd")
	}
	chunk := f.RowGroups()[group].ColumnChunks()[l.position].(*parquet.FileColumnChunk)
	start := cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset)
	seeks := row > 0
	if seeks {
		// With an index the library goes straight to the page. Without one it would decode all before it.
		if _, err = chunk.OffsetIndex(); err != nil && !l.repeats {
			meta.DictionaryPageOffset = start
			if meta.DataPageOffset, row, err = findPage(f, start, row); err != nil {
				return err
			}
		}
	}
	end := min(start+meta.TotalCompressedSize, f.Size())
	checked := &checkedChunk{from: f.forColumn(columns, end), next: start, end: end}
	if meta.Type == format.FixedLenByteArray {
		checked.width = int32(chunk.Type().Length())
	}
	l.pages = chunk.PagesFrom(checked)
	if seeks {
		// After a seek the library goes back for the dictionary, which is the first page.
		if err := checked.checkNext(io.NewSectionReader(f, start, end-start)); err != nil {
			return err
		}
		if err := l.pages.SeekToRow(row); err != nil {
			return err
		}
	}
	if !l.fill() {
		return l.failure()
	}
	return nil
}

// peek returns the next value without using it up, or nil. It holds until the next call.
func (l *leaf) peek() *parquet.Value {
	if l.next == len(l.batch) && !l.fill() {
		return nil
	}
	return &l.batch[l.next]
}

// take is peek, and uses the value up.
func (l *leaf) take() *parquet.Value {
	v := l.peek()
	if v != nil {
		l.next++
	}
	return v
}

// failure says why a value that must be there is not.
func (l *leaf) failure() error {
	if l.err == nil || errors.Is(l.err, io.EOF) {
		return errUneven
	}
	return l.err
}

func (l *leaf) fill() bool {
	l.batch, l.next = slices.Grow(l.batch[:0], batchSize), 0
	for l.err == nil && len(l.batch) == 0 {
		if l.inPage == nil {
			parquet.Release(l.page)
			if l.page, l.err = l.pages.ReadPage(); l.err != nil {
				break
			}
			l.inPage = l.page.Values()
		}
		n, err := l.inPage.ReadValues(l.batch[:batchSize])
		switch l.batch = l.batch[:n]; {
		case errors.Is(err, io.EOF):
			l.inPage = nil
		case err != nil:
			l.err = err
		case n == 0:
			l.err = io.ErrNoProgress
		}
	}
	return len(l.batch) > 0
}

func (l *leaf) close() {
	parquet.Release(l.page)
	if l.pages != nil {
		_ = l.pages.Close() // it only frees buffers
	}
	l.pages, l.page, l.inPage, l.batch, l.next, l.err = nil, nil, nil, l.batch[:0], 0, nil
}
