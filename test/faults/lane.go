//go:build unix

package main

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// maxRuns is how many runs of a job faults may end, so that a large one gets done too.
const maxRuns = 5

// retryAfter is how long a user waits before running a stopped job again.
const retryAfter = 300 * time.Millisecond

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
	runner      *victim // the lane's streamer, or its live writer
	args        []string
	query       bool // it reads the database
	once        bool // a finished one is refused when it is run again
}

func (j *job) usesNATS() bool     { return j.shape == separate || j.shape == mixed }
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
	harms int64 // those of the database when it started
}

// complete runs a job until it is done and none of its processes is left.
func (l *lane) complete(t testkit.TB, shell *testkit.Shell, j *job) history {
	var h history
	finished, records := l.total(t, j, finishedRuns), l.total(t, j, committedRecords)
	l.started.Store(0)
	l.job.Store(j)
	defer l.job.Store(nil)
	for !l.round(t, shell, j, &h) {
		time.Sleep(retryAfter)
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
		r := run{harms: l.databaseHarms()}
		r.Process = shell.Start("streamer", l.command(j)...)
		l.adopt(l.streamer, r.Process)
		l.started.Add(1)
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
			stopped = stopped || end == endKilled || end == endInterrupted || end == endUnreachable
		case <-look.C:
			watch.see(t, l.progress(j))
		case <-l.failed.Done():
			t.Fatalf("another job failed")
		}
	}
	return done && !stopped
}

func (l *lane) command(j *job) []string {
	args := slices.Concat([]string{"run", "--json", "--table", j.table}, j.args)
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

// The ways in which a run may end.
const (
	endDone        = "done"
	endResumed     = "done, from a watermark"
	endKilled      = "killed"
	endInterrupted = "interrupted"
	endTakenOver   = "taken over"
	endUnreachable = "could not reach the database to begin"
	endRefused     = "refused, as already finished"
)

// judge says how a run ended, and fails on any end that the guarantees do not allow.
func (l *lane) judge(t testkit.TB, j *job, r run, h *history) string {
	status := r.Wait()
	if status < 0 {
		return endKilled
	}
	receipt := r.Receipt()
	h.receipts = append(h.receipts, receipt)
	switch {
	case receipt.State == "done" && (status == 3 || status == 0 && receipt.Rejected == 0):
		if receipt.Resumed > 0 {
			return endResumed
		}
		return endDone
	case receipt.State == "interrupted" && status == 130:
		return endInterrupted
	case receipt.State != "failed" || status != 1:
	case strings.Contains(receipt.Error, "took over") && l.started.Load() > 1:
		return endTakenOver
	case strings.Contains(receipt.Error, "--restart") && j.once && l.started.Load() > 1:
		return endRefused
	case receipt.Read == 0 && (j.query || strings.Contains(receipt.Error, "cannot use the database")) &&
		(l.databaseHarmed() || l.databaseHarms() != r.harms):
		l.log.printf("%s: %s", l.streamer.name, receipt.Error)
		return endUnreachable
	}
	t.Fatalf("%s: a run ended with status %d: %v", j.table, status, r.Process)
	return ""
}

func (l *lane) databaseHarmed() bool {
	return l.server != nil && (l.server.busy.Load() || l.toData.link.busy.Load())
}

func (l *lane) databaseHarms() int64 {
	if l.server == nil {
		return 0
	}
	return l.server.harms.Load() + l.toData.link.harms.Load()
}
