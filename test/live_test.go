package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

const (
	liveToken    = "live-s3cret"
	inventoryDDL = "CREATE TABLE inventory (sku VARCHAR(32) NOT NULL PRIMARY KEY, " +
		"stock INT NOT NULL CHECK (stock >= 0), version BIGINT NOT NULL)"
	versionedLive = "--table inventory_{day} --like inventory --version-column version"
)

// liveWriter is writer live with its folder and its address, across restarts.
type liveWriter struct {
	*desk
	process *testkit.Process
	addr    string
	args    []string
}

// startLive starts a writer that flushes often. A later flag takes an earlier one's place.
func (d *desk) startLive(flags string, more ...string) *liveWriter {
	w := &liveWriter{desk: d, addr: testkit.FreeAddress(d.t)}
	w.args = slices.Concat([]string{"live", "--db", d.db.URL, "--http", w.addr},
		words("--journal journal --flush 20ms --token "+liveToken+" "+flags), more)
	w.restart()
	return w
}

// restart kills the writer if it runs, and starts it again.
func (w *liveWriter) restart() {
	if w.process != nil {
		w.process.Kill()
	}
	w.process = w.Start("writer", w.args...)
	w.process.WaitFor("taking updates at")
}

type liveAnswer struct {
	Status, Accepted, Stale int
	Refused, Rejected       []struct {
		Line   int
		Reason string
		Retry  bool
	}
	Error      string
	retryAfter string
}

var unpooled = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: testkit.Patience}

func callLive[T any](w *liveWriter, method, path, token, body string) (value T, reply *http.Response) {
	w.t.Helper()
	r, _ := http.NewRequestWithContext(w.t.Context(), method, "http://"+w.addr+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	reply, err := unpooled.Do(r)
	if err == nil {
		defer reply.Body.Close()
		err = json.NewDecoder(reply.Body).Decode(&value)
	}
	if err != nil {
		w.t.Fatalf("%v from %s", err, w.process)
	}
	return value, reply
}

func (w *liveWriter) post(query string, lines ...string) liveAnswer {
	w.t.Helper()
	path, body := "/v1/updates"+query, strings.Join(lines, "\n")
	a, reply := callLive[liveAnswer](w, http.MethodPost, path, liveToken, body) //nolint:bodyclose // callLive has
	if a.retryAfter = reply.Header.Get("Retry-After"); a.Status != reply.StatusCode {
		w.t.Fatalf("status %d, and in the body %+v", reply.StatusCode, a)
	}
	return a
}

func (w *liveWriter) send(status int, query string, lines ...string) liveAnswer {
	w.t.Helper()
	a := w.post(query, lines...)
	if a.Status != status {
		w.t.Fatalf("want status %d, got %+v from %s", status, a, w.process)
	}
	return a
}

func (w *liveWriter) accept(lines ...string) { w.t.Helper(); w.send(http.StatusOK, "", lines...) }
func (w *liveWriter) commit(lines ...string) {
	w.t.Helper()
	w.send(http.StatusOK, "?wait=commit", lines...)
}

type liveStatus struct {
	Accepted, Written, Merged, Stale, Rejected, Pending, Transactions int
	Waiting, Detail                                                   string
	Troubles                                                          map[string]string
}

func (w *liveWriter) status() liveStatus {
	s, _ := callLive[liveStatus](w, http.MethodGet, "/v1/status", liveToken, "") //nolint:bodyclose // callLive has
	return s
}

func (w *liveWriter) drain() {
	w.t.Helper()
	w.process.WaitUntil("the journal to empty", func() bool { return w.status().Pending == 0 })
}

func stockUpdate(day int, sku string, stock, version int) string {
	return fmt.Sprintf(`{"day":"2026-03-%02d","sku":%q,"stock":%d,"version":%d}`, day, sku, stock, version)
}

func inventoryDesk(t *testing.T, db testkit.Database) *desk {
	db.Run(t, inventoryDDL)
	return newDesk(t, db)
}

func eachServerDesk(t *testing.T, f func(t *testing.T, d *desk)) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		f(t, inventoryDesk(t, db))
	})
}

func (w *liveWriter) dial() net.Conn {
	conn, err := net.Dial("tcp", w.addr)
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = conn.Close() })
	return conn
}
