//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/client"
	"github.com/towline/towline/internal/testkit"
)

const (
	statements   figure = "statements"
	transactions figure = "transactions"
	slowAck      figure = "p99"

	shards, keysEach = 30, 2000
	updatesAMinute   = 80_000
	callers          = 64
	liveToken        = "bench"
)

// An update sets the stock of one of 60,000 rows. Its number is its version.
type update struct {
	day, sku       string
	stock, version int
}

func nthUpdate(n int) update {
	random := rand.New(rand.NewPCG(uint64(n), 8))
	return update{fmt.Sprintf("2026-03-%02d", 1+random.IntN(shards)), fmt.Sprintf("SKU-%06d", random.IntN(keysEach)),
		random.IntN(1000), n + 1}
}

func (u update) table() string { return "inventory_" + strings.ReplaceAll(u.day, "-", "") }

func (u update) line() string {
	return fmt.Sprintf(`{"day":%q,"sku":%q,"stock":%d,"version":%d}`, u.day, u.sku, u.stock, u.version)
}

// A route takes updates to a database. finish returns once they are all committed.
type route func(r *trial, db testkit.Database) (send func(update) error, finish func())

// liveRows has a flood of single updates, from callers inside this process.
func liveRows(b *bench) []row {
	steady := &side{name: "80,000 updates a minute", long: true, run: func(r *trial) {
		db := r.database(r)
		r.flood(db, overHTTP, r.scaled(updatesAMinute), time.Minute/updatesAMinute)
	}}
	flatOut := func(name string, by route, count int) *side {
		return &side{name: name, run: func(r *trial) { r.flood(r.database(r), by, r.scaled(count), 0) }}
	}
	const count = 100_000
	direct := flatOut("direct upserts", directly, count)
	shared, single := flatOut("Go client", byClient, count), flatOut("a request for each", overHTTP, count)
	tenfold := once(flatOut("10× the updates", byClient, 10*count))
	return []row{
		speedRatio("live-flat-out", shared, direct, atLeast(3)),
		speedRatio("live-flat-out-http", single, direct, target{}),
		absolute("live-statements", steady, statements, "%.0f statements a minute", atMost(1000)),
		absolute("live-transactions", steady, transactions, "%.0f transactions a minute", atMost(100)),
		absolute("live-acknowledgement", steady, slowAck, "%.1f ms at the 99th percentile", atMost(20)),
		memoryRatio("live-memory", tenfold, shared),
	}
}

// flood sends updates, one each gap or flat out, and checks the tables. An update's wait counts
// from when it was due, so that a stall hides none.
func (r *trial) flood(db testkit.Database, by route, count int, gap time.Duration) {
	db.Run(r, "CREATE TABLE inventory (sku VARCHAR(32) NOT NULL PRIMARY KEY, stock INT NOT NULL, "+
		"version BIGINT NOT NULL)")
	var firsts []update
	for day := 1; day <= shards; day++ {
		firsts = append(firsts, update{day: fmt.Sprintf("2026-03-%02d", day), sku: "first"})
		db.Run(r, "CREATE TABLE "+firsts[day-1].table()+" LIKE inventory")
	}
	send, finish := by(r, db)
	asked, committed := serverCount(r, db, "Questions"), serverCount(r, db, "Com_commit")

	var next atomic.Int64
	var waits []time.Duration
	if gap > 0 {
		waits = make([]time.Duration, count)
	}
	began := time.Now()
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				due := began.Add(time.Duration(n) * gap)
				time.Sleep(time.Until(due))
				if err := send(nthUpdate(n)); err != nil {
					return err
				}
				if gap > 0 {
					waits[n] = time.Since(due)
				}
			}
			return nil
		})
	}
	must(r, group.Wait())
	minutes := time.Since(began).Minutes()
	finish()
	r.sample[seconds] = time.Since(began).Seconds()
	if gap > 0 {
		r.sample[statements] = (serverCount(r, db, "Questions") - asked - 2) / minutes // less these counts' own
		r.sample[transactions] = (serverCount(r, db, "Com_commit") - committed) / minutes
		slices.Sort(waits)
		r.sample[slowAck] = waits[count*99/100].Seconds() * 1000
	}
	r.verifyUpdates(db, firsts, count)
}

func serverCount(r *trial, db testkit.Database, name string) float64 {
	n, err := strconv.ParseFloat(db.Rows(r, "SHOW GLOBAL STATUS LIKE '"+name+"'")[0][1], 64)
	must(r, err)
	return n
}

func (r *trial) verifyUpdates(db testkit.Database, firsts []update, count int) {
	latest := map[[2]string]update{}
	for n := range count {
		u := nthUpdate(n)
		latest[[2]string{u.day, u.sku}] = u
	}
	var got, want digest
	for _, u := range latest {
		want.add([]string{u.day, u.sku, strconv.Itoa(u.stock), strconv.Itoa(u.version)})
	}
	for _, first := range firsts {
		for _, row := range db.Rows(r,
			"SELECT '"+first.day+"', sku, stock, version FROM "+first.table()+" WHERE version > 0") {
			got.add(row)
		}
	}
	if got != want {
		r.Fatalf("the tables hold %+v, want %+v", got, want)
	}
}

func directly(r *trial, db testkit.Database) (func(update) error, func()) {
	pool, err := open(db.URL)
	must(r, err)
	pool.SetMaxIdleConns(callers)
	r.Cleanup(func() { _ = pool.Close() })
	return func(u update) error {
		_, err := pool.Exec(fmt.Sprintf("INSERT INTO %s VALUES ('%s', %d, %d) AS new ON DUPLICATE KEY UPDATE "+
			"stock = IF(new.version > %[1]s.version, new.stock, %[1]s.stock), version = GREATEST(new.version, "+
			"%[1]s.version)",
			u.table(), u.sku, u.stock, u.version))
		return err
	}, func() {}
}

// startLive starts a writer and has it meet every table. Stopping it commits what it has.
func (r *trial) startLive(db testkit.Database) (url string, web *http.Client, finish func()) {
	addr := testkit.FreeAddress(r)
	p := r.start("writer", "live", "--db", db.URL, "--table", "inventory_{day}", "--like", "inventory",
		"--version-column", "version", "--journal", r.TempDir(), "--http", addr, "--token", liveToken)
	p.WaitFor("taking updates")
	url, web = "http://"+addr, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers},
		Timeout: r.timeout}
	var lines []string
	for day := 1; day <= shards; day++ {
		lines = append(lines, update{day: fmt.Sprintf("2026-03-%02d", day), sku: "first"}.line())
	}
	must(r, post(web, url+"/v1/updates?wait=commit", strings.Join(lines, "\n")))
	return url, web, func() {
		web.CloseIdleConnections()
		p.Interrupt()
		r.recordMemory(p.Expect(0))
	}
}

func post(web *http.Client, url, body string) error {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+liveToken)
	reply, err := web.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, text)
	}
	return err
}

func overHTTP(r *trial, db testkit.Database) (func(update) error, func()) {
	url, web, finish := r.startLive(db)
	return func(u update) error { return post(web, url+"/v1/updates", u.line()) }, finish
}

func byClient(r *trial, db testkit.Database) (func(update) error, func()) {
	url, web, finish := r.startLive(db)
	updates, err := client.New(client.Options{URL: url, Token: liveToken, HTTP: web, Timeout: r.timeout})
	must(r, err)
	return func(u update) error {
		_, err := updates.Send(context.Background(),
			client.Update{"day": u.day, "sku": u.sku, "stock": u.stock, "version": u.version})
		return err
	}, finish
}
