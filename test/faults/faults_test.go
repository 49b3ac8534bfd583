//go:build unix

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// TestEveryKindOfJobSurvivesFaults is a slice of the whole run. Each database gets two thirds of
// the kinds of job, and a lane for each makes sure that all of them run, however slow the machine is.
func TestEveryKindOfJobSurvivesFaults(t *testing.T) {
	for i, database := range []string{testkit.MySQL, testkit.MySQLInsert, testkit.MariaDB, testkit.Postgres} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, database)
			var kinds []string
			for k, kind := range jobKinds {
				if k%3 != i%3 {
					kinds = append(kinds, kind)
				}
			}
			counts, err := runTrial(t,
				plan{seed: 1, database: database, jobs: kinds, lanes: len(kinds), faults: 30, brief: true})
			if err != nil {
				t.Fatal(err)
			}
			for _, kind := range kinds {
				if counts.count(jobCounts, kind) == 0 {
					t.Errorf("no %s job ran", kind)
				}
			}
		})
	}
}

func TestTheModelKeepsTheGuarantees(t *testing.T) {
	records := func(products ...product) (records []record) {
		for _, p := range products {
			records = append(records, record{product: p})
		}
		return records
	}
	m := newModel(schema{keyed: true, uniqueEAN: true, checked: true})
	m.load(rules{mode: "append"}, records(
		product{"ke1", "A", null, "1", "10"}, product{"ke2", "spared", null, "1", "20"}, product{"ke3", "unseen", null,
			"1", null},
	))
	got := m.load(rules{mode: "sync", byKey: true}, records(
		product{"KE1", "B", absent, "1", "10"},
		product{"ké1", "A", absent, absent, absent},
		product{"ke1", "A", null, "1", "10"},
		product{"ke2", "clashes", null, "1", "10"},
		product{"ke4", absent, null, "1", null},
		product{"ke5", "new", absent, absent, absent},
		product{"ke5", "negative", null, "-1", null},
	))
	want := []outcome{{written: 1}, {written: 1}, {unchanged: 1}, {rejected: 1}, {rejected: 1}, {written: 1},
		{rejected: 1}}
	if !slices.Equal(got.outcomes, want) || got.deleted != 1 {
		t.Errorf("got %+v, want %+v and one row deleted", got, want)
	}
	if got, want := fmt.Sprint(m.stored), "map[ke1:[ke1 A NULL 1 10] ke2:[ke2 spared NULL 1 20] ke5:[ke5 new NULL 7 "+
		"NULL]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
