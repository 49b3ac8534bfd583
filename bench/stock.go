//go:build unix

package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"github.com/towline/towline/internal/testkit"
)

const stockSize = 2_000_000

// stockRows is a table several times the buffer pool, on a server with MySQL's own sizes.
func stockRows(b *bench) []row {
	d := products("large", b.scaled(stockSize))
	ours := loading("shuffled keys", d, func(r *trial, db testkit.Database) { r.streamer(db, keyed(r.feed(d))...) })
	appending := loading("the same as an append", d, func(r *trial, db testkit.Database) {
		r.streamer(db, r.feed(d), "--table", "products")
	})
	bare := floor(inTwoRanges(d), loadData, &tuning{connections: 2})

	table, tenfold := newRefreshed(d, 50), newRefreshed(products("large10", 10*d.count), 50)
	table.database, tenfold.database = loaded(inTwoRanges(d)), loaded(inTwoRanges(tenfold.holds))
	refresh, all := table.ours("2% changed"), once(table.upsertingAll())
	larger := once(tenfold.ours("10× the rows"))
	return b.elsewhere(testkit.MySQL, []string{"--innodb-buffer-pool-size=128M", "--innodb-redo-log-capacity=100M"},
		speedRatio("stock-script", ours, sortingScript(d), atLeast(1.5)),
		timeRatio("stock-floor", ours, bare, atMost(1.3)),
		timeRatio("stock-append", appending, bare, atMost(1.3)),
		absolute("stock-memory", ours, megabytes, "%.0f MB", memoryLimit),
		speedRatio("stock-refresh", refresh, all, atLeast(4)),
		speedRatio("stock-sync", table.ours("sync, 2% changed", "--mode", "sync"), all, atLeast(4)),
		row{"stock-10x-time", []*side{larger, refresh},
			func() float64 { return larger.median(seconds) / refresh.median(seconds) / 10 }, "%.2f× the time a " +
				"row", atMost(1.3)},
		memoryRatio("stock-10x-memory", larger, refresh),
	)
}

// inTwoRanges returns products in the order of their keys, but for its two halves taking turns, a
// piece of the floor at a time. Two connections then load a range each.
func inTwoRanges(d dataset) dataset {
	order := sync.OnceValue(func() (order []int32) {
		sorted := make([]int32, d.count)
		for i := range sorted {
			sorted[i] = int32(i)
		}
		slices.SortFunc(sorted, func(a, b int32) int { return cmp.Compare(scramble(int(a)), scramble(int(b))) })
		pieces := slices.Collect(slices.Chunk(sorted, rowsPerLoad))
		half := (len(pieces) + 1) / 2
		for i := range pieces {
			order = append(order, pieces[i/2+i%2*half]...)
		}
		return order
	})
	shuffled := d.row
	d.name, d.row = d.name+"-sorted", func(i int) []string { return shuffled(int(order()[i])) }
	return d
}

// sortingScript sorts the file with Polars, and sends it in one LOAD DATA.
func sortingScript(d dataset) *side {
	python := filepath.Join(testkit.Cache, "polars", "bin", "python")
	s := loading("Polars sorts, then LOAD DATA", d, func(r *trial, db testkit.Database) {
		r.time(python, r.script("sort_and_load.py"), r.feed(d), filepath.Join(r.TempDir(), "rows"),
			mysqlTool("mysql"), "--no-defaults", "-uroot", "-S", r.server.Socket, db.Name)
	})
	s.needs = []string{python, mysqlTool("mysql")}
	return s
}

// elsewhere has rows run on a server of their own, which starts with the first of them.
func (b *bench) elsewhere(kind string, flags []string, rows ...row) []row {
	var other *bench
	moved := map[*side]bool{}
	for _, row := range rows {
		for _, s := range row.sides {
			if moved[s] {
				continue
			}
			run := s.run
			moved[s], s.run = true, func(r *trial) {
				if other == nil {
					other = b.on(b.t, kind, flags...)
				}
				r.bench = other
				run(r)
			}
		}
	}
	return rows
}
