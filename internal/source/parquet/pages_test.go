package parquet_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/towline/towline/internal/source"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// page is the first page of a file with one column.
type page struct {
	format.PageHeader
	data   []byte
	footer *format.FileMetaData
}

// withPage returns a file of ten rows whose first page was changed, and has no checksum.
func withPage[T any](t *testing.T, codec compress.Codec, change func(*page)) string {
	file := written(t, make([]T, 10), library.Compression(codec), library.DataPageVersion(1))
	opened, err := library.OpenFile(strings.NewReader(file), int64(len(file)))
	Must(t, err)
	p, protocol := page{footer: opened.Metadata()}, new(thrift.CompactProtocol)
	chunk := &p.footer.RowGroups[0].Columns[0]
	rest := bytes.NewBufferString(file[4 : 4+chunk.MetaData.TotalCompressedSize])
	Must(t, thrift.NewDecoder(protocol.NewReader(rest)).Decode(&p.PageHeader))
	stored := p.CompressedPageSize
	p.data, p.CRC = bytes.Clone(rest.Next(int(stored))), 0
	change(&p)
	if p.CompressedPageSize == stored {
		p.CompressedPageSize = int32(len(p.data))
	}
	header, err := thrift.Marshal(protocol, &p.PageHeader)
	Must(t, err)
	pages := string(header) + string(p.data) + rest.String()
	chunk.MetaData.TotalCompressedSize, chunk.OffsetIndexOffset = int64(len(pages)), 0
	footer, err := thrift.Marshal(protocol, p.footer)
	Must(t, err)
	return "PAR1" + pages + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
}

func TestHugeLengthsAreNotAllocated(t *testing.T) {
	type (
		plain struct {
			V int64 `parquet:"v,plain,optional"`
		}
		delta struct {
			V int64 `parquet:"v,delta"`
		}
		dictionary struct {
			V string `parquet:"v,dict"`
		}
		fixed struct {
			V [3]byte `parquet:"v,plain"`
		}
	)
	const huge, varint = math.MaxInt32, "\xff\xff\xff\xff\x07"
	none, snappy := &library.Uncompressed, &library.Snappy
	data := func(text string) func(*page) { return func(p *page) { p.data = []byte(text) } }
	intact := withPage[plain](t, snappy, func(*page) {})
	if _, err := readAll(t, &counted{Reader: strings.NewReader(intact)}, source.File{}); err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"stored size":   withPage[plain](t, snappy, func(p *page) { p.CompressedPageSize = huge }),
		"unpacked size": withPage[plain](t, snappy, func(p *page) { p.UncompressedPageSize = huge }),
		"values":        withPage[plain](t, none, func(p *page) { p.DataPageHeader.V.NumValues = huge }),
		"dictionary":    withPage[dictionary](t, none, func(p *page) { p.DictionaryPageHeader.V.NumValues = huge }),
		"width":         withPage[fixed](t, none, func(p *page) { p.footer.Schema[1].TypeLength.V = huge }),
		"snappy's size": withPage[plain](t, snappy, data(varint+"\x00a")),
		"zstd's size": withPage[plain](t, &library.Zstd,
			data("\x28\xb5\x2f\xfd\x80\x00\xff\xff\xff\x7f\x09\x00\x00a")),
		"run of levels": withPage[plain](t, none, data("\x06\x00\x00\x00\xfe\xff\xff\xff\x07\x01")),
		"deltas":        withPage[delta](t, none, data("\x80\x01\x04"+varint+"\x00\x00\x00\x00\x00\x00")),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readAll(t, &counted{Reader: strings.NewReader(file)}, source.File{})
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > 32<<20 || err == nil ||
			!strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: took %d MiB, and gave %v", name, took>>20, err)
		}
	}
}
