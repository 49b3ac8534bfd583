package test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/towline/towline/client"
	"github.com/towline/towline/internal/testkit"
)

const (
	liveToken     = "live-s3cret"
	inventoryDDL  = "CREATE TABLE inventory (sku VARCHAR(32) NOT NULL PRIMARY KEY, stock INT NOT NULL CHECK (stock >= 0), version BIGINT NOT NULL)"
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
	Status, Accepted  int
	Refused, Rejected []struct {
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
	a, reply := callLive[liveAnswer](w, http.MethodPost, "/v1/updates"+query, liveToken, strings.Join(lines, "\n")) //nolint:bodyclose // callLive has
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

func TestLiveHighestVersionWins(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive)
		w.commit(stockUpdate(1, "a", 10, 5), stockUpdate(1, "b", 20, 5), stockUpdate(1, "c", 30, 5), stockUpdate(2, "a", 40, 1))
		w.commit(stockUpdate(1, "a", 11, 4), stockUpdate(1, "b", 21, 5), stockUpdate(1, "c", 31, 9), stockUpdate(1, "c", 32, 8), stockUpdate(1, "d", 1, 1))
		w.commit(stockUpdate(1, "d", 2, 1))
		d.expect("SELECT * FROM inventory_20260301 ORDER BY sku", "a|10|5", "b|20|5", "c|31|9", "d|1|1")
		d.expect("SELECT * FROM inventory_20260302", "a|40|1")
		if s := w.status(); s.Accepted != 10 || s.Written != 6 || s.Stale != 4 || s.Pending != 0 {
			t.Fatalf("got %+v", s)
		}
	})
}

func TestLiveWritersShareTables(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		const keys, versions = 100, 20
		writers := []*liveWriter{d.startLive(versionedLive), d.startLive(versionedLive + " --journal other")}
		random := rand.New(rand.NewPCG(3, 4))
		for i, updates := range slices.Collect(slices.Chunk(random.Perm(keys*versions), keys)) {
			var lines []string
			for _, n := range updates {
				lines = append(lines, stockUpdate(1, strconv.Itoa(n%keys), n/keys, n/keys))
			}
			writers[i%2].accept(lines...)
		}
		writers[0].drain()
		writers[1].drain()
		d.expect("SELECT stock, version, COUNT(*) FROM inventory_20260301 GROUP BY stock, version", "19|19|100")
	})
}

func TestLiveLastArrivalWinsAndOtherColumnsStay(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE prices (sku VARCHAR(32) NOT NULL PRIMARY KEY, price DECIMAL(6,2), note VARCHAR(9))")
		w := d.startLive("--table prices")
		w.commit("\uFEFF"+`{"sku":"a","price":3.25,"note":"x"}`+"\r", "", `{"sku":"a","price":"1.75"}`, `{"SKU":"b","note":"y"}`)
		w.commit(`{"sku":"b","price":9.25}`, `{"sku":"b","price":2.25}`)
		w.commit(`{"sku":"c"}`, `{"sku":"a"}`)
		d.expect("SELECT * FROM prices ORDER BY sku", "a|1.75|x", "b|2.25|y", "c|NULL|NULL")
	})
}

