//go:build unix

package main

import (
	"fmt"
	"strconv"

	"github.com/towline/towline/internal/testkit"
)

// Targets that several workloads share.
var (
	nearFloor   = atMost(1.15)
	memoryLimit = atMost(150)
)

// mainData is the weights of the main job, and of one ten times as long.
func mainData(b *bench) (lines, tenfold dataset) {
	return weights("lines", b.scaled(2_000_000), xxh64), weights("lines10", b.scaled(20_000_000), xxh64)
}

// linesRows is the main job.
func linesRows(b *bench) []row {
	d, tenfold := mainData(b)
	tuned := new(tuning)
	bare, bareTenfold := floor(d, loadData, tuned), once(floor(tenfold, loadData, tuned))
	ours, oursTenfold := mainJob("lines", d), once(mainJob("10× the lines", tenfold))
	inserting := loading("lines, local_infile off", d, func(r *trial, db testkit.Database) {
		r.withoutLocalInfile()
		r.streamer(db, r.text(d))
	})
	farDatabase := loading("database 20 ms away", d, func(r *trial, db testkit.Database) {
		db.URL = r.delayed(db.URL)
		r.streamer(db, r.text(d))
	})
	apart := func(name string, far bool) *side {
		return loading(name, d, func(r *trial, db testkit.Database) {
			input, c := r.text(d), r.cluster()
			if far {
				c.url = r.delayed(c.url)
			}
			c.add(nil, "worker")
			c.add(nil, "writer", "--db", db.URL)
			c.finish(c.submit(input))
		})
	}
	separate := apart("three processes", false)
	growth := func(large, small *side) float64 { return large.median(seconds) / small.median(seconds) }

	return []row{
		timeRatio("lines", ours, bare, atMost(1.1)),
		absolute("lines-memory", ours, megabytes, "%.0f MB", memoryLimit),
		timeRatio("lines-insert", inserting, floor(d, insert, new(tuning)), nearFloor),
		timeRatio("lines-separate", separate, ours, atMost(1.15)),
		timeRatio("lines-far-nats", apart("three processes, NATS 20 ms away", true), separate, atMost(1.3)),
		timeRatio("lines-far-database", farDatabase, ours, target{}),
		speedRatio("lines-spark", ours, spark(d, (*trial).text), peerGoal),
		speedRatio("lines-bento", ours, bentoLines(d), peerGoal),
		memoryRatio("lines-10x-memory", oursTenfold, ours),
		{"lines-10x-time", []*side{oursTenfold, ours, bareTenfold, bare},
			func() float64 { return growth(oursTenfold, ours) / growth(bareTenfold, bare) },
			"%.2f× the floor's growth", atMost(1.2)},
	}
}

func mainJob(name string, d dataset) *side {
	return loading(name, d, func(r *trial, db testkit.Database) { r.streamer(db, r.text(d)) })
}

// smallFiles returns the main job over a folder of files, and the same lines as one file.
func smallFiles(folder string, files, linesEach int) (job *side, whole dataset) {
	whole = weights("whole-"+folder, files*linesEach, xxh64)
	name := func(file int) string { return fmt.Sprintf("%s/%06d.txt", folder, file) }
	split := whole.with("split", func(i int, row []string) {
		row[0], row[1] = name(i/linesEach), strconv.Itoa(i%linesEach+1)
	})
	return loading(fmt.Sprint(files, " files"), split, func(r *trial, db testkit.Database) {
		for file := range files {
			r.lines(name(file), file*linesEach, linesEach)
		}
		r.streamer(db, folder)
	}), whole
}

// smallRows is what a job and a file cost by themselves.
func smallRows(b *bench) []row {
	ten := weights("ten", 10, xxh64)
	// A first job: it creates the table and the ledger too.
	first := func(name string, database func(*trial) testkit.Database) *side {
		return &side{name: name, run: func(r *trial) {
			db := database(r)
			r.streamer(db, r.text(ten))
			r.verify(db, ten)
		}}
	}
	intoMySQL := first("10 lines into a new MySQL database", func(r *trial) testkit.Database { return r.database(r) })
	intoSQLite := first("10 lines into a new SQLite file", (*trial).sqlite)

	many, whole := smallFiles("p", b.scaled(5000), 100)
	most, _ := smallFiles("q", b.scaled(100_000), 5)

	return []row{
		absolute("tiny", intoMySQL, seconds, "%.2f s", atMost(0.3)),
		absolute("tiny-sqlite", intoSQLite, seconds, "%.2f s", atMost(0.3)),
		timeRatio("small-files", many, mainJob("the same lines in one file", whole), atMost(2)),
		absolute("small-files-memory", once(most), megabytes, "%.0f MB", memoryLimit),
	}
}

func (r *trial) sqlite() testkit.Database { return testkit.NewDatabase(r, testkit.SQLite) }
