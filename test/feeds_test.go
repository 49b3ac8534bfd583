package test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/towline/towline/internal/testkit"
)

const nightlyFeeds = `defaults:
  schedule: "0 2 * * *"
  table: products
  key: sku
  mode: sync
feeds:
  prices-${row.client}:
    for_each: SELECT client, file FROM clients
    source: ${row.file}
    scope:
      client: ${row.client}
    set: price=round(cost*${MARKUP}, 2)
`

func TestServeRunsEachClientsFeedOnceAndOneFailureHoldsUpNone(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t,
			"CREATE TABLE clients (client INT PRIMARY KEY, file VARCHAR(50))",
			"INSERT INTO clients VALUES (1, 'one.csv'), (2, 'missing.csv'), (3, 'three.csv')",
			"CREATE TABLE products (client INT, sku VARCHAR(20), price DECIMAL(8,2), PRIMARY KEY (client, sku))")
		d.Write("one.csv", "sku,cost\na,1.05\nb,2.10\n")
		d.Write("three.csv", "SKU;Cost\na;10,10\n")
		d.Write("feeds.yaml", nightlyFeeds)
		d.Env = append(d.Env, "MARKUP=1.1", "TOWLINE_DB="+d.db.URL)

		mustSay(t, d.Run("streamer", "serve", "feeds.yaml", "--once").Expect(1), "missing.csv")
		d.expect("SELECT client, sku, price FROM products ORDER BY client, sku", "1|a|1.16", "1|b|2.31", "3|a|11.11")
		d.Run("streamer", "serve", "feeds.yaml", "--once").Wait()

		mustSay(t, d.Run("streamer", "status").Expect(1), "prices-1", "prices-2", "missing.csv", "NEXT RUN")
		var status struct {
			Feeds []struct{ History []struct{ State string } }
		}
		p := d.Run("streamer", "status", "prices-3", "--json").Expect(0)
		if err := json.Unmarshal([]byte(p.Stdout()), &status); err != nil || len(status.Feeds) != 1 ||
			len(status.Feeds[0].History) != 1 || status.Feeds[0].History[0].State != "done" {
			t.Fatal(p)
		}
	})
}

func TestAFeedIsTriedReloadedPausedAndRunByHand(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		const file = `defaults: {table: products, key: sku}
feeds:
  acme: {source: a.csv, mode: sync, schedule: "@every 24h"}
`
		streamer := func(status int, args string) *testkit.Process {
			return d.Run("streamer", words(args)...).Expect(status)
		}
		d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL)
		d.Write("feeds.yaml", file)
		d.Write("a.csv", "sku,price\na,1\nb,2\nc,3\n")
		mustSay(t, streamer(0, "serve feeds.yaml --dry-run"), "== acme", "dry run done", "would write 3")
		mustSay(t, streamer(2, "serve feeds.yaml --dry-run other"), `no feed named "other"`)
		streamer(1, "feed run acme")
		streamer(2, "feed stop acme")

		serve := d.Start("streamer", "serve", "feeds.yaml")
		runs := func(n int) {
			serve.WaitUntil("a run's end", func() bool {
				return strings.Count(serve.Stderr(), "INF done")+strings.Count(serve.Stderr(), "ERR failed") == n
			})
		}
		runs(1)
		d.Write("feeds.yaml", file+"  total: {source: a.csv, tabel: totals, after: acme}\n")
		serve.Signal(syscall.SIGHUP)
		serve.WaitFor("the old one stays in force: feeds.yaml:4")
		d.Write("feeds.yaml", file+"  total: {source: a.csv, check: price > and, after: acme}\n")
		serve.Signal(syscall.SIGHUP)
		serve.WaitFor("price > and")
		mustNotSay(t, serve, "reloaded the feeds file")

		mustSay(t, streamer(0, "feed pause acme"), "paused")
		d.Write("a.csv", "sku,price\n")
		streamer(0, "feed run acme")
		runs(2)
		mustSay(t, streamer(0, "status"), "paused", "streamer feed run acme --max-delete 3")
		streamer(0, "feed resume acme")
		streamer(1, "status")

		d.Write("a.csv", "sku,price\na,1\nb,x\n")
		d.Write("feeds.yaml", file+"  total: {source: b.csv, table: totals, after: acme}\n")
		d.Write("b.csv", "sku,price\nz,9\n")
		serve.Signal(syscall.SIGHUP)
		serve.WaitFor("reloaded the feeds file")
		streamer(0, "feed run acme --max-delete 100% --accept-changes")
		runs(4)
		d.expect("SELECT sku FROM products UNION SELECT sku FROM totals ORDER BY sku", "a", "b", "z")
		streamer(3, "status")
		streamer(0, "status total")
		serve.Signal(syscall.SIGTERM)
		serve.Expect(0)
	})
}

func TestAWrongFeedsFileIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Env = append(d.Env, "SECRET=s3cret")
	for _, option := range []string{"tabel: t", "mode: ${SECRET}", "table: [a, b]"} {
		d.Write("feeds.yaml", "feeds:\n  one:\n    source: a.csv\n    schedule: \"0 2 * * *\"\n    "+option+"\n")
		p := d.Run("streamer", "serve", "feeds.yaml", "--once", "--db", d.db.URL).Expect(2)
		mustSay(t, p, "feeds.yaml:5")
		mustNotSay(t, p, "s3cret")
	}
}