func TestLiveRefusesBadUpdatesAndTakesTheRest(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	d.db.Run(t, "ALTER TABLE inventory ADD details JSON, ADD note TEXT")
	w := d.startLive(versionedLive + " --columns stock,details")
	const rest = `"day":"2026-03-01","details":null,`
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for line, reason := range map[string]string{
		`{` + rest + `"sku":"a","stock":"many","version":1}`:       `stock "many" is not`,
		`{` + rest + `"sku":"a","stock":1,"version":1,"stok":1}`:   `no column "stok"`,
		`{` + rest + `"sku":"a","stock":1,"version":1,"note":"x"}`: "note is one too many",
		`{` + rest + `"sku":"a","version":1}`:                      "stock is missing",
		`{` + rest + `"stock":1,"version":1}`:                      "the key sku is missing",
		`{` + rest + `"sku":"a","SKU":"b","stock":1,"version":1}`:  "both match",
		`{"sku":"a",`: "not valid JSON",
		`{"day":"x; DROP TABLE inventory","details":null,"sku":"a","stock":1,"version":1}`:       "is not a date",
		`{"day":"03/04/2026","details":null,"sku":"a","stock":1,"version":1}`:                    "reads two ways",
		`{"day":"2026-03-01","sku":"a","stock":1,"version":1,"details":` + nested(200) + `}`:     "deep",
		`{"day":"2026-03-01","sku":"a","stock":1,"version":1,"details":` + nested(100_000) + `}`: "depth",
	} {
		a := w.send(http.StatusUnprocessableEntity, "", line, `{`+rest+`"sku":"'); --","stock":1,"version":1}`)
		if a.Accepted != 1 || len(a.Refused) != 1 || a.Refused[0].Line != 1 || !strings.Contains(a.Refused[0].Reason, reason) {
			t.Errorf("%.80s: want %q, got %+v", line, reason, a)
		}
	}
	w.send(http.StatusRequestEntityTooLarge, "", strings.Repeat("{}\n", 10_001))
	w.send(http.StatusBadRequest, "", " ")
	w.send(http.StatusBadRequest, "?wait=1", "{}")
	w.drain()
	d.expect("SELECT sku FROM inventory_20260301", "'); --")
	d.expect("SHOW TABLES LIKE 'inv%'", "inventory", "inventory_20260301")
}

func TestLiveDropsCallersThatSendTooMuchOrTooSlowly(t *testing.T) {
	t.Parallel()
	w := inventoryDesk(t, testkit.NewDatabase(t, testkit.SQLite)).startLive(versionedLive)
	// Each caller says what it will send, and then stalls.
	start := func(token, headers, body string) *bufio.Reader {
		conn, err := net.Dial("tcp", w.addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = fmt.Fprintf(conn, "POST /v1/updates HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n%s", token, headers, body)
		return bufio.NewReader(conn)
	}
	callers := map[string]*bufio.Reader{
		"408":         start(liveToken, "Content-Length: 100", "{"),
		"401":         start("wrong", "Content-Length: 100", "{"),
		"413":         start(liveToken, "Content-Length: 1000000000", "{"),
		"413 Request": start(liveToken, "Transfer-Encoding: chunked", "200000\r\n"+strings.Repeat(" ", 1<<20+1)),
	}
	w.commit(stockUpdate(1, "a", 1, 1))
	for status, reply := range callers {
		if text, _ := io.ReadAll(reply); !strings.HasPrefix(string(text), "HTTP/1.1 "+status) {
			t.Errorf("want %s and a closed connection, got %q", status, text)
		}
	}
}

func TestLiveRejectTakesNoOtherUpdateAlong(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive)
		bad := stockUpdate(1, "a", -1, 2)
		a := w.send(http.StatusUnprocessableEntity, "?wait=commit", stockUpdate(2, "a", 5, 1), stockUpdate(1, "a", 7, 1), bad, stockUpdate(1, "b", 8, 1))
		if a.Accepted != 4 || len(a.Rejected) != 1 || a.Rejected[0].Line != 3 {
			t.Fatalf("got %+v", a)
		}
		d.expect("SELECT * FROM inventory_20260301 ORDER BY sku", "a|7|1", "b|8|1")
		d.expect("SELECT * FROM inventory_20260302", "a|5|1")
		mustSay(t, d.Run("streamer", "rejects", "live:inventory_{day}", "--db", d.db.URL).Expect(0), bad, a.Rejected[0].Reason)
	})
}

