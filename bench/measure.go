//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"

	"github.com/towline/towline/internal/testkit"
)

// A figure is something that a run measures.
type figure string

const (
	seconds    figure = "seconds"
	cpuSeconds figure = "CPU seconds"
	megabytes  figure = "megabytes"
)

// A side is one way to do one job. Rows share sides, and each is run only as
// often as for one row.
type side struct {
	name  string
	long  bool     // takes half a minute or more, and so is run once
	needs []string // programs and files without which it is not run
	run   func(*trial)

	samples []map[figure]float64
	err     error
}

// missing names the first need that the machine lacks.
func (s *side) missing() string {
	for _, need := range s.needs {
		if _, err := exec.LookPath(need); err == nil {
			continue
		}
		if _, err := os.Stat(need); err != nil || !os.IsPathSeparator(need[0]) {
			return need
		}
	}
	return ""
}

func (s *side) done(runs int) bool {
	return s.err != nil || len(s.samples) >= runs || s.long && len(s.samples) > 0
}

func (s *side) median(f figure) float64 {
	var values []float64
	for _, sample := range s.samples {
		values = append(values, sample[f])
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// measure runs the rows' sides in turn, round after round, and reports each
// row as soon as it is complete.
func (b *bench) measure(rows []row, report func(row)) {
	var sides []*side
	for _, r := range rows {
		for _, s := range r.sides {
			if r.missing() == "" && !slices.Contains(sides, s) {
				sides = append(sides, s)
			}
		}
	}
	pending := func(s *side) bool { return slices.Contains(sides, s) && !s.done(b.runs) }
	reportComplete := func() {
		for len(rows) > 0 && !slices.ContainsFunc(rows[0].sides, pending) {
			report(rows[0])
			rows = rows[1:]
		}
	}
	reportComplete()
	// The long sides have a last round to themselves, so that they delay no other row.
	for round := range b.runs + 1 {
		for _, s := range sides {
			if pending(s) && s.long == (round == b.runs) {
				b.try(s)
				reportComplete()
			}
		}
	}
}

// try runs a side once.
func (b *bench) try(s *side) {
	sample := map[figure]float64{}
	s.err = testkit.Try(b.t, func(t testkit.TB) {
		shell := testkit.NewShell(t)
		s.run(&trial{TB: t, bench: b, shell: shell, sample: sample, first: len(s.samples) == 0})
	})
	if s.err != nil {
		fmt.Fprintf(os.Stderr, "  %s FAILED: %v\n", s.name, s.err)
		return
	}
	s.samples = append(s.samples, sample)
	fmt.Fprintf(os.Stderr, "  %s: %.2f s, %.0f MB\n", s.name, sample[seconds], sample[megabytes])
}

// A trial is one run of a side. What it starts and creates goes when it ends.
type trial struct {
	testkit.TB
	*bench
	shell  *testkit.Shell
	sample map[figure]float64
	first  bool
}

// start starts a program in the inputs' folder.
func (r *trial) start(name string, args ...string) *testkit.Process {
	return r.startWith(nil, name, args...)
}

func (r *trial) startWith(variables []string, name string, args ...string) *testkit.Process {
	// Linux counts a child's peak memory from its parent's, so shrink that and
	// reset it. Other systems have neither the habit nor the file.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)

	cmd := r.shell.Command(name, args...)
	cmd.Dir, cmd.Env = r.inputs, append(cmd.Env, variables...)
	p := testkit.Start(r, cmd)
	p.Patience = r.timeout
	return p
}

// record waits for p's exit status, and takes its time and memory as the trial's.
func (r *trial) record(p *testkit.Process, status int) *testkit.Process {
	elapsed, _ := p.Expect(status).Usage()
	r.sample[seconds] = elapsed.Seconds()
	r.recordMemory(p)
	return p
}

// recordMemory keeps the peak of the trial's largest process.
func (r *trial) recordMemory(p *testkit.Process) {
	_, peak := p.Usage()
	r.sample[megabytes] = max(r.sample[megabytes], float64(peak)/1e6)
}

// time runs a program that must succeed, and records it.
func (r *trial) time(name string, args ...string) *testkit.Process {
	return r.record(r.start(name, args...), 0)
}

// streamer times streamer run with the given arguments, into db.
func (r *trial) streamer(db testkit.Database, args ...string) testkit.Receipt {
	return r.time("streamer", runArguments(db.URL, args...)...).Receipt()
}

func runArguments(url string, args ...string) []string {
	return append([]string{"run", "--json", "--db", url}, args...)
}

// expect fails the trial unless a count is as it should be.
func (r *trial) expect(what string, got int64, want int) {
	if got != int64(want) {
		r.Fatalf("%s: %d, want %d", what, got, want)
	}
}
