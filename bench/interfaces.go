//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"path/filepath"

	"github.com/towline/towline/internal/testkit"
)

// nearCommand is how much more than streamer run another interface may take for the same job.
var nearCommand = atMost(1.25)

// A way is one interface. It times the job nightly, which upserts a file into products.
type way struct {
	name string
	run  func(r *trial, db testkit.Database, file string) *testkit.Process
}

func byCommand(r *trial, db testkit.Database, file string) *testkit.Process {
	return r.time("streamer", runArguments(db.URL, keyed(file, "--name", "nightly")...)...)
}

func byFeedsFile(r *trial, db testkit.Database, file string) *testkit.Process {
	feeds := r.file(file+".yaml", func(w *bufio.Writer) {
		put(w, "feeds:\n  nightly: {schedule: '0 2 * * *', table: products, key: sku, source: ", file, "}\n")
	})
	// This fails for a feed that has never run, which is due anyway.
	r.start("streamer", "feed", "run", "nightly", "--db", db.URL).Wait()
	return r.time("streamer", "serve", feeds, "--once", "--db", db.URL)
}

func byGoPackage(r *trial, db testkit.Database, file string) *testkit.Process {
	return r.time(testkit.Program(r, filepath.Join("bench", "host")), db.URL, file)
}

// write runs the job, takes its CPU time too, and checks by the ledger that it wrote so many rows.
func (w way) write(r *trial, db testkit.Database, d dataset, written int) {
	r.sample[cpuSeconds] = w.run(r, db, r.feed(d)).CPU().Seconds()
	var status struct {
		Jobs []struct{ Counts struct{ Written int64 } }
	}
	listed := r.start("streamer", "status", "nightly", "--json", "--db", db.URL).Expect(0).Stdout()
	must(r, json.Unmarshal([]byte(listed), &status))
	r.expect("written", status.Jobs[0].Counts.Written, written)
}

// interfaceRows sets a feeds file and the Go package against the command line, on the same jobs.
func interfaceRows(b *bench) (rows []row) {
	ten, feed := products("ten", 10), products("feed", b.scaled(feedSize))
	first := func(d dataset) func(way) *side {
		return func(w way) *side {
			return loading(w.name, d, func(r *trial, db testkit.Database) { w.write(r, db, d, d.count) })
		}
	}
	again := func(table *refreshed) func(way) *side {
		return func(w way) *side {
			return &side{name: w.name, run: func(r *trial) {
				table.refresh(r, func(db testkit.Database, d dataset) { w.write(r, db, d, table.changed) })
			}}
		}
	}
	for _, job := range []struct {
		name string
		side func(way) *side
	}{
		{"tiny", first(ten)},
		{"tiny-refresh", again(newRefreshed(ten, 50))},
		{"feed", first(feed)},
		{"refresh", again(newRefreshed(feed, 50))},
	} {
		command := job.side(way{"streamer run", byCommand})
		serve, host := job.side(way{"streamer serve --once", byFeedsFile}), job.side(way{"a Go program", byGoPackage})
		rows = append(rows, costRows("interface-serve-"+job.name, serve, command)...)
		rows = append(rows, costRows("interface-go-"+job.name, host, command)...)
	}
	return rows
}

// costRows are the time, CPU time and memory of a side, as multiples of the command's.
func costRows(name string, ours, command *side) []row {
	return []row{
		timeRatio(name, ours, command, nearCommand),
		ratio(name+"-cpu", ours, command, cpuSeconds, "%.2f× the CPU", nearCommand),
		ratio(name+"-memory", ours, command, megabytes, "%.2f× the memory", nearCommand),
	}
}
