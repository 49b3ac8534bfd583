//go:build unix

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/towline/towline/internal/testkit"
)

const (
	liveToken  = "faults"
	liveShards = 3
	liveKeys   = 40
	// A story's updates go in requests of liveLines, with liveGap between them.
	liveLines = 12
	liveGap   = 100 * time.Millisecond
)

// update is a change to one product in one shard.
type update struct {
	product
	shard, version int
}

// live is a story about one live writer, and the caller who sends until it is acknowledged.
type live struct {
	*story
	job       *job
	addr      string
	versioned bool
	watch     *watch
	progress  int
}

func (s *story) tellLive() {
	s.run(s.t, fmt.Sprintf(`CREATE TABLE %s (sku %s NOT NULL PRIMARY KEY, name VARCHAR(%d) NOT NULL, price DECIMAL(8,2),
		stock INT NOT NULL DEFAULT %s, ean INT, shard INT NOT NULL, version INT NOT NULL,
			CHECK (stock >= 0))`, s.table, s.caselessText(), maxName, defaultStock))
	v := &live{story: s, addr: testkit.FreeAddress(s.t), versioned: s.kind != "live" || chance(s.r, 0.5),
		watch: s.newWatch(s.table)}
	defer v.watch.release()
	v.job = &job{kind: s.kind, shape: alone, table: s.table, runner: s.liveWriter, args: []string{
		"live", "--db", s.toData.url, "--table", s.table + "_{shard}", "--like", s.table, "--journal", "journal",
		"--http", v.addr, "--token", liveToken, "--flush", pick(s.r, "100ms", "500ms", "2s"),
	}}
	if v.versioned {
		v.job.args = append(v.job.args, "--version-column", "version")
	}
	send := v.overHTTP
	switch s.kind {
	case "live-client":
		send = v.throughClient
	case "live-nats":
		send = v.overNATS()
	}
	updates := v.generate()
	s.log.printf("%s: %s", s.liveWriter.name, strings.Join(v.job.args, " "))

	v.start()
	s.job.Store(v.job)
	// A failover may lose acknowledged updates, so the caller then sends them all again.
	for again := true; again; {
		failovers := s.failovers.Load()
		for some := range slices.Chunk(updates, liveLines) {
			for v.tend(); !send(some); {
				v.tend()
			}
			v.progress++
		}
		v.drain()
		again = s.failedOver(failovers)
	}
	s.job.Store(nil)
	s.liveWriter.process.Load().Signal(syscall.SIGTERM)
	v.checkEnd()
	v.compare(updates)
	s.matched(v.job, len(updates))
}

// generate makes updates that keep hitting a few keys. With versions, they come out of order.
func (v *live) generate() []update {
	x := mix{accents: v.database != testkit.SQLite, repeated: 0.05}
	updates := make([]update, v.size)
	for i, version := range v.r.Perm(len(updates)) {
		number := v.r.IntN(liveKeys)
		u := update{product: values(number, v.r.IntN(5)), shard: i % liveShards, version: version}
		u.product[sku] = x.spell(v.r, number)
		if !v.versioned && chance(v.r, 0.5) {
			u.product[price+v.r.IntN(width-price)] = absent
		}
		// Only the database refuses this one, and it is never stale. A fallback would keep no reject.
		if chance(v.r, 0.01) && v.kind != "live-client" {
			u.product[stock], u.version = "-1", len(updates)+i
		}
		updates[i] = u
	}
	return updates
}

func (u update) line() string {
	return fmt.Sprintf(`{"shard":%d,"version":%d,%s`, u.shard, u.version, mix{}.jsonl(record{product: u.product})[1:])
}

func (v *live) start() { v.adopt(v.liveWriter, v.shell.Start("writer", v.job.args...)) }

// checkEnd waits for the writer, which only a signal may end.
func (v *live) checkEnd() {
	if p := v.liveWriter.process.Load(); p.Wait() > 0 {
		v.t.Fatalf("the live writer of %s ended with status %d: %v", v.table, p.Wait(), p)
	}
}

// tend paces the caller, and starts the writer again if a fault has ended it.
func (v *live) tend() {
	select {
	case <-v.failed.Done():
		v.t.Fatalf("another job failed")
	case <-v.liveWriter.process.Load().Ended():
		v.checkEnd()
		v.start()
	case <-time.After(liveGap):
	}
	v.watch.see(v.t, v.progress)
}

// drain waits until the journal is empty.
func (v *live) drain() {
	for {
		v.tend()
		var status struct{ Pending int }
		if v.call(http.MethodGet, "/v1/status", "", &status) == http.StatusOK && status.Pending == 0 {
			return
		}
	}
}

func (v *live) compare(updates []update) {
	type key struct {
		shard int
		sku   string
	}
	rows, rejects := map[key]update{}, []string{}
	for _, u := range updates {
		k := key{u.shard, fold(u.product[sku])}
		old, known := rows[k]
		switch {
		case u.product[stock] == "-1":
			rejects = append(rejects, u.line())
		case !known || !v.versioned || u.version > old.version:
			u.product = merge(old.product, known, u.product)
			u.product[sku] = k.sku
			rows[k] = u
		}
	}
	var selects, want []string
	for shard := range liveShards {
		selects = append(selects, fmt.Sprintf("SELECT shard, REPLACE(LOWER(sku), 'é', 'e'), name, %s, stock, ean, "+
			"version FROM %s_%d", v.priceText(), v.table, shard))
	}
	for _, u := range rows {
		want = append(want, rowText(u.shard, u.product)+"|"+strconv.Itoa(u.version))
	}
	v.compareRows(strings.Join(selects, " UNION ALL "), want)

	// An update that was sent twice is rejected twice.
	var got []string
	for _, r := range v.storedRejects("live:" + v.table + "_{shard}") {
		got = append(got, r.Text)
	}
	slices.Sort(got)
	compare(v.t, "rejects of "+v.table, slices.Compact(got), rejects)
}
