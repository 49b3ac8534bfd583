//go:build unix

package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/towline/towline/internal/testkit"
)

const (
	// faultGap is the mean time between faults. Most last longer, so they overlap.
	faultGap = 400 * time.Millisecond
	// commitWithin is how long a link waits for a COMMIT whose answer it can swallow.
	commitWithin = 3 * time.Second
	// maxOutage shortens the faults that stop every job at once.
	maxOutage = 5 * time.Second
)

// spells are how long faults last, in milliseconds: on both sides of each lease (1.5, 4 and 10 s),
// and of the 5 s after which a server drops a frozen writer.
var spells = []time.Duration{100, 200, 300, 500, 700, 1000, 2000, 2000, 3000, 4500, 6000, 11000}

// fault is one way to harm a victim. do undoes the harm before it returns, and reports whether
// there was any.
type fault struct {
	name   string
	do     func(t testkit.TB, v *victim, spell time.Duration) bool
	copies map[string]int // in the deck, for each role
}

var faults = []fault{
	{"kill", kill, map[string]int{streamerRole: 10, workerRole: 5, writerRole: 6, liveRole: 4, natsRole: 1,
		serverRole: 1}},
	{"interrupt", interrupt, map[string]int{streamerRole: 5, workerRole: 3, writerRole: 3, liveRole: 1, natsRole: 1,
		serverRole: 1}},
	{"freeze", freeze, map[string]int{streamerRole: 4, workerRole: 4, writerRole: 6, liveRole: 1, natsRole: 1,
		serverRole: 1}},
	{failover, failOver, map[string]int{serverRole: 2}},
	{"double", double, map[string]int{streamerRole: 3}},
	{"freeze and double", freezeAndDouble, map[string]int{streamerRole: 2}},
	{"cut", cut, map[string]int{natsLink: 4, databaseLink: 6}},
	{"refuse", refuse, map[string]int{natsLink: 3, databaseLink: 3}},
	{"hold", hold, map[string]int{natsLink: 3, databaseLink: 3}},
	{"hold and cut", holdAndCut, map[string]int{natsLink: 3, databaseLink: 3}},
	{"swallow a COMMIT on", swallowCommit, map[string]int{databaseLink: 12}},
}

func kill(_ testkit.TB, v *victim, spell time.Duration) bool {
	p := v.process.Load()
	if v.role == serverRole {
		v.trial.primary.Kill()
	}
	p.Signal(syscall.SIGKILL)
	v.replace(p, spell)
	return true
}

func interrupt(t testkit.TB, v *victim, spell time.Duration) bool {
	p := v.process.Load()
	signal := syscall.SIGTERM
	if v.role == serverRole && v.trial.database == testkit.Postgres { // on SIGTERM it waits for its clients
		signal = syscall.SIGINT
	}
	p.Signal(signal)
	if v.role == workerRole || v.role == writerRole || v.role == liveRole {
		// A process that has only just started dies of the signal.
		if status := p.Wait(); status > 0 {
			t.Fatalf("%s left with status %d on SIGTERM: %v", v.name, status, p)
		}
	}
	v.replace(p, spell)
	return true
}

// replace waits for a process to end, and starts the next soon after.
func (v *victim) replace(p *testkit.Process, spell time.Duration) {
	if v.restart != nil {
		p.Wait()
		time.Sleep(spell / 4)
		v.restart()
	}
}

func freeze(_ testkit.TB, v *victim, spell time.Duration) bool {
	var p interface {
		Freeze()
		Thaw()
	} = v.process.Load()
	if v.role == serverRole {
		p = v.trial.primary
	}
	p.Freeze()
	time.Sleep(spell)
	p.Thaw()
	return true
}

// double starts a job a second time while it runs.
func double(_ testkit.TB, v *victim, _ time.Duration) bool {
	select {
	case v.lane.double <- struct{}{}:
		return true
	case <-v.process.Load().Ended():
		return false
	}
}

func freezeAndDouble(t testkit.TB, v *victim, spell time.Duration) bool {
	p := v.process.Load()
	p.Freeze()
	defer p.Thaw()
	defer time.Sleep(spell)
	return double(t, v, spell)
}

