package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// paidAPI is a service on loopback that counts what it has been paid for: each call that it took on.
type paidAPI struct {
	url string
	// refuse returns the status of a call that the service does not take on, or 0. It runs under the lock.
	refuse func(n int) int

	mu      sync.Mutex
	paid    map[int]int
	calls   int
	refused int
	active  int
	most    int
	held    map[int]bool  // records whose calls wait for release
	gate    chan struct{} // closed by release
}

// labeller is a user's function for the service, which it finds in API_URL.
const labeller = `import asyncio, os, urllib.parse
from towline import Retry

api = urllib.parse.urlsplit(os.environ["API_URL"])

async def label(record):
    reader, writer = await asyncio.open_connection(api.hostname, api.port)
    writer.write(f"GET /{record['text']} HTTP/1.0\r\n\r\n".encode())
    head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
    writer.close()
    status = int(head.split()[1])
    if status != 200:
        raise Retry(f"HTTP {status}", after=0.05 if status == 429 else None)
    return {"n": int(record["text"]), "label": int(body)}
`

func (d *desk) paidAPI(records int) *paidAPI {
	api := &paidAPI{paid: map[int]int{}, held: map[int]bool{}, gate: make(chan struct{})}
	api.refuse = func(int) int { return 0 }
	server := httptest.NewServer(api)
	d.t.Cleanup(server.Close)
	d.t.Cleanup(server.CloseClientConnections)
	api.url = server.URL
	d.Env = append(d.Env, "API_URL="+api.url)
	d.Write("label.py", labeller)
	d.count("in.txt", records)
	return api
}

func (api *paidAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	n, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/") + string(text))
	var status int
	var held bool
	api.with(func() {
		if status, held = api.refuse(n), api.held[n]; status != 0 {
			api.refused++
			return
		}
		api.paid[n]++
		api.calls++
		api.active++
		api.most = max(api.most, api.active)
	})
	if status != 0 {
		w.WriteHeader(status)
		return
	}
	defer api.with(func() { api.active-- })
	if held {
		select {
		case <-api.gate:
		case <-r.Context().Done():
		}
	}
	time.Sleep(time.Duration(rand.ExpFloat64() * float64(20*time.Millisecond))) // its long tail
	if r.Method == http.MethodPost {
		fmt.Fprintf(w, `{"label": %d}`, 7*n)
	} else {
		fmt.Fprint(w, 7*n)
	}
}

func (api *paidAPI) with(f func()) {
	api.mu.Lock()
	defer api.mu.Unlock()
	f()
}

func (api *paidAPI) hold(from, to int) {
	api.with(func() {
		for n := from; n <= to; n++ {
			api.held[n] = true
		}
	})
}

func (api *paidAPI) release() { close(api.gate) }

func (api *paidAPI) await(p *testkit.Process, what string, holds func() bool) {
	p.WaitUntil(what, func() (is bool) {
		api.with(func() { is = holds() })
		return is
	})
}

// expectLabels checks that every row has landed, and that the service was paid for at most so many repeats.
func (d *desk) expectLabels(api *paidAPI, records, repeats int) {
	d.t.Helper()
	d.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM t WHERE label = 7 * n", fmt.Sprintf("%d|%[1]d", records))
	api.with(func() {
		if len(api.paid) != records || api.calls > records+repeats {
			d.t.Fatalf("%d calls for %d records, want %d records and at most %d repeats",
				api.calls, len(api.paid), records, repeats)
		}
	})
}

func labelling(more string) []string {
	return words("in.txt --table t --python label.py:label " + more)
}

// outage is how long the service stays down once the job has noticed. TOWLINE_TEST_OUTAGE=2m gives a long one.
func outage() time.Duration {
	length, _ := time.ParseDuration(os.Getenv("TOWLINE_TEST_OUTAGE"))
	return length
}

func TestAFlakyAPIWithAnOutageIsPaidOnceForEachRecord(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	const records = 2000
	api, down := d.paidAPI(records), true
	api.refuse = func(int) int {
		switch chance := rand.N(100); {
		case down && api.calls >= records/2:
			return http.StatusServiceUnavailable
		case chance < 5:
			return http.StatusTooManyRequests
		case chance < 7:
			return http.StatusInternalServerError
		}
		return 0
	}
	p := d.start(labelling("--in-flight 100 --retries 5")...)
	p.WaitFor("waiting, since every call asks for a retry: HTTP 503")
	time.Sleep(outage())
	api.with(func() { down = false })
	r := p.Expect(0).Receipt()
	d.expectLabels(api, records, 0)
	if api.most > 100 || r.Calls.Retried != int64(api.refused) || r.Calls.Made != int64(api.refused+records) {
		t.Fatalf("%d at once and %d refused; the receipt has %+v", api.most, api.refused, r.Calls)
	}
	d.expect("SELECT COUNT(*) FROM towline_calls", "0")
}

