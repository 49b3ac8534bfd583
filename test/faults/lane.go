//go:build unix

package main

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// maxRuns is how many runs of a job faults may end, so that a large one gets done too.
const maxRuns = 5

// retryAfter is how long a user waits before running a stopped job again.
const retryAfter = 300 * time.Millisecond

// ambushWithin is about how long a small job takes to survey its source and create its table.
const ambushWithin = 30 * time.Millisecond

// The shapes in which a job runs.
const (
	separate = "separate processes"
	inside   = "all inside streamer run"
	mixed    = "its own writers, shared workers"
	alone    = "a live writer"
)

// job is one command, which is run again until it is done.
type job struct {
	kind, shape string
	table       string
	target      string  // its --table, which differs from table if it has shards
	runner      *victim // the lane's streamer, or its live writer
	args        []string
	query       bool // it reads the database
	once        bool // a finished one is refused when it is run again
	overNATS    bool // a live writer takes its updates there
	ambushes    int  // how many of its first runs are killed as soon as they have opened it
}

func (j *job) usesNATS() bool     { return j.shape == separate || j.shape == mixed || j.overNATS }
func (j *job) usesDatabase() bool { return j.shape != separate || j.query }

// lane runs one job after another.
type lane struct {
	*trial
	streamer       *victim
	liveWriter     *victim
	toNATS, toData route
	job            atomic.Pointer[job]
	started        atomic.Int64 // runs of that job
	double         chan struct{}
}

func (tr *trial) newLane(name string) *lane {
	l := &lane{trial: tr, double: make(chan struct{})}
	l.streamer = tr.addVictim(streamerRole, name+"'s streamer", func() bool {
		return l.runs(func(j *job) bool { return j.runner == l.streamer && l.started.Load() <= maxRuns })
	})
	l.liveWriter = tr.addVictim(liveRole, name+"'s live writer", func() bool {
		return l.runs(func(j *job) bool { return j.runner == l.liveWriter })
	})
	l.streamer.lane = l
	l.toNATS = tr.newRoute(natsLink, name, func() bool { return l.runs((*job).usesNATS) })
	l.toData = tr.newRoute(databaseLink, name, func() bool { return l.runs((*job).usesDatabase) })
	return l
}

// runs reports whether the lane is running a job that fits.
func (l *lane) runs(fits func(*job) bool) bool {
	j := l.job.Load()
	if j == nil || !fits(j) {
		return false
	}
	p := j.runner.process.Load()
	return p != nil && p.Running()
}

// history is what the runs of a job came to.
type history struct {
	runs     int
	records  int // that they committed, by the ledger
	receipts []testkit.Receipt
}

// run is one process of a job.
type run struct {
	*testkit.Process
	harms, failovers int64 // those of the database when it started
}

// complete runs a job until it is done and none of its processes is left.
func (l *lane) complete(t testkit.TB, shell *testkit.Shell, j *job) history {
	var h history
	finished, records := l.total(t, j, finishedRuns), l.total(t, j, committedRecords)
	l.started.Store(0)
	l.job.Store(j)
	defer l.job.Store(nil)
	failovers := l.failovers.Load()
	// A failover may undo a job that was done. One that the new server has as finished is not run
	// again, so that a run which went on past a gap would show.
	undone := func() bool {
		return l.failedOver(failovers) && (l.total(t, j, finishedRuns) == finished || l.total(t, j, unfinishedRuns) > 0)
	}
	for !l.round(t, shell, j, &h) || undone() {
		time.Sleep(retryAfter)
	}
	if j.kind == "serve" {
		h.receipts = l.feedReceipts(t, j)
	}
	if l.failedOver(failovers) { // they may count what was lost
		h.receipts = nil
	}
	h.runs, h.records = int(l.started.Load()), l.total(t, j, committedRecords)-records
	if l.total(t, j, finishedRuns) == finished {
		t.Fatalf("%s: no run of %s finished, by the ledger", j.table, j.args)
	}
	return h
}

// round starts a run, and any that faults add beside it, and waits for them all. It reports whether
// they left the job done.
func (l *lane) round(t testkit.TB, shell *testkit.Shell, j *job, h *history) bool {
	ended := make(chan run, maxRuns+2)
	alive := 0
	start := func() {
		r := run{harms: l.databaseHarms(), failovers: l.failovers.Load()}
		r.Process = shell.Start("streamer", l.command(t, shell, j)...)
		l.adopt(l.streamer, r.Process)
		if l.started.Add(1) <= int64(j.ambushes) {
			l.beside(func(t testkit.TB) { l.ambush(t, j, r.Process) })
		}
		alive++
		go func() { <-r.Ended(); ended <- r }()
	}
	watch := l.newWatch(j.table)
	defer watch.release()
	look := time.NewTicker(lookEvery)
	defer look.Stop()

	done, stopped := false, false
	for start(); alive > 0; {
		select {
		case <-l.double:
			start()
		case r := <-ended:
			alive--
			end := l.judge(t, j, r, h)
			l.log.printf("%s: a run on %s ended: %s", l.streamer.name, j.table, end)
			l.counts.add(runCounts, end, 1)
			done = done || end == endDone || end == endResumed || end == endRefused
			stopped = stopped || !slices.Contains([]string{endDone, endResumed, endRefused, endTakenOver}, end)
		case <-look.C:
			watch.see(t, l.progress(j))
		case <-l.failed.Done():
			t.Fatalf("another job failed")
		}
	}
	return done && !stopped
}

// ambush kills a run soon after the ledger has it, which is when it surveys its source and creates
// its table. Random faults seldom land there.
func (l *lane) ambush(t testkit.TB, j *job, p *testkit.Process) {
	opened, unbegun := l.total(t, j, openedRuns), l.total(t, j, unbegunRuns)
	for p.Running() && l.total(t, j, openedRuns) == opened {
		time.Sleep(ambushWithin / 10)
	}
	time.Sleep(rand.N(ambushWithin))
	p.Kill()
	if l.total(t, j, unbegunRuns) > unbegun {
		l.counts.add(rareCounts, "a run was killed in its survey, or as it created its table", 1)
	}
}

func (l *lane) command(t testkit.TB, shell *testkit.Shell, j *job) []string {
	args := slices.Concat([]string{"run", "--json", "--table", j.target}, j.args)
	if j.kind == "serve" {
		args = l.asFeed(t, shell, j)
	}
	if j.usesNATS() {
		args = append(args, "--nats", l.toNATS.url)
	}
	if j.shape != separate {
		args = append(args, "--db", l.toData.url)
	}
	if j.query {
		args = append(args, "--from", l.toData.url)
	}
	return args
}
