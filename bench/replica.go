//go:build unix

package main

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/towline/towline/internal/testkit"
)

const (
	worstLag figure = "lag"
	maxLag          = 5 * time.Second
	// beatEvery is how often the lag is sampled.
	beatEvery = 200 * time.Millisecond
)

// replicaRows has a replica that is weaker than its source, as many are: it applies on one thread,
// each of its syncs takes a millisecond longer, and its weights have two indexes for reports.
func replicaRows(b *bench) []row {
	var replica *testkit.Server
	lagging := func(name string, write func(r *trial, db testkit.Database)) *side {
		return once(&side{name: name, run: func(r *trial) {
			if replica == nil {
				r.server.Root.Run(r, "RESET BINARY LOGS AND GTIDS")
				replica = r.server.StartReplica(r.t, "--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1",
					"--binlog-group-commit-sync-delay=1000", "--replica-parallel-workers=1")
			}
			db := r.server.NewDatabase(r) // r.database would reset the log under the replica
			stop := r.watchLag(db, replica)
			write(r, db)
			stop()
			db.Run(r, "DROP DATABASE "+db.Name)
		}})
	}
	flooding := func(by route) func(*trial, testkit.Database) {
		return func(r *trial, db testkit.Database) {
			r.flood(db, by, r.scaled(updatesAMinute), time.Minute/updatesAMinute)
		}
	}
	loadingLines := func(paced bool) func(*trial, testkit.Database) {
		return func(r *trial, db testkit.Database) {
			r.start("streamer", runArguments(db.URL, r.lines("one.txt", 0, 1))...).Expect(0)
			replica.CatchUp(r, r.server)
			replica.Open(r, db.Name).Run(r, "ALTER TABLE weights ADD INDEX (weight), ADD INDEX (file, weight)")
			d, _ := mainData(b)
			args := []string{r.text(d)}
			if paced {
				args = append(args, "--replica", replica.URL, "--max-lag", maxLag.String())
			}
			r.expect("rows written", r.streamer(db, args...).Written, d.count)
		}
	}
	const format = "%.1f s behind at worst"
	return []row{
		absolute("replica-direct", lagging("80,000 direct upserts a minute", flooding(directly)), worstLag, format,
			target{}),
		absolute("replica-live", lagging("80,000 live updates a minute", flooding(overHTTP)), worstLag, format,
			atMost(maxLag.Seconds())),
		absolute("replica-bulk", lagging("bulk load", loadingLines(false)), worstLag, format, target{}),
		absolute("replica-bulk-paced", lagging("bulk load with --replica", loadingLines(true)), worstLag, format,
			atMost(maxLag.Seconds())),
	}
}

// watchLag measures lag apart from the replica's own figure: it is how long the source has had a
// beat that the replica lacks. stop waits for the replica, and records the worst.
func (r *trial) watchLag(db testkit.Database, replica *testkit.Server) (stop func()) {
	db.Run(r, "CREATE TABLE beats (n INT PRIMARY KEY)")
	replica.CatchUp(r, r.server)
	copied := replica.Open(r, db.Name)
	var beats []time.Time
	var worst time.Duration
	var err error
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for writing := true; err == nil; time.Sleep(beatEvery) {
			var seen int
			if err = copied.QueryRow("SELECT COUNT(*) FROM beats").Scan(&seen); seen < len(beats) {
				worst = max(worst, time.Since(beats[seen]))
			} else if !writing {
				return
			}
			if writing && err == nil {
				_, err = db.Exec("INSERT INTO beats VALUES (" + strconv.Itoa(len(beats)) + ")")
				beats = append(beats, time.Now())
			}
			select {
			case <-done:
				writing = false
			default:
			}
		}
	})
	finish := sync.OnceFunc(func() { close(done) })
	r.Cleanup(finish)
	return func() {
		finish()
		if watching.Wait(); err != nil {
			must(r, fmt.Errorf("watching the lag: %w", err))
		}
		r.sample[worstLag] = worst.Seconds()
	}
}
