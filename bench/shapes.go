//go:build unix

package main

import (
	"bufio"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/towline/towline/internal/testkit"
)

// shapeSize is a nightly price file's.
const shapeSize = 400_000

// shapeRows is tables and files that are unlike the main workloads'.
func shapeRows(b *bench) []row {
	plain := products("shape", b.scaled(shapeSize))
	indexed, unique := plain, plain
	indexed.indexes = []string{"KEY (brand)", "KEY (category, price)", "KEY (updated)"}
	unique.indexes = []string{"UNIQUE (name)"}

	bare := floor(plain, loadData, new(tuning))
	zipped := loading("gzip", plain, func(r *trial, db testkit.Database) {
		r.streamer(db, keyed(r.gzip(r.feed(plain)))...)
	})
	creating := &side{name: "into a table that Towline creates", run: func(r *trial) {
		db := r.database(r)
		r.streamer(db, keyed(r.feed(plain))...)
		r.verify(db, plain)
	}}
	return []row{
		againstFloor("shape-indexes", "three secondary indexes", indexed),
		againstFloor("shape-unique", "a second unique index", unique),
		againstFloor("shape-long", "values of 10 kB", described(products("described", b.scaled(20_000)), 10_000)),
		timeRatio("shape-gzip", zipped, bare, target{}),
		timeRatio("shape-created", creating, bare, target{}),
	}
}

// againstFloor is a row for upserting d as CSV into an empty table.
func againstFloor(name, what string, d dataset) row {
	ours := loading(what, d, func(r *trial, db testkit.Database) { r.streamer(db, keyed(r.feed(d))...) })
	return timeRatio(name, ours, floor(d, loadData, new(tuning)), target{})
}

// modeRows is the modes that no main workload uses.
func modeRows(b *bench) []row {
	d := products("shape", b.scaled(shapeSize))
	bare := floor(d, loadData, new(tuning))
	filling := func(mode string) row {
		return timeRatio("mode-"+mode, loading(mode, d, func(r *trial, db testkit.Database) {
			r.streamer(db, r.feed(d), "--table", "products", "--mode", mode)
		}), bare, target{})
	}
	table := newRefreshed(d, 50)
	upserting := table.upsertingAll()
	refreshing := func(mode string) row {
		return speedRatio("mode-"+mode, table.ours(mode+", 2% changed", "--mode", mode), upserting, target{})
	}
	return []row{filling("append"), filling("replace"), refreshing("update"), refreshing("sync")}
}

// mariaDBRows is the main workloads on MariaDB.
func mariaDBRows(b *bench) []row {
	d, _ := mainData(b)
	feed := products("feed", b.scaled(feedSize))
	table := newRefreshed(feed, 50)
	rows := []row{
		timeRatio("mariadb-lines", mainJob("lines", d), floor(d, loadData, new(tuning)), atMost(1.1)),
		againstFloor("mariadb-feed", "feed", feed),
		speedRatio("mariadb-refresh", table.ours("2% changed"), table.upsertingAll(), target{}),
	}
	return b.elsewhere(testkit.MariaDB, []string{"--innodb-log-file-size=1G"}, rows...)
}

// described returns products with a column of about size bytes of text.
func described(d dataset, size int) dataset {
	short := d.row
	d.columns = append(slices.Clone(d.columns), column{"description", "TEXT"})
	d.row = func(i int) []string { return append(short(i), words(random(i), size/7)) }
	return d
}

func (r *trial) gzip(name string) string {
	return r.file(name+".gz", func(w *bufio.Writer) {
		plain, err := os.Open(filepath.Join(r.inputs, name))
		must(r, err)
		defer plain.Close()
		zipped := gzip.NewWriter(w)
		_, err = io.Copy(zipped, plain)
		must(r, err)
		must(r, zipped.Close())
	})
}
