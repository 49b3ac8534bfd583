//go:build unix

package main

import (
	"iter"

	"github.com/towline/towline/internal/testkit"
)

const (
	feedSize            = 1_000_000
	finishedWithRejects = 3 // an exit status
)

// keyed returns the arguments that upsert a file into products.
func keyed(file string, more ...string) []string {
	return append([]string{file, "--table", "products", "--key", "sku"}, more...)
}

func (r *trial) feed(d dataset) string { return r.source(d, "csv") }

// feedRows is a price file into an empty table. Every variant of the file must
// end as the same table.
func feedRows(b *bench) []row {
	d := products("feed", b.scaled(feedSize))
	bare := floor(d, loadData, new(tuning))
	ours := loading("feed", d, func(r *trial, db testkit.Database) { r.streamer(db, keyed(r.feed(d))...) })
	inserting := loading("feed, local_infile off", d, func(r *trial, db testkit.Database) {
		r.withoutLocalInfile()
		r.streamer(db, keyed(r.feed(d))...)
	})
	columnar := loading("feed as Parquet", d, func(r *trial, db testkit.Database) {
		r.streamer(db, keyed(r.source(d, "parquet"))...)
	})
	unpriced := d.with("unpriced", func(_ int, row []string) { row[priceAt] = "0.00" })
	setting := loading("feed with --set", d, func(r *trial, db testkit.Database) {
		r.streamer(db, keyed(r.feed(unpriced), "--set", "price=round(cost*1.2, 2)")...)
	})
	repeating := func(name string, flags ...string) *side {
		return loading(name, d, func(r *trial, db testkit.Database) {
			r.streamer(db, keyed(r.csv("feed-repeats", d, withExtras(d, +1, "0.01")), flags...)...)
		})
	}
	rejecting := func(name, file, mode string, records iter.Seq[[]string]) *side {
		return loading(name, d, func(r *trial, db testkit.Database) {
			args := runArguments(db.URL, r.csv(file, d, records), "--table", "products", "--mode", mode,
				"--max-rejects", "5%")
			receipt := r.record(r.start("streamer", args...), finishedWithRejects).Receipt()
			r.expect("rejected", receipt.Rejected, d.count/extraEvery)
		})
	}

	return []row{
		timeRatio("feed", ours, bare, atMost(1)),
		speedRatio("feed-script", ours, sortingScript(d), atLeast(1.5)),
		absolute("feed-memory", ours, megabytes, "%.0f MB", memoryLimit),
		timeRatio("feed-insert", inserting, floor(d, insert, new(tuning)), nearFloor),
		timeRatio("feed-parquet", columnar, ours, atMost(1)),
		timeRatio("feed-set", setting, bare, atMost(1.25)),
		timeRatio("feed-repeats", repeating("1% of keys repeated"),
			repeating("the same, --writers 1", "--writers", "1"), atMost(1.15)),
		timeRatio("feed-rejects", rejecting("1% bad prices", "feed-bad", "upsert", withExtras(d, +1, "12.5O")), ours,
			atMost(2)),
		timeRatio("feed-duplicates", rejecting("an append with 1% duplicates", "feed-duplicates", "append",
			withExtras(d, -1, "0.01")), ours, atMost(2)),
		speedRatio("feed-spark", ours, spark(d, (*trial).feed), peerGoal),
		speedRatio("feed-bento", ours, bentoFeed(d), peerGoal),
	}
}

// One record in extraEvery comes after an extra one, whose key is that of
// a row up to nearby rows away: two batches.
const extraEvery, nearby = 100, 40_000

// withExtras yields d's rows with extra records among them. Each has the given
// price, and the key of a later (+1) or earlier (-1) row.
func withExtras(d dataset, direction int, price string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for i := range d.count {
			if i%extraEvery == extraEvery-1 {
				room := i
				if direction > 0 {
					room = d.count - 1 - i
				}
				extra := d.row(i + direction*min(room, 1+random(i).IntN(max(1, min(room, nearby)))))
				extra[priceAt] = price
				if !yield(extra) {
					return
				}
			}
			if !yield(d.row(i)) {
				return
			}
		}
	}
}

// refreshRows is a price file into the table that holds yesterday's.
func refreshRows(b *bench) []row {
	table := newRefreshed(products("feed", b.scaled(feedSize)), 50)
	ours := table.ours("2% changed")
	return []row{
		speedRatio("refresh", ours, table.upsertingAll(), atLeast(4)),
		absolute("refresh-memory", ours, megabytes, "%.0f MB", memoryLimit),
		speedRatio("refresh-bento", ours, bentoRefresh(table), peerGoal),
	}
}

func allChangedRows(b *bench) []row {
	table := newRefreshed(products("feed", b.scaled(feedSize)), 1)
	ours := table.ours("every row changed")
	twoWriters := &side{name: "the same with two writer processes", run: func(r *trial) {
		table.refresh(r, func(db testkit.Database, d dataset) {
			input, c := r.feed(d), r.cluster()
			c.add(nil, "worker")
			c.add(nil, "writer", "--db", db.URL, "--writers", "2")
			c.add(nil, "writer", "--db", db.URL, "--writers", "2")
			c.finish(c.submit(keyed(input, "--name", "nightly")...))
		})
	}}
	return []row{
		timeRatio("refresh-all-changed", ours, table.upsertingAll(), atMost(1.25)),
		timeRatio("refresh-two-writers", twoWriters, ours, target{}),
	}
}

// refreshed is a table that is loaded once. Each run then takes it from one of
// two versions to the other, so that nothing has to be restored in between.
type refreshed struct {
	database    func(*trial) testkit.Database
	holds, next dataset
	changed     int
}

func newRefreshed(d dataset, changeEvery int) *refreshed {
	return &refreshed{loaded(d), d, repriced(d, changeEvery), (d.count + changeEvery - 1) / changeEvery}
}

func (t *refreshed) refresh(r *trial, write func(db testkit.Database, d dataset)) {
	db := t.database(r)
	write(db, t.next)
	t.holds, t.next = t.next, t.holds
	r.verify(db, t.holds)
	r.server.Root.Run(r, r.resetLogs())
}

func (t *refreshed) ours(name string, flags ...string) *side {
	return &side{name: name, run: func(r *trial) {
		t.refresh(r, func(db testkit.Database, d dataset) {
			// One name for both versions, as with tonight's file and last night's.
			receipt := r.streamer(db, append(keyed(r.feed(d), "--name", "nightly"), flags...)...)
			r.expect("written", receipt.Written, t.changed)
		})
	}}
}

func (t *refreshed) upsertingAll() *side {
	tuned := new(tuning)
	return &side{name: "upserting every finished row", run: func(r *trial) {
		tuned.best(r, func(r *trial, connections int) {
			t.refresh(r, func(db testkit.Database, d dataset) {
				r.record(r.startFloor(db.URL, d, upsert, connections), 0)
			})
		})
	}}
}