func TestAKilledStreamerPaysAgainOnlyForTheCallsInFlight(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		// The first record keeps every row from landing.
		api, args := d.paidAPI(600), labelling("--in-flight 40")
		api.hold(1, 1)
		for _, calls := range []int{200, 450} {
			p := d.start(args...)
			api.await(p, "many calls", func() bool { return api.calls >= calls })
			p.Kill()
		}
		api.release()
		if r := d.run(0, args...); r.Calls.Reused < 450-2*40 || r.Calls.Made+r.Calls.Reused != 600 {
			t.Fatalf("%+v", r)
		}
		d.expectLabels(api, 600, 2*40)
	})
}

func TestAKilledWorkerPaysAgainOnlyForTheCallsInFlight(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.MariaDB))
	api := c.paidAPI(600)
	api.hold(1, 1)
	flags := words("--workers 1 --python label.py:label")
	worker, streamer := c.worker(flags...), c.streamer(labelling("--in-flight 40 --db "+c.db.URL)...)
	api.await(streamer, "many calls", func() bool { return api.calls >= 300 })
	worker.Kill()
	api.release()
	c.worker(flags...)
	streamer.Expect(0)
	c.expectLabels(api, 600, 40)
}

func TestCtrlCWaitsForTheCallsInFlight(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	api, args := d.paidAPI(200), labelling("--in-flight 20")
	api.hold(1, 200)
	p := d.start(args...)
	api.await(p, "20 calls", func() bool { return api.active == 20 })
	p.Interrupt()
	p.WaitFor("waiting for the calls in flight")
	api.release()
	if r := p.Expect(130).Receipt(); r.Calls.Made != 20 || r.Rejected != 0 {
		t.Fatalf("%+v", r)
	}
	d.run(0, args...)
	d.expectLabels(api, 200, 0)
}

func TestKeptCallsGoAsTheirRowsLand(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	api := d.paidAPI(300)
	api.hold(300, 300)
	p := d.start(labelling("--in-flight 8")...)
	d.awaitTable(p, 250)
	p.WaitUntil("their calls to go", func() bool {
		return len(d.db.Rows(t, "SELECT id FROM towline_calls")) < 50
	})
	api.release()
	p.Expect(0)
}

func TestRememberPaysOnlyForWhatChanged(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		const script = "def f(r):\n  return {'id': r['id'], 'n': r['n'] if r['n'] != 'no' else 1 / 0}\n"
		d.Write("f.py", script)
		d.db.Run(t, "CREATE TABLE t (shop VARCHAR(8), id INT, n INT, PRIMARY KEY (shop, id))")
		run := func(file, content, shop string, made, reused int64) {
			t.Helper()
			d.Write(file, "id,n\n"+content+"8,no\n9,misfit\n")
			r := d.run(3, words(file+" --table t --key id --python f.py:f --remember --scope shop="+shop)...)
			if r.Calls.Made != made+2 || r.Calls.Reused != reused || r.Rejected != 2 {
				t.Fatalf("%+v", r)
			}
		}
		run("mon.csv", "1,10\n2,20\n3,30\n", "a", 3, 0)
		run("tue.csv", "3,30\n2,21\n1,10\n", "a", 1, 2)
		d.expect("SELECT n FROM t ORDER BY id", "10", "21", "30")
		run("tue.csv", "1,10\n", "b", 1, 0)

		// Use renews a call, and one that has expired goes.
		d.db.Run(t, "UPDATE towline_calls SET expires = expires - 8640000000")
		run("tue.csv", "1,10\n", "a", 0, 1)
		d.db.Run(t, "UPDATE towline_calls SET expires = expires - 8640000000")
		run("tue.csv", "1,10\n3,30\n", "a", 1, 1)

		d.Write("f.py", script+"# edited\n")
		run("tue.csv", "1,10\n", "a", 1, 0)
	})
}

func TestTheExampleOfAnAPIRetriesAndBoundsItsRetries(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	api := d.paidAPI(0)
	api.refuse = func(n int) int { return map[int]int{2: http.StatusBadRequest, 3: http.StatusInternalServerError}[n] }
	d.Write("r.csv", "id,text\n1,1\n2,2\n3,3\n4,4\n")
	function := testkit.Root(t) + "/examples/classify.py:classify"
	p := d.refuse(3, words("r.csv --table t --key id --in-flight 2 --retries 1 --python "+function),
		"calls made 5   calls reused 0   calls retried 2")
	d.expect("SELECT id, label FROM t ORDER BY id", "1|7", "4|28")
	mustSay(t, d.Run("streamer", "rejects", p.Receipt().Job, "--db", d.db.URL).Expect(0),
		"HTTP Error 400", "HTTP 500 (tried 2 times")
}
