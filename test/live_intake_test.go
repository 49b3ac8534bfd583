package test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/towline/towline/internal/testkit"
)

func TestLiveRefusesBadUpdatesAndTakesTheRest(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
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
		`{"sku":"a",`:   "not valid JSON",
		`[{"sku":"a"}]`: "on a line of its own",
		`{"day":"x; DROP TABLE inventory","details":null,"sku":"a","stock":1,"version":1}`:       "is not a date",
		`{"day":"03/04/2026","details":null,"sku":"a","stock":1,"version":1}`:                    "reads two ways",
		`{"day":"2026-03-01","sku":"a","stock":1,"version":1,"details":` + nested(200) + `}`:     "deep",
		`{"day":"2026-03-01","sku":"a","stock":1,"version":1,"details":` + nested(100_000) + `}`: "depth",
	} {
		a := w.send(http.StatusUnprocessableEntity, "", line, `{`+rest+`"sku":"'); --","stock":1,"version":1}`)
		if a.Accepted != 1 || len(a.Refused) != 1 || a.Refused[0].Line != 1 ||
			!strings.Contains(a.Refused[0].Reason, reason) {
			t.Errorf("%.80s: want %q, got %+v", line, reason, a)
		}
	}
	w.send(http.StatusBadRequest, "", " ")
	w.send(http.StatusNotFound, "/", "{}")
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
		conn := w.dial()
		_, _ = fmt.Fprintf(conn, "POST /v1/updates HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n%s",
			token, headers, body)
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

func TestLiveOverNATSWithAGeneratedToken(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	server := testkit.StartNATS(t)
	p := d.Start("writer",
		words("live --journal j --flush 20ms --nats "+server.URL+" --db "+d.db.URL+" "+versionedLive)...)
	p.WaitFor("taking updates from NATS subject=towline.live")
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
		m := &nats.Msg{Subject: "towline.live", Data: []byte(stockUpdate(1, "a", i, i)),
			Header: nats.Header{"Authorization": {"Bearer " + token}, "Wait": {"commit"}}}
		reply, err := conn.RequestMsg(m, testkit.Patience)
		if want := []string{`{"status":200,"accepted":1}`, `{"status":401,`}[i]; err != nil ||
			!strings.HasPrefix(string(reply.Data), want) {
			t.Fatalf("want %s, got %v, %v", want, reply, err)
		}
		d.expect("SELECT * FROM inventory_20260301", "a|0|0")
	}
	p.Interrupt()
	mustNotSay(t, p.Expect(0), token)
}

func TestLiveExamples(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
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

// Each caller is asked for its body, and so is in progress, before any sends it.
func TestLiveTakesManySmallBodiesOfUnknownLength(t *testing.T) {
	t.Parallel()
	w := inventoryDesk(t, testkit.NewDatabase(t, testkit.SQLite)).startLive(versionedLive)
	var callers []*bufio.ReadWriter
	expect := func(caller *bufio.ReadWriter, status int) {
		t.Helper()
		if err := caller.Flush(); err != nil {
			t.Fatal(err)
		}
		reply, err := http.ReadResponse(caller.Reader, nil) //nolint:bodyclose // its connection is
		if err != nil || reply.StatusCode != status {
			t.Fatalf("want %d, got %v, %v", status, reply, err)
		}
	}
	for range 40 {
		conn := w.dial()
		caller := bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
		_, _ = fmt.Fprintf(caller, "POST /v1/updates HTTP/1.1\r\nHost: x\r\nAuthorization: "+
			"Bearer %s\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n", liveToken)
		expect(caller, http.StatusContinue)
		callers = append(callers, caller)
	}
	for i, caller := range callers {
		line := strings.Repeat(" ", 200*i) + stockUpdate(1, strconv.Itoa(i), 1, 1)
		_, _ = fmt.Fprintf(caller, "%x\r\n%s\r\n0\r\n\r\n", len(line), line)
	}
	for _, caller := range callers {
		expect(caller, http.StatusOK)
	}
	w.drain()
	w.expect("SELECT COUNT(*) FROM inventory_20260301", "40")
}
