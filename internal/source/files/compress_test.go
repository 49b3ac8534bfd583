package files_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestCompressionIsKnownByContent(t *testing.T) {
	ab := []string{"1: text=a", "2: text=b"}
	twice := Gzipped(t, Gzipped(t, "a\nb\n"))
	Check(t, "a.log.gz", []Example{
		{Name: "twice", Content: twice, Want: ab},
		{Name: "twice, and cut short", Content: twice[:len(twice)-3], Fails: []string{"cut short"}},
		{Name: "at the limit", Content: Gzipped(t, twice), Want: ab},
		{Name: "past the limit", Content: Gzipped(t, Gzipped(t, twice)), Fails: []string{"limit of 3 times"}},
		{Name: "nothing inside", Content: Gzipped(t, "")},
		{Name: "already unpacked", Content: "a\nb\n", Want: ab},
		{Name: "unpacked UTF-16", File: "a.jsonl.gz", Content: UTF16LE("\ufeff{\"a\":1}"), Want: []string{"1: a=#1"}},
		{Name: "cut in its signature", Content: twice[:2], Fails: []string{"neither gzip nor zstd"}},
		{Name: "without its start", Content: twice[1:], Fails: []string{"neither gzip nor zstd"}},
	})
}

func TestDownloadThatTheServerPacksOrUnpacks(t *testing.T) {
	const table = "a\nx\n"
	for path, content := range map[string]string{
		"/again.csv.gz": Gzipped(t, Gzipped(t, table)), "/unpacked.csv.gz": table,
		"/a.zip": Gzipped(t, Zipped(t, "b.csv", table)),
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if content != table {
				w.Header().Set("Content-Encoding", "gzip")
			}
			_, _ = io.WriteString(w, content)
		}))
		t.Cleanup(server.Close)
		got := Read(t, Find(t, job.Reading{}, server.URL+path)[0], job.Watermark{}, WholeCuts)
		Must(t, got.Err)
		WantLines(t, got.Records, "2: a=x")
	}
}
