package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The library allocates what a page's header and its compressed data state, up to gigabytes for a few damaged
// bytes. So those sizes are checked before it sees them.

// A page may unpack to maxPage, or to maxRatio times its size in the file if that is more.
const maxPage, maxRatio = 256 << 20, 32

var (
	errPageSize = errors.New("a page's size does not fit its column")
	errHugePage = refusef("a page would unpack to more than the limit of %d MiB; "+
		"the file is damaged, or must be written with smaller pages", maxPage>>20)
)

func isHuge(unpacked uint64, stored int) bool {
	return unpacked > max(maxPage, maxRatio*uint64(stored))
}

// readPageHeader returns the header at the start of a reader, and its size.
func readPageHeader(r io.Reader) (header format.PageHeader, size int64, err error) {
	const usualSize = 1024
	var protocol thrift.CompactProtocol
	from := protocol.NewReader(bufio.NewReaderSize(r, usualSize))
	err = thrift.NewDecoder(from).Decode(&header)
	return header, int64(from.BytesRead()), err
}

// findPage goes from one page's header to the next, in a column that has a value for each row. It returns
// where the page that has a row starts, and the row's position in it.
func findPage(f *file, offset, row int64) (page, within int64, err error) {
	for {
		header, size, err := readPageHeader(io.NewSectionReader(f, offset, f.Size()-offset))
		if err != nil {
			return 0, 0, err
		}
		rows := int64(header.DataPageHeader.V.NumValues) + int64(header.DataPageHeaderV2.V.NumValues)
		if header.CompressedPageSize < 0 || rows < 0 {
			return 0, 0, errors.New("a page has a negative size")
		}
		if row < rows {
			return offset, row, nil
		}
		offset, row = offset+size+int64(header.CompressedPageSize), row-rows
	}
}

// checkedChunk reads one column of a row group, and ends with an error before a page whose sizes cannot be right.
type checkedChunk struct {
	from  io.ReaderAt
	next  int64 // where the first unchecked page starts
	end   int64
	width int32 // of a value, if the column's type states one
}

func (c *checkedChunk) ReadAt(p []byte, offset int64) (int, error) {
	n, readErr := c.from.ReadAt(p, offset)
	c.next = max(c.next, offset) // a seek leads to the start of a page
	for end := offset + int64(n); c.next < end; {
		before := int(c.next - offset)
		rest := io.NewSectionReader(c.from, end, c.end-end)
		if err := c.checkNext(io.MultiReader(bytes.NewReader(p[before:n]), rest)); err != nil {
			return before, err
		}
	}
	return n, readErr
}

// checkNext reads the next page's header, and moves past that page.
func (c *checkedChunk) checkNext(page io.Reader) error {
	const leastWidth = 4 // of a dictionary's index, or of a text's offset
	header, size, err := readPageHeader(page)
	if err != nil {
		return err
	}
	stored := int(header.CompressedPageSize)
	values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues,
		header.DictionaryPageHeader.V.NumValues)
	unpacked := max(int64(header.UncompressedPageSize), int64(values)*int64(max(c.width, leastWidth)), 0)
	switch {
	case stored < 0 || size+int64(stored) > c.end-c.next:
		return errPageSize
	case isHuge(uint64(unpacked), stored):
		return errHugePage
	}
	c.next += size + int64(stored)
	return nil
}

// checkedCodecs are those whose data states its own unpacked size.
var checkedCodecs = parquet.FileCompressionCodecs(
	checkedCodec{&parquet.Snappy, func(data []byte) uint64 {
		size, _ := snappy.DecodedLen(data) // Decode reports the error
		return uint64(size)
	}},
	checkedCodec{&parquet.Zstd, func(data []byte) uint64 {
		var frame zstd.Header
		_ = frame.Decode(data) // likewise
		return frame.FrameContentSize
	}},
)

type checkedCodec struct {
	compress.Codec
	statedSize func(data []byte) uint64
}

func (c checkedCodec) Decode(dst, src []byte) ([]byte, error) {
	if isHuge(c.statedSize(src), len(src)) {
		return nil, errHugePage
	}
	return c.Codec.Decode(dst, src)
}
