package lines_test

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/formats"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestLines(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	Must(t, err)
	zstded := string(encoder.EncodeAll([]byte("a\nb\n"), nil))
	packed := Gzipped(t, "a\nb\n")
	long, boundary := strings.Repeat("x", 5<<20), strings.Repeat("y", source.ReadSize+511)
	ab := []string{"1: text=a", "2: text=b"}
	Check(t, "a.txt", []Example{
		{Name: "no newline at the end", Content: "a\nb", Want: ab},
		{Name: "CRLF", Content: "a\r\nb\r\n", Want: ab},
		{Name: "CRLF across a read", Content: boundary + "\r\nb", Want: []string{"1: text=" + boundary, "2: text=b"}},
		{Name: "empty file"},
		{Name: "empty lines and any bytes", Content: "\n\xff\x00\r\r\n",
			Want: []string{"1: text=", "2: text=\xff\x00\r"}},
		{Name: "5 MB", Content: "a\n" + long + "\n", Want: []string{"1: text=a", "2: text=" + long}},
		{Name: "encoding", Content: "caf\xe9\n", Reading: job.Reading{Encoding: "latin1"},
			Want: []string{"1: text=café"}},
		{Name: "gzip of two members", File: "a.gz", Content: Gzipped(t, "a\n") + Gzipped(t, "b\n"), Want: ab},
		{Name: "gzip under any name", Content: packed, Want: ab},
		{Name: "gzip cut short", File: "a.gz", Content: packed[:len(packed)-3], Fails: []string{"a.gz: ", "cut short"}},
		{Name: "gzip cut in a second header", File: "a.gz", Content: packed + packed[:4], Fails: []string{"cut short"}},
		{Name: "gzip cut to nothing", File: "a.gz", Fails: []string{"neither gzip nor zstd"}},
		{Name: "zstd", File: "a.zst", Content: zstded, Want: ab},
		{Name: "zstd cut short", File: "a.zst", Content: zstded[:len(zstded)-2], Fails: []string{"cut short"}},
	})
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("a\r\n\n\r\r\nb"), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		parser, err := formats.NewParser(source.Layout{Format: "lines"})
		Must(t, err)
		records, err := SplitAll(t, cutter.LineSplitter{}, parser, data, int(piece)+1)
		Must(t, err)
		var got, want []string
		for _, r := range records {
			got = append(got, string(r.Raw))
		}
		for lines := bufio.NewScanner(bytes.NewReader(data)); lines.Scan(); {
			want = append(want, lines.Text())
		}
		if bytes.HasSuffix(data, []byte{'\r'}) {
			want[len(want)-1] += "\r" // the library drops it, though no \n follows
		}
		WantLines(t, got, want...)
	})
}
