package remote

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

func pack(content []byte, packer func(io.Writer) io.WriteCloser) []byte {
	var packed bytes.Buffer
	w := packer(&packed)
	must(w.Write(content))
	must(0, w.Close())
	return packed.Bytes()
}

// fetchWith downloads content from a server that sends one header with it.
func fetchWith(t *testing.T, header, value string, content []byte) ([]byte, error) {
	address, _ := serve(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
		w.Header()[header] = strings.Split(value, "\n")
		_, _ = w.Write(content)
	})
	return fetchAll(t, address, job.Remote{}, eager)
}

func TestDeflatedAnswer(t *testing.T) {
	for name, packer := range map[string]func(io.Writer) io.WriteCloser{
		"zlib": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"bare": func(w io.Writer) io.WriteCloser { return must(flate.NewWriter(w, flate.BestSpeed)) },
	} {
		t.Run(name, func(t *testing.T) {
			packed := pack(file, packer)
			address, _ := serve(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", "Deflate")
				w.Header().Set("ETag", `"1"`)
				if n == 1 {
					sendPart(w, packed[:len(packed)/2])
					panic(http.ErrAbortHandler)
				}
				sendWhole(w, r, packed)
			})
			got, err := fetchAll(t, address, job.Remote{}, eager)
			wantFile(t, got, err)

			for _, size := range []int{0, 1, len(packed) - 1} {
				_, err = fetchWith(t, "Content-Encoding", "deflate", packed[:size])
				wantError(t, err, "cannot unpack the answer")
			}
		})
	}
}

func TestOtherContentEncodings(t *testing.T) {
	for _, coding := range []string{"br", "gzip, br", "compress", "deflate\ngzip"} {
		_, err := fetchWith(t, "Content-Encoding", coding, file)
		wantError(t, err, "Accept-Encoding: gzip")
	}
	for _, coding := range []string{"identity", "UTF-8", "gzip"} {
		got, err := fetchWith(t, "Content-Encoding", coding, file)
		wantFile(t, got, err)
	}
}

func TestCompressedWebPageIsNotData(t *testing.T) {
	page := pack(append([]byte("<!DOCTYPE html>"), file...),
		func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	_, err := fetchWith(t, "Content-Type", "text/html", page)
	wantError(t, err, "web page")
}

func TestOnePageIsNotTheWholeFile(t *testing.T) {
	for _, link := range []string{
		`</a?page=2&token=SECRET>; rel="next"`,
		`</a?page=1>; rel=prev, </a?ids=1,2>;REL=Next`,
		"</a>; rel=first\n" + `</b>; title="a, b"; rel="last next"`,
	} {
		_, err := fetchWith(t, "Link", link, file)
		wantError(t, err, "only one page")
	}
	for _, link := range []string{`</a;rel=next>; rel="canonical"`, `</a>; rel=prev; title="; rel=next"`,
		`</a>; rel="next-archive"`} {
		got, err := fetchWith(t, "Link", link, file)
		wantFile(t, got, err)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sun, 06 Nov 1994 08:50:07 GMT": 30 * time.Second, "soon": 0, "": 0,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Sun, 06 Nov 1994 08:49:37 GMT"}}
		err := new(httpOrigin).refusal(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: header})
		if busy, ok := err.(busyError); !ok || busy.pause != want { //nolint:errorlint // it is not wrapped
			t.Errorf("%q gave %#v", value, err)
		}
	}
	later := time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat)
	if pause := retryAfter(http.Header{"Retry-After": {later}}); pause < maxPause {
		t.Errorf("with no Date, got %s", pause)
	}
}
