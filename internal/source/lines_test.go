package source

import (
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/towline/towline/internal/job"
)

func TestLines(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	zstded := string(encoder.EncodeAll([]byte("a\nb\n"), nil))
	packed := gzipped(t, "a\nb\n")
	long, boundary := strings.Repeat("x", 5<<20), strings.Repeat("y", readSize+511)
	ab := []string{"1: text=a", "2: text=b"}
	check(t, "a.txt", []example{
		{name: "no newline at the end", content: "a\nb", want: ab},
		{name: "CRLF", content: "a\r\nb\r\n", want: ab},
		{name: "CRLF across a read", content: boundary + "\r\nb", want: []string{"1: text=" + boundary, "2: text=b"}},
		{name: "empty file"},
		{name: "empty lines and any bytes", content: "\n\xff\x00\r\r\n", want: []string{"1: text=", "2: text=\xff\x00\r"}},
		{name: "5 MB", content: "a\n" + long + "\n", want: []string{"1: text=a", "2: text=" + long}},
		{name: "encoding", content: "caf\xe9\n", reading: job.Reading{Encoding: "latin1"}, want: []string{"1: text=café"}},
		{name: "gzip of two members", file: "a.gz", content: gzipped(t, "a\n") + gzipped(t, "b\n"), want: ab},
		{name: "gzip under any name", content: packed, want: ab},
		{name: "gzip cut short", file: "a.gz", content: packed[:len(packed)-3], fails: []string{"a.gz: ", "cut short"}},
		{name: "gzip cut in a second header", file: "a.gz", content: packed + packed[:4], fails: []string{"cut short"}},
		{name: "gzip cut to nothing", file: "a.gz", fails: []string{"neither gzip nor zstd"}},
		{name: "zstd", file: "a.zst", content: zstded, want: ab},
		{name: "zstd cut short", file: "a.zst", content: zstded[:len(zstded)-2], fails: []string{"cut short"}},
	})
}
