package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

var (
	eager = timeouts{answer: time.Minute, stall: time.Minute, pause: time.Millisecond, attempts: 3}
	file  = numbered(300_000)
)

func numbered(lines int) (text []byte) {
	for i := range lines {
		text = fmt.Appendf(text, "%d,x\n", i)
	}
	return text
}

// serve starts a server whose handler hears which request it has, from 1.
func serve(t *testing.T, handle func(n int64, w http.ResponseWriter, r *http.Request)) (string, *atomic.Int64) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(requests.Add(1), w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func fetchAll(t *testing.T, address string, options job.Remote, limits timeouts) ([]byte, error) {
	body, _, err := open(t.Context(), address, options, limits)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func wantFile(t *testing.T, got []byte, err error) {
	t.Helper()
	if err != nil || !bytes.Equal(got, file) {
		t.Fatalf("got %d of %d bytes, and error %v", len(got), len(file), err)
	}
}

var leak = regexp.MustCompile(`SECRET($|[^_])`) // and not AWS_SECRET_ACCESS_KEY

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || leak.MatchString(err.Error()) {
		t.Fatalf("got error %v, want one with %q and no secret", err, text)
	}
}

func sendPart(w http.ResponseWriter, part []byte) {
	_, _ = w.Write(part)
	_ = http.NewResponseController(w).Flush()
}

func sendHalfAndDie(w http.ResponseWriter) {
	sendPart(w, file[:len(file)/2])
	panic(http.ErrAbortHandler)
}

func sendWhole(w http.ResponseWriter, r *http.Request, content []byte) {
	http.ServeContent(w, r, "a.csv", time.Time{}, bytes.NewReader(content))
}

func TestDownloadGivesSizeAndBytes(t *testing.T) {
	address, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) { sendWhole(w, r, file) })
	body, size, err := open(t.Context(), address, job.Remote{}, defaultTimeouts)
	if err != nil || size != int64(len(file)) {
		t.Fatal(size, err)
	}
	defer body.Close()
	got, err := io.ReadAll(body)
	wantFile(t, got, err)
}

func TestCutDownloadGoesOnOnlyWithTheSameContent(t *testing.T) {
	other := bytes.Replace(file, []byte("7,x"), []byte("7,y"), 1)
	for _, c := range []struct {
		name, etag, laterETag string
		later                 []byte
		ranged                bool
	}{
		{"strong tag", `"1"`, `"1"`, file, true},
		{"weak tag", `W/"1"`, `W/"1"`, file, false},
		{"no tag", "", "", file, false},
		{"new tag on the same bytes", `"1"`, `"2"`, file, true},
		{"changed, with a tag", `"1"`, `"2"`, other, true},
		{"changed, with no tag", "", "", other, false},
		{"shorter", "", "", file[:len(file)-4], false},
	} {
		t.Run(c.name, func(t *testing.T) {
			address, _ := serve(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				if n == 1 {
					w.Header().Set("ETag", c.etag)
					w.Header().Set("Content-Length", strconv.Itoa(len(file)))
					sendHalfAndDie(w)
				}
				if ranged := r.Header.Get("Range") != ""; ranged != c.ranged {
					t.Errorf("asked for a range: %v", ranged)
				}
				w.Header().Set("ETag", c.laterETag)
				sendWhole(w, r, c.later)
			})
			if got, err := fetchAll(t, address, job.Remote{}, eager); bytes.Equal(c.later, file) {
				wantFile(t, got, err)
			} else {
				wantError(t, err, "changed on the server")
			}
		})
	}
}

func TestWrongRangeIsNotSplicedIn(t *testing.T) {
	address, _ := serve(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if n == 1 {
			sendHalfAndDie(w)
		}
		if r.Header.Get("Range") != "" {
			r.Header.Set("Range", "bytes=10-")
		}
		sendWhole(w, r, file)
	})
	got, err := fetchAll(t, address, job.Remote{}, eager)
	wantFile(t, got, err)
}

