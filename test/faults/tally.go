//go:build unix

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
)

// The groups of a tally.
const (
	faultCounts  = "faults that hit a running job"
	rareCounts   = "rare moments"
	jobCounts    = "jobs that matched the model"
	shapeCounts  = "jobs by shape"
	runCounts    = "runs"
	recordCounts = "records"
)

// tally counts what a trial did. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	groups map[string]map[string]int
}

func newTally() *tally { return &tally{groups: map[string]map[string]int{}} }

func (t *tally) add(group, name string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups[group] == nil {
		t.groups[group] = map[string]int{}
	}
	t.groups[group][name] += n
}

func (t *tally) count(group, name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.groups[group][name]
}

func (t *tally) total(group string) (total int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.groups[group] {
		total += n
	}
	return total
}

// merge adds the counts of a trial that has ended.
func (t *tally) merge(ended *tally) {
	for group, counts := range ended.groups {
		for name, n := range counts {
			t.add(group, name, n)
		}
	}
}

func (t *tally) print(w io.Writer) {
	for _, group := range []string{faultCounts, rareCounts, jobCounts, shapeCounts, runCounts, recordCounts} {
		fmt.Fprintf(w, "\n%9d  %s\n", t.total(group), group)
		for _, name := range slices.Sorted(maps.Keys(t.groups[group])) {
			fmt.Fprintf(w, "%9d    %s\n", t.count(group, name), name)
		}
	}
}