func TestLiveLockedOrBrokenTableHoldsUpNoOther(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE inventory_20260301 LIKE inventory", "CREATE TABLE inventory_20260302 (other INT PRIMARY KEY)")
		w := d.startLive(versionedLive)
		locker, err := d.db.Conn(t.Context())
		if err == nil {
			defer locker.Close()
			_, err = locker.ExecContext(t.Context(), "LOCK TABLES inventory_20260301 WRITE")
		}
		if err != nil {
			t.Fatal(err)
		}
		w.accept(stockUpdate(1, "a", 1, 1), stockUpdate(2, "a", 2, 1), stockUpdate(3, "a", 3, 1))
		w.commit(stockUpdate(3, "b", 4, 1))
		d.expect("SELECT sku FROM inventory_20260303 ORDER BY sku", "a", "b")
		if s := w.status(); s.Pending != 2 || s.Troubles["inventory_20260301"] == "" || s.Troubles["inventory_20260302"] == "" {
			t.Fatalf("got %+v", s)
		}

		if _, err := locker.ExecContext(t.Context(), "UNLOCK TABLES"); err != nil {
			t.Fatal(err)
		}
		d.db.Run(t, "DROP TABLE inventory_20260302")
		w.drain()
		d.expect("SELECT stock FROM inventory_20260301 UNION ALL SELECT stock FROM inventory_20260302", "1", "2")
	})
}

func TestLiveJournalIsBoundedAndFair(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	d.db.Run(t, "CREATE TABLE inventory_20260301 (other INT PRIMARY KEY)")
	w := d.startLive(versionedLive + " --max-journal 4MiB")
	padded := func(version int) string {
		return "{" + strings.Repeat(" ", 500_000) + stockUpdate(1, "a", version, version)[1:]
	}
	for version := range 4 {
		w.accept(padded(version))
	}
	a := w.send(http.StatusServiceUnavailable, "", padded(9), stockUpdate(2, "a", 1, 1))
	if a.retryAfter == "" || a.Accepted != 1 || len(a.Refused) != 1 || !a.Refused[0].Retry {
		t.Fatalf("got %+v", a)
	}
	d.db.Run(t, "DROP TABLE inventory_20260301")
	w.drain()
	d.expect("SELECT stock FROM inventory_20260301", "3")
	w.commit(padded(9))
}

func TestLiveStartsAndTakesUpdatesWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	proxy := testkit.NewProxy(t, d.db.URL)
	w := d.startLive(versionedLive, "--db", proxy.URL)
	proxy.Refuse()
	w.accept(stockUpdate(1, "a", 1, 1))
	w.restart()
	w.accept(stockUpdate(1, "b", 2, 1))
	w.send(http.StatusUnprocessableEntity, "", `{"day":"2026-03-01","sku":"c","stock":"x","version":1}`)
	if s := w.status(); s.Pending != 2 || s.Waiting != "database" {
		t.Fatalf("got %+v", s)
	}
	mustSay(t, d.Run("writer", w.args...).Expect(1), "another process is using the journal")
	w.process.Kill()
	mustSay(t, d.Run("writer", append(w.args, "--table", "other_{day}")...).Expect(2), "still holds updates for")

	w.restart()
	proxy.Heal()
	w.drain()
	d.expect("SELECT sku FROM inventory_20260301 ORDER BY sku", "a", "b")
}

// A second write of the first update would undo the direct one, and would find the row that the
// rejected one lacked.
func TestLiveWritesOnceThoughTheAnswerToCommitIsLost(t *testing.T) {
	for _, kill := range []bool{false, true} {
		t.Run(fmt.Sprint("kill=", kill), func(t *testing.T) {
			eachServerDesk(t, func(t *testing.T, d *desk) {
				d.db.Run(t, "ALTER TABLE inventory ADD note TEXT")
				proxy := testkit.NewProxy(t, d.db.URL)
				w := d.startLive("--table inventory", "--db", proxy.URL)
				lost := proxy.SwallowCommit(0)
				w.accept(`{"sku":"a","note":"early"}`, `{"sku":"a","stock":1,"version":1}`)
				<-lost
				proxy.Refuse()
				d.db.Run(t, "UPDATE inventory SET stock = 2")
				w.accept(`{"sku":"b","stock":3,"version":1}`)
				if kill {
					w.restart()
				}
				proxy.Heal()
				w.drain()
				d.expect("SELECT * FROM inventory ORDER BY sku", "a|2|1|NULL", "b|3|1|NULL")
				d.expect("SELECT line FROM towline_rejects", "1")
			})
		})
	}
}