func TestShortDownloadIsAnError(t *testing.T) {
	for _, length := range []bool{true, false} {
		address, _ := serve(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			if length {
				w.Header().Set("Content-Length", strconv.Itoa(len(file)))
			}
			sendHalfAndDie(w)
		})
		_, err := fetchAll(t, address+"/a?token=SECRET", job.Remote{}, eager)
		wantError(t, err, "the download stopped after")
	}
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	for status, want := range map[int]int64{503: 3, 429: 3, 404: 1, 401: 1, 204: 1, 206: 1} {
		address, requests := serve(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		_, err := fetchAll(t, strings.Replace(address, "//", "//ann:SECRET@", 1), job.Remote{}, eager)
		if wantError(t, err, strconv.Itoa(status)); requests.Load() != want {
			t.Errorf("status %d was asked for %d times", status, requests.Load())
		}
	}
}

func TestStallEndsAnAttempt(t *testing.T) {
	address, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		sendPart(w, []byte("1,x\n"))
		<-r.Context().Done()
	})
	limits := eager
	limits.stall = 20 * time.Millisecond
	_, err := fetchAll(t, address, job.Remote{}, limits)
	wantError(t, err, "sent nothing for 20ms")
}

func TestCloseInterruptsARead(t *testing.T) {
	address, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		sendPart(w, []byte("1"))
		<-r.Context().Done()
	})
	body, _, err := open(t.Context(), address, job.Remote{}, defaultTimeouts)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := body.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	go body.Close()
	if _, err := io.ReadAll(body); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	elsewhere, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"Authorization", "X-Key", "Referer"} {
			if r.Header.Get(name) != "" {
				t.Errorf("another server got %s", name)
			}
		}
		sendWhole(w, r, file)
	})
	address, _ := serve(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "p/w" || r.Header.Get("X-Key") != "k" {
			t.Errorf("request %d lacks its credentials", n)
		}
		http.Redirect(w, r, []string{"/moved", elsewhere}[n-1], http.StatusFound)
	})
	got, err := fetchAll(t, strings.Replace(address, "//", "//ann:p%2Fw@", 1),
		job.Remote{Headers: []string{"X-Key: k"}}, eager)
	wantFile(t, got, err)
}

func TestRefusals(t *testing.T) {
	loop, _ := serve(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/", http.StatusFound)
	})
	_, err := fetchAll(t, loop, job.Remote{}, eager)
	wantError(t, err, "redirects more than")
	_, err = fetchAll(t, loop, job.Remote{Headers: []string{"Bearer SECRET"}}, eager)
	wantError(t, err, "--header number 1")
	_, err = fetchAll(t, "http://ann:SECRET/x@127.0.0.1/", job.Remote{}, eager)
	wantError(t, err, "%2F")

	secure := httptest.NewUnstartedServer(http.RedirectHandler(loop, http.StatusFound))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	_, err = fetchAll(t, secure.URL, job.Remote{}, eager)
	wantError(t, err, "private authority")
	transport.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	defer func() { transport.TLSClientConfig = nil }()
	_, err = fetchAll(t, secure.URL, job.Remote{}, eager)
	wantError(t, err, "unprotected HTTP")
}

func TestWebPageIsNotData(t *testing.T) {
	for _, c := range []struct {
		path, kind, content string
		page                bool
	}{
		{"/a.csv", "text/html", "\n<!DOCTYPE html><form>", true},
		{"/a.csv", "text/csv", "<!-- x -->\n<HTML lang=en>", true},
		{"/a.php", "text/html", "<br />\n<b>Fatal error</b>", true},
		{"/a.php", "text/html", "sku,text\n1,<html>\n", false},
		{"/a.php", "text/html", "<?xml version='1.0'?><products/>", false},
		{"/a.xml", "text/xml", "<body><item/></body>", false},
		{"/a.html", "text/html", "<html>", false},
		{"/a.csv", "text/html", "", false},
	} {
		address, _ := serve(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.kind)
			_, _ = io.WriteString(w, c.content)
		})
		if got, err := fetchAll(t, address+c.path, job.Remote{}, eager); c.page {
			wantError(t, err, "web page")
		} else if err != nil || string(got) != c.content {
			t.Errorf("%q came as %q, %v", c.content, got, err)
		}
	}
}