// serveSFTP serves the desk's folder to anyone with the password, and puts its key on file.
func (d *desk) serveSFTP(password string) (address string) {
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, errors.New("wrong")
		}
		return &ssh.Permissions{}, nil
	}}
	key, keyErr := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(keyErr, err); err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = listener.Close() })
	config.AddHostKey(key)
	session := func(conn net.Conn) {
		defer conn.Close()
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			if channel, requests, err := offered.Accept(); err == nil && (<-requests).Reply(true, nil) == nil {
				server, _ := sftp.NewServer(channel, sftp.WithServerWorkingDirectory(d.Dir)) // that option cannot fail
				_ = server.Serve()
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go session(conn)
		}
	}()
	d.Write("known_hosts", knownhosts.Line([]string{listener.Addr().String()}, key.PublicKey()))
	return listener.Addr().String()
}

func TestFeedsOverHTTPAndSFTPAndTheWebhook(t *testing.T) {
	t.Parallel()
	const password, token = "p@ss/w0rd", "t0ken-t0ken"
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.Write("prices.csv", "sku,price\na,1.50\nb,2.50\n")
	var requests atomic.Int64
	hooks := make(chan string, 10)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			hooks <- string(body)
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.FileServer(http.Dir(d.Dir)).ServeHTTP(w, r)
		}
	}))
	defer web.Close()
	d.Env = append(d.Env, "PASSWORD="+password, "TOKEN="+token, "WEB="+web.URL, "TOWLINE_DB="+d.db.URL)
	host := d.serveSFTP(password)

	mustSay(t, d.start(web.URL+"/prices.csv", "--header", "Authorization: Bearer "+token, "--table",
		"by_http").Expect(0), "503", "tried again")
	d.run(0, "sftp://ann:p%40ss%2Fw0rd@"+host+d.Dir+"/prices.csv", "--known-hosts", "known_hosts", "--table", "by_sftp")
	d.expect("SELECT COUNT(*), SUM(price) FROM by_http NATURAL JOIN by_sftp", "2|4.00")

	d.Write("feeds.yaml",
		`defaults: {schedule: "@daily", table: products, key: sku, mode: sync, on_failure: "${WEB}/hook"}
feeds:
  web:
    source: ${WEB}/prices.csv
    header: {Authorization: "Bearer ${TOKEN}"}
    scope: {via: http}
  ssh:
    source: sftp://ann:${PASSWORD}@`+host+d.Dir+`/prices.csv
    known-hosts: known_hosts
    scope: {via: sftp}
  locked:
    source: ${WEB}/prices.csv?key=${TOKEN}
    scope: {via: nothing}
`)
	p := d.Run("streamer", "serve", "feeds.yaml", "--once").Expect(1)
	d.expect("SELECT via, SUM(price) FROM products GROUP BY via ORDER BY via", "http|4.00", "sftp|4.00")
	if len(hooks) != 1 {
		t.Fatalf("%d calls of the webhook: %s", len(hooks), p)
	}
	hook := <-hooks
	if !strings.Contains(hook, `"feed":"locked"`) || !strings.Contains(hook, "401") {
		t.Error(hook)
	}
	if said := hook + p.Output() + d.Run("streamer", "status").Expect(1).Output(); strings.Contains(said, token) ||
		strings.Contains(said, "w0rd") {
		t.Errorf("a secret in %s", said)
	}
}

func TestThreeInstancesCompleteEachFeedOnceThoughOneIsKilled(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	// With no key in the table, a feed that ran twice would show.
	d.db.Run(t, "CREATE TABLE clients AS SELECT seq AS id FROM seq_1_to_60", "CREATE TABLE t (client INT, n INT)")
	d.count("in.txt", 20)
	d.Write("feeds.yaml", `concurrency: 6
feeds:
  feed-${row.id}:
    for_each: SELECT id FROM clients
    schedule: "@every 24h"
    source: in.txt
    table: t
    scope: {client: "${row.id}"}
    workers: 1
    exec: `+d.perl(`sleep 600 if $n == 6 && $ENV{DOOMED};`+answerN)+"\n")
	serve := func(variable string) *testkit.Process {
		return d.Script(variable + " exec streamer serve feeds.yaml --db " + d.db.URL)
	}
	doomed := serve("DOOMED=1")
	d.awaitTable(doomed, 6)
	others := []*testkit.Process{serve(""), serve("")}
	for _, p := range others {
		p.WaitFor("serving")
	}
	doomed.Kill()
	done := regexp.MustCompile(`INF done .*feed=(\S+)`)
	completed := func() [][]string { return done.FindAllStringSubmatch(others[0].Stderr()+others[1].Stderr(), -1) }
	others[0].WaitUntil("every feed to complete", func() bool { return len(completed()) >= 60 })
	for _, p := range others {
		p.Interrupt()
		p.Expect(0)
	}
	feeds := map[string]bool{}
	for _, match := range completed() {
		feeds[match[1]] = true
	}
	if len(feeds) != 60 || len(completed()) != 60 {
		t.Errorf("%d runs completed %d feeds", len(completed()), len(feeds))
	}
	d.expect("SELECT COUNT(*), COUNT(DISTINCT client, n) FROM t", "1200|1200")
	if times, _ := d.seen(); times[1] >= 66 {
		t.Error("none of the dead instance's feeds was resumed: all began again")
	}
}
