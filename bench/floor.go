//go:build unix

package main

import (
	"fmt"
	"os"
	"strconv"

	"github.com/towline/towline/internal/testkit"
)

// floorConnections are tried by each floor, which goes on with the faster.
var floorConnections = []int{2, 4}

// A tuning remembers the faster of floorConnections for one workload.
type tuning struct{ connections int }

// best calls run with each of floorConnections the first time and keeps the
// faster result. From then on it calls run with that number only.
func (t *tuning) best(r *trial, run func(r *trial, connections int)) {
	if t.connections > 0 {
		run(r, t.connections)
		return
	}
	for i, connections := range floorConnections {
		attempt := *r
		attempt.sample, attempt.first = map[figure]float64{}, r.first && i == 0
		must(r, testkit.Try(r, func(scope testkit.TB) {
			attempt.TB = scope
			run(&attempt, connections)
		}))
		if i == 0 || attempt.sample[seconds] < r.sample[seconds] {
			r.sample[seconds], r.sample[megabytes] = attempt.sample[seconds], attempt.sample[megabytes]
			t.connections = connections
		}
	}
}

// floor is the side in which the bare database takes d's finished rows.
func floor(d dataset, how method, tuned *tuning) *side {
	name := map[method]string{loadData: "floor by LOAD DATA", insert: "floor by INSERT"}[how]
	return &side{name: fmt.Sprintf("%s (%s)", name, d.name), run: func(r *trial) {
		tuned.best(r, func(r *trial, connections int) {
			db := r.empty(d)
			r.record(r.startFloor(db.URL, d, how, connections), 0)
			r.verify(db, d)
		})
	}}
}

func (r *trial) startFloor(url string, d dataset, how method, connections int) *testkit.Process {
	return r.startBaseline("+floor", url, string(how), d.table, r.pieces(d, how), strconv.Itoa(connections))
}

// startBaseline runs one of baselines as a process of its own.
func (r *trial) startBaseline(args ...string) *testkit.Process {
	self, err := os.Executable()
	must(r, err)
	return r.start(self, args...)
}
