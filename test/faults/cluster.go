//go:build unix

package main

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/towline/towline/internal/testkit"
)

// sharedMembers is how many worker processes, and how many writer processes, serve the cluster.
const sharedMembers = 3

// The roles of victims.
const (
	streamerRole = "streamer"
	workerRole   = "worker"
	writerRole   = "writer"
	liveRole     = "live writer"
	natsRole     = "NATS"
	serverRole   = "database server"
	natsLink     = "link to NATS"
	databaseLink = "link to the database"
)

// victim is a process or a network link that faults can hit.
type victim struct {
	trial      *trial
	role, name string
	inUse      func() bool // by a running job

	busy  atomic.Bool  // a fault has it
	harms atomic.Int64 // how many faults in it have ended

	process atomic.Pointer[testkit.Process]
	restart func()         // nil for a streamer, which its lane runs again
	lane    *lane          // a streamer's
	proxy   *testkit.Proxy // a link's
}

func (tr *trial) addVictim(role, name string, inUse func() bool) *victim {
	v := &victim{trial: tr, role: role, name: name, inUse: inUse}
	tr.victims = append(tr.victims, v)
	return v
}

// route is how one process reaches NATS or the database.
type route struct {
	url  string
	link *victim // nil for an SQLite file
}

func (tr *trial) newRoute(role, owner string, inUse func() bool) route {
	url := tr.nats.URL
	if role == databaseLink {
		if url = tr.db.URL; tr.database == testkit.SQLite {
			return route{url: url}
		}
	}
	link := tr.addVictim(role, owner+"'s "+role, inUse)
	link.proxy = testkit.NewProxy(tr.t, url)
	return route{link.proxy.URL, link}
}

// anyJob returns a check for a running job that fits.
func (tr *trial) anyJob(fits func(*job) bool) func() bool {
	return func() bool {
		return slices.ContainsFunc(tr.streams, func(l *lane) bool { return l.runs(fits) })
	}
}

func (tr *trial) startCluster() {
	if tr.database == testkit.SQLite {
		tr.db = testkit.NewDatabase(tr.t, testkit.SQLite)
		tr.db.Run(tr.t, "PRAGMA journal_mode = WAL")
	} else {
		tr.primary = testkit.StartServer(tr.t, tr.database, tr.serverFlags()...)
		tr.db = tr.primary.NewDatabase(tr.t)
		tr.server = tr.addVictim(serverRole, serverRole, tr.anyJob(func(*job) bool { return true }))
		tr.adopt(tr.server, tr.primary.Process)
		tr.server.restart = func() { tr.primary.Restart(); tr.adopt(tr.server, tr.primary.Process) }
	}

	onNATS := tr.anyJob((*job).usesNATS)
	tr.nats = testkit.StartNATS(tr.t)
	nats := tr.addVictim(natsRole, natsRole, onNATS)
	tr.adopt(nats, tr.nats.Process)
	nats.restart = func() { tr.nats.Restart(); tr.adopt(nats, tr.nats.Process) }

	for i := 1; i <= sharedMembers; i++ {
		worker, writer := fmt.Sprint("worker ", i), fmt.Sprint("writer ", i)
		tr.startMember(tr.addVictim(workerRole, worker, onNATS), "worker", "--workers", fmt.Sprint(i), "--exec",
			program,
			"--nats", tr.newRoute(natsLink, worker, onNATS).url)
		tr.startMember(tr.addVictim(writerRole, writer, onNATS), "writer", "--writers", fmt.Sprint(i),
			"--nats", tr.newRoute(natsLink, writer, onNATS).url, "--db", tr.newRoute(databaseLink, writer, onNATS).url)
	}
	for i := 1; i <= tr.lanes; i++ {
		tr.streams = append(tr.streams, tr.newLane(fmt.Sprint("lane ", i)))
	}
}

// startMember starts a process that should last until a fault ends it.
func (tr *trial) startMember(v *victim, name string, args ...string) {
	v.restart = func() { tr.adopt(v, tr.shell.Start(name, args...)) }
	v.restart()
}

func (tr *trial) adopt(v *victim, p *testkit.Process) {
	v.process.Store(p)
	tr.log.follow(v, p)
}

// checkMembers fails if a lasting process has ended, and no fault ended it.
func (tr *trial) checkMembers(t testkit.TB) {
	for _, v := range tr.victims {
		if p := v.process.Load(); v.restart != nil && !p.Running() && !v.busy.Load() && p == v.process.Load() {
			t.Fatalf("%s ended by itself, with status %d: %v", v.name, p.Wait(), p)
		}
	}
}
