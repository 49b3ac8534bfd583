package source

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestCompressionIsKnownByContent(t *testing.T) {
	ab := []string{"1: text=a", "2: text=b"}
	twice := gzipped(t, gzipped(t, "a\nb\n"))
	check(t, "a.log.gz", []example{
		{name: "twice", content: twice, want: ab},
		{name: "twice, and cut short", content: twice[:len(twice)-3], fails: []string{"cut short"}},
		{name: "at the limit", content: gzipped(t, twice), want: ab},
		{name: "past the limit", content: gzipped(t, gzipped(t, twice)), fails: []string{"limit of 3 times"}},
		{name: "nothing inside", content: gzipped(t, "")},
		{name: "already unpacked", content: "a\nb\n", want: ab},
		{name: "unpacked UTF-16", file: "a.jsonl.gz", content: utf16LE("\ufeff{\"a\":1}"), want: []string{"1: a=#1"}},
		{name: "cut in its signature", content: twice[:2], fails: []string{"neither gzip nor zstd"}},
		{name: "without its start", content: twice[1:], fails: []string{"neither gzip nor zstd"}},
	})
}

func TestDownloadThatTheServerPacksOrUnpacks(t *testing.T) {
	const table = "a\nx\n"
	for path, content := range map[string]string{
		"/again.csv.gz": gzipped(t, gzipped(t, table)), "/unpacked.csv.gz": table,
		"/a.zip": gzipped(t, zipped(t, "b.csv", table)),
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if content != table {
				w.Header().Set("Content-Encoding", "gzip")
			}
			_, _ = io.WriteString(w, content)
		}))
		t.Cleanup(server.Close)
		got := read(t, find(t, job.Reading{}, server.URL+path)[0], job.Watermark{}, wholeCuts)
		must(t, got.err)
		wantLines(t, got.records, "2: a=x")
	}
}
