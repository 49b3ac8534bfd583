//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

var jobKinds = []string{
	"lines", "append", "upsert", "update", "sync", "replace", "query-by", "query-each", "exec",
	"serve", "shards", "created", "live", "live-client", "live-nats", "backfill", reviewedKind, lookupsKind,
}

const (
	// nights is how many jobs a story runs on its table.
	nights = 3
	// A large job has three batches or more at full speed, so that they overlap.
	largeRecords = 50_000
	// largeEvery is how many stories there are for each that may be large.
	largeEvery = 4
)

// story is the life of one table: a job, some edits, the next night's job. Its seed decides all of it.
type story struct {
	*lane
	t     testkit.TB
	r     *rand.Rand
	shell *testkit.Shell
	kind  string
	table string
	size  int // about how many records a source has
}

// tellStories takes the kinds of job in turn, until the storm is over.
func (l *lane) tellStories(testkit.TB) {
	for !l.over.Load() {
		number := l.stories.Add(1)
		l.try(func(t testkit.TB) {
			s := &story{lane: l, t: t, r: l.random(number), shell: testkit.NewShell(t),
				table: fmt.Sprintf("t%04d", number)}
			s.kind, s.size = l.jobs[(l.seed+uint64(number))%uint64(len(l.jobs))], 200+s.r.IntN(1000)
			// One at a time leaves the machine enough to keep its leases.
			live := strings.HasPrefix(s.kind, "live")
			if number%largeEvery == 1 && s.kind != "exec" && !live && l.large.CompareAndSwap(false, true) {
				defer l.large.Store(false)
				s.size += largeRecords
			}
			s.shell.Dir = filepath.Join(l.shell.Dir, s.table)
			must(t, os.Mkdir(s.shell.Dir, 0o755))
			switch {
			case s.kind == "lines":
				s.tellLines()
			case s.kind == "backfill":
				s.tellBackfill()
			case s.kind == lookupsKind:
				s.tellLookups()
			case live:
				s.tellLive()
			case s.kind == "exec" && chance(s.r, 0.3):
				s.tellAnswers()
			default:
				s.tellProducts()
			}
			must(t, os.RemoveAll(s.shell.Dir))
		})
	}
}

// goesOn reports whether the story has another night.
func (s *story) goesOn(night int) bool { return night == 0 || night < nights && !s.over.Load() }

// newJob picks a shape and a pace for a job with so many records to do.
func (s *story) newJob(records int, args ...string) *job {
	j := &job{kind: s.kind, shape: pick(s.r, separate, separate, separate, inside, inside, mixed), table: s.table,
		target: s.table, runner: s.streamer, args: args}
	if s.kind == "serve" && j.shape == separate { // an instance always has writers
		j.shape = mixed
	}
	if j.shape != separate {
		j.args = append(j.args, "--writers", fmt.Sprint(1+s.r.IntN(4)))
	}
	if j.shape == inside {
		j.args = append(j.args, "--workers", fmt.Sprint(1+s.r.IntN(3)))
	}
	if s.size < largeRecords {
		seconds := 2 + s.r.IntN(3)
		j.args = append(j.args, "--rate", fmt.Sprint(1+records/seconds), "--window", pick(s.r, "8KiB", "16KiB", "1MiB"))
	}
	return j
}

// complete runs a job to its end.
func (s *story) complete(j *job) history {
	s.log.printf("%s: %s, %s: %s", s.streamer.name, s.table, j.shape, strings.Join(j.args, " "))
	return s.lane.complete(s.t, s.shell, j)
}

// matched counts a job that passed its checks.
func (s *story) matched(j *job, records int) {
	s.counts.add(jobCounts, j.kind, 1)
	s.counts.add(shapeCounts, j.shape, 1)
	size := "in paced jobs"
	if s.size >= largeRecords {
		size = "in large jobs at full speed"
	}
	s.counts.add(recordCounts, size, records)
}
