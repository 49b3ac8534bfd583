//go:build unix

// Faults runs every kind of job on a cluster of real processes while it kills, freezes and cuts off
// any of them, and compares what lands with a serial model. docs/faults.md has the method.
//
// It imports nothing of Towline's but testkit and the public client, so that the model shares no mistake with the
// product.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/testkit"
)

var databases = []string{testkit.MySQL, testkit.MySQLInsert, testkit.MariaDB, testkit.SQLite, testkit.Postgres}

func main() {
	seed := flag.Uint64("seed", uint64(time.Now().Unix()), "decides the inputs and the order of faults")
	faults := flag.Int("faults", 1000, "how many faults, shared evenly among the databases")
	kinds := flag.String("db", strings.Join(databases, ","), "the databases, one after another")
	jobs := flag.String("jobs", strings.Join(jobKinds, ","), "the kinds of job")
	lanes := flag.Int("lanes", defaultLanes, "how many jobs run at once")
	flag.Parse()

	testkit.Main(func(t testkit.TB) {
		chosen := choose(t, *kinds, databases)
		total := newTally()
		for _, kind := range chosen {
			counts, err := runTrial(t, plan{
				seed: *seed, database: kind, jobs: choose(t, *jobs, jobKinds), lanes: *lanes,
				faults: (*faults + len(chosen) - 1) / len(chosen),
			})
			if err != nil {
				t.Fatalf("seed %d, %s: %v", *seed, kind, err)
			}
			fmt.Printf("seed %d, %s: %d faults, and every job matched the model\n", *seed, kind,
				counts.total(faultCounts))
			total.merge(counts)
		}
		total.print(os.Stdout)
	})
}

// choose splits a flag's list, which may name only what is known.
func choose(t testkit.TB, list string, known []string) []string {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return names
}