func TestLiveFlushesAtASizeLimitAndWhenStopped(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	w := d.startLive(versionedLive + " --flush 1h")
	var lines []string
	for i := range 5000 {
		lines = append(lines, stockUpdate(1, strconv.Itoa(i%100), i, i))
	}
	w.commit(lines...)
	if s := w.status(); s.Written != 100 || s.Merged != 4900 {
		t.Fatalf("got %+v", s)
	}
	w.accept(stockUpdate(1, "last", 0, 1))
	w.process.Interrupt()
	mustSay(t, w.process.Expect(0), "0 left in the journal")
	d.expect("SELECT COUNT(*), SUM(stock) FROM inventory_20260301", "101|494950")
}

func TestLiveOverNATSWithAGeneratedToken(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	server := testkit.StartNATS(t)
	p := d.Start("writer", words("live --journal j --flush 20ms --nats "+server.URL+" --db "+d.db.URL+" "+versionedLive)...)
	p.WaitFor("taking updates on the subject towline.live")
	path := filepath.Join(d.Dir, "j", "token")
	text, _ := os.ReadFile(path)
	token := strings.TrimSpace(string(text))
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || len(token) < 26 {
		t.Fatalf("the token file: %v, %v", info, err)
	}
	conn, err := nats.Connect(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for i, token := range []string{token, "wrong"} {
		m := &nats.Msg{Subject: "towline.live", Data: []byte(stockUpdate(1, "a", i, i)), Header: nats.Header{"Authorization": {"Bearer " + token}, "Wait": {"commit"}}}
		reply, err := conn.RequestMsg(m, testkit.Patience)
		if want := []string{`{"status":200,"accepted":1}`, `{"status":401,`}[i]; err != nil || !strings.HasPrefix(string(reply.Data), want) {
			t.Fatalf("want %s, got %v, %v", want, reply, err)
		}
		d.expect("SELECT * FROM inventory_20260301", "a|0|0")
	}
	p.Interrupt()
	mustNotSay(t, p.Expect(0), token)
}

func TestLiveExamples(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	examples := filepath.Join(testkit.Root(t), "examples", "live")
	schema, err := os.ReadFile(filepath.Join(examples, "schema.sql"))
	if err != nil {
		t.Fatal(err)
	}
	d.db.Run(t, string(schema))
	w := d.startLive(versionedLive)
	d.Run("sh", filepath.Join(examples, "send.sh"), "http://"+w.addr, d.Write("token", liveToken)).Expect(0)
	d.expect("SELECT * FROM inventory_20260305", "2026-03-05|A-1|9|1")
}

func (w *liveWriter) client() *client.Client {
	c, err := client.New(client.Options{URL: "http://" + w.addr, Token: liveToken, Fallback: &client.Fallback{
		DB: w.db.DB, Table: "inventory_{day}", Like: "inventory", Key: []string{"sku"}, Version: "version", Columns: []string{"stock"},
	}})
	if err != nil {
		w.t.Fatal(err)
	}
	return c
}

// Each update has a key that it shares with others, or one of its own, which no later update could
// cover up for. A reader watches for a version that goes down.
func TestLiveLosesNoAcknowledgedUpdateUnderRandomKills(t *testing.T) {
	t.Parallel()
	const rounds, perRound, days = 10, 300, 3
	server := testkit.StartServer(t, testkit.MySQL)
	d := inventoryDesk(t, server.NewDatabase(t))
	w := d.startLive(versionedLive + " --flush 150ms")
	updates := w.client()
	var tables []string
	for day := 1; day <= days; day++ {
		w.commit(stockUpdate(day, "first", 0, 0))
		tables = append(tables, fmt.Sprintf("SELECT CONCAT(%[1]d, sku) AS sku, stock, version FROM inventory_2026030%[1]d", day))
	}
	stored := func() (map[string]int64, error) {
		rows, err := d.db.QueryContext(t.Context(), strings.Join(tables, " UNION ALL "))
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		versions := map[string]int64{}
		for rows.Next() {
			var key string
			var stock, version int64
			if err := rows.Scan(&key, &stock, &version); err != nil {
				return nil, err
			}
			if versions[key] = version; stock != version%1000 {
				t.Errorf("%s has the stock %d with the version %d", key, stock, version)
			}
		}
		return versions, rows.Err()
	}

	var mu sync.Mutex
	acknowledged := map[string]int64{}
	var clock atomic.Int64
	var routes [3]atomic.Int64
	sending, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for sender := range uint64(6) {
		running.Go(func() {
			for random := rand.New(rand.NewPCG(sender, 1)); sending.Err() == nil; {
				tick, day := clock.Add(1), 1+random.IntN(days)
				version, sku := tick+random.Int64N(200), strconv.Itoa(random.IntN(10))
				if tick%2 == 0 {
					sku = fmt.Sprint("only", tick)
				}
				route, err := updates.Send(t.Context(), client.Update{"day": fmt.Sprint("2026-03-0", day), "sku": sku, "stock": version % 1000, "version": version})
				if routes[route].Add(1); err == nil {
					mu.Lock()
					acknowledged[fmt.Sprint(day, "", sku)] = max(acknowledged[fmt.Sprint(day, "", sku)], version)
					mu.Unlock()
				} else if _, refused := errors.AsType[*client.RefusedError](err); refused {
					t.Error(err)
				}
			}
		})
	}
	seen := map[string]int64{}
	watch := func() {
		versions, _ := stored() // the server may be down
		for key, version := range versions {
			if version < seen[key] {
				t.Errorf("%s went from version %d back to %d", key, seen[key], version)
			}
			seen[key] = version
		}
	}
	random := rand.New(rand.NewPCG(7, 7))
	await := func(route client.Route) {
		goal := routes[route].Load() + 1 + random.Int64N(perRound)
		testkit.Eventually(t, "more updates", func() bool { watch(); return routes[route].Load() >= goal })
	}
	for round := range rounds {
		await(client.Journal)
		if round%4 == 1 {
			server.Kill()
			await(client.Journal)
			w.restart()
			await(client.Journal)
			server.Restart()
		}
		w.process.Kill()
		await(client.Direct)
		w.restart()
	}
	stop()
	running.Wait()
	w.drain()
	watch()
	versions, err := stored()
	for key, version := range acknowledged {
		if versions[key] < version {
			t.Fatalf("%s has version %d, and %d was acknowledged (%v)", key, versions[key], version, err)
		}
	}
	t.Logf("%d through the journal, %d direct, %d failed", routes[client.Journal].Load(), routes[client.Direct].Load(), routes[0].Load())
}

func TestLiveFlushIsOneStatementForEachTable(t *testing.T) {
	t.Parallel()
	const tables, flushes = 30, 3
	server := testkit.StartServer(t, testkit.MariaDB)
	d := inventoryDesk(t, server.NewDatabase(t))
	w := d.startLive(versionedLive)
	flush := func(version int) {
		var lines []string
		for i := range 90 * tables {
			lines = append(lines, stockUpdate(1+i%tables, strconv.Itoa(i%1000), i, version))
		}
		w.commit(lines...)
	}
	questions := func() int {
		n, _ := strconv.Atoi(d.db.Rows(t, "SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])
		return n
	}
	flush(0)
	// A machine that stalls for seconds adds a new connection's statements, so the best flush counts.
	least := 1 << 30
	for version := 1; version <= flushes; version++ {
		before := questions()
		flush(version)
		least = min(least, questions()-before-1)
	}
	if least < tables || least > 1000/30 {
		t.Fatalf("a flush of %d tables took %d statements", tables, least)
	}
}