func cut(_ testkit.TB, v *victim, _ time.Duration) bool {
	v.proxy.Cut()
	return true
}

func refuse(_ testkit.TB, v *victim, spell time.Duration) bool {
	v.proxy.Refuse()
	time.Sleep(spell)
	v.proxy.Heal()
	return true
}

// hold makes everything on a link arrive late.
func hold(_ testkit.TB, v *victim, spell time.Duration) bool {
	v.proxy.BlackHole()
	time.Sleep(spell)
	v.proxy.Heal()
	return true
}

// holdAndCut loses what both sides believe they have sent.
func holdAndCut(_ testkit.TB, v *victim, spell time.Duration) bool {
	v.proxy.BlackHole()
	time.Sleep(spell)
	v.proxy.Cut()
	v.proxy.Heal()
	return true
}

func swallowCommit(_ testkit.TB, v *victim, _ time.Duration) bool {
	select {
	case <-v.proxy.SwallowCommit(0):
		return true
	case <-time.After(commitWithin):
		v.proxy.SwallowCommit(math.MaxInt)
		return false
	}
}

// card is a fault for any victim of one role.
type card struct {
	fault
	role string
}

// deal shuffles every fault that this cluster can have. One copy of each lies on top, so that even
// a short trial meets the rare ones.
func (tr *trial) deal(r *rand.Rand) []card {
	var roles []string
	for _, v := range tr.victims {
		if !slices.Contains(roles, v.role) {
			roles = append(roles, v.role)
		}
	}
	var top, rest []card
	for _, f := range faults {
		for _, role := range roles {
			if copies := slices.Repeat([]card{{f, role}}, f.copies[role]); len(copies) > 0 &&
				(f.name != failover || !tr.brief) {
				top, rest = append(top, copies[0]), append(rest, copies[1:]...)
			}
		}
	}
	shuffle(r, top)
	shuffle(r, rest)
	return append(top, rest...)
}

// storm plays cards until enough faults have hit running jobs.
func (tr *trial) storm(t testkit.TB) {
	defer tr.over.Store(true)
	r := tr.random(0)
	var deck []card
	var played atomic.Int64 // faults that hit, and those under way that still may
	for tr.counts.total(faultCounts) < tr.faults && !tr.over.Load() {
		time.Sleep(time.Duration(r.Int64N(int64(2 * faultGap))))
		tr.checkMembers(t)
		if tr.stalled.Load() > 0 || played.Load() >= int64(tr.faults) {
			continue
		}
		if len(deck) == 0 {
			deck = tr.deal(r)
		}
		c, spell := deck[0], pick(r, spells...)*time.Millisecond
		deck = deck[1:]
		if v := tr.claim(c.role, r.Int()); v != nil {
			played.Add(1)
			tr.beside(func(t testkit.TB) {
				if !tr.play(t, c, v, spell) {
					played.Add(-1)
				}
			})
		}
	}
}

// claim takes one of the victims of a role that a job is using, and that no other fault has.
func (tr *trial) claim(role string, lot int) *victim {
	free := slices.DeleteFunc(slices.Clone(tr.victims), func(v *victim) bool {
		return v.role != role || v.busy.Load() || !v.inUse()
	})
	if len(free) == 0 {
		return nil
	}
	v := free[lot%len(free)]
	v.busy.Store(true)
	return v
}

func (tr *trial) play(t testkit.TB, c card, v *victim, spell time.Duration) bool {
	defer v.busy.Store(false)
	defer v.harms.Add(1)
	if (v.role == serverRole || v.role == natsRole) && c.name != failover {
		spell = min(spell, maxOutage)
	}
	if c.name == failover {
		tr.standby = tr.primary.StartReplica(tr.t, tr.serverFlags()...)
	}
	if v.role == serverRole {
		tr.steady.Lock()
		defer tr.steady.Unlock()
	}
	if !v.inUse() && c.name != failover {
		return false
	}
	tr.log.printf("%s %s (%v)", c.name, v.name, spell)
	hit := c.do(t, v, spell)
	tr.log.printf("  over: %s %s, hit %t", c.name, v.name, hit)
	if hit {
		tr.counts.add(faultCounts, c.name+" "+v.role, 1)
	}
	return hit
}
