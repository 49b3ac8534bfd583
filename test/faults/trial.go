//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/towline/towline/internal/testkit"
)

// defaultLanes is enough jobs at once that a fault in a shared process hits several.
const defaultLanes = 8

// plan says what a trial runs.
type plan struct {
	seed     uint64
	database string
	jobs     []string
	lanes    int
	faults   int
	brief    bool // no failovers, each of which starts a server and has jobs done twice
}

// trial is one cluster on one database, from its start to the check of its last job.
type trial struct {
	plan
	t      testkit.TB
	shell  *testkit.Shell
	counts *tally
	log    logbook

	db               testkit.Database
	steady           sync.RWMutex // held by a fault in the database server, and shared by the trial's own SQL
	server           *victim
	primary, standby *testkit.Server
	failovers        atomic.Int64
	nats             *testkit.NATS

	victims []*victim
	streams []*lane

	stories atomic.Int64 // how many were begun
	large   atomic.Bool  // a story of large jobs is under way
	stalled atomic.Int64 // jobs for which the storm pauses, so that a fault cannot cure their hang
	over    atomic.Bool  // no more faults come, so no more jobs begin

	failed context.Context // ends with the first failure
	fail   context.CancelCauseFunc
	tasks  sync.WaitGroup
}

// runTrial returns what was done, or the first failure and where its evidence is kept.
func runTrial(t testkit.TB, p plan) (*tally, error) {
	tr := &trial{plan: p, counts: newTally()}
	tr.failed, tr.fail = context.WithCancelCause(context.Background())
	defer tr.fail(nil)
	err := testkit.Try(t, func(t testkit.TB) {
		tr.t, tr.shell = t, testkit.NewShell(t)
		tr.startCluster()
		for _, l := range tr.streams {
			tr.beside(l.tellStories)
		}
		tr.beside(tr.storm)
		tr.tasks.Wait()
		tr.beside(tr.checkMembers)
		tr.tasks.Wait()
		if err := context.Cause(tr.failed); err != nil {
			t.Fatalf("%v", err)
		}
	})
	return tr.counts, err
}

// beside runs a task on its own goroutine.
func (tr *trial) beside(task func(testkit.TB)) {
	tr.tasks.Go(func() { tr.try(task) })
}

// try runs a task whose failure ends the trial. The evidence is gathered before the task's own
// processes and files go.
func (tr *trial) try(task func(testkit.TB)) {
	_ = testkit.Try(tr.t, func(outer testkit.TB) {
		if err := testkit.Try(outer, func(t testkit.TB) { task(lasting{t, outer}) }); err != nil {
			tr.log.first.Do(func() {
				tr.over.Store(true)
				tr.fail(fmt.Errorf("%w\n%s", err, tr.keepEvidence(err)))
			})
		}
	})
}

// lasting is a TB whose cleanups wait for the end of another.
type lasting struct {
	testkit.TB
	outer testkit.TB
}

func (l lasting) Cleanup(f func()) { l.outer.Cleanup(f) }
func (l lasting) TempDir() string  { return l.outer.TempDir() }

// random returns the generator of one strand of the trial: 0 for the storm, or a story's number.
func (tr *trial) random(strand int64) *rand.Rand {
	return rand.New(rand.NewPCG(tr.seed, uint64(strand)<<8|uint64(slices.Index(databases, tr.database))))
}

// run executes the trial's own statements, while the database server is left alone.
func (tr *trial) run(t testkit.TB, statements ...string) {
	tr.steady.RLock()
	defer tr.steady.RUnlock()
	tr.db.Run(t, statements...)
}

// rows is run for a query.
func (tr *trial) rows(t testkit.TB, query string) [][]string {
	tr.steady.RLock()
	defer tr.steady.RUnlock()
	return tr.db.Rows(t, query)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func shuffle[T any](r *rand.Rand, s []T) {
	r.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}

func chance(r *rand.Rand, p float64) bool { return r.Float64() < p }
