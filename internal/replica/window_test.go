package replica

import (
	"testing"
	"time"

	"github.com/towline/towline/internal/db"
)

// simulate writes batches as fast as the window lets two writers, to a replica that takes apply(n)
// over the n-th. It returns the worst lag, and the share of the time that the replica was busy.
func simulate(maxLag time.Duration, apply func(n int) time.Duration) (worst time.Duration, busy float64) {
	const batches, write, tick = 300, 100 * time.Millisecond, 10 * time.Millisecond
	w := window{maxLag: maxLag}
	var writers [2]struct {
		ticket int64
		done   time.Duration // 0 while it waits
	}
	var commits []time.Duration
	var now, spent, worked time.Duration
	for applied := 0; applied < batches; now += tick {
		var lag time.Duration
		if applied < len(commits) {
			lag, spent, worked = now-commits[applied], spent+tick, worked+tick
			if spent >= apply(applied) {
				applied, spent = applied+1, 0
			}
		}
		worst = max(worst, lag)
		s := db.ReplicaStatus{
			Lag:      lag.Truncate(time.Second),
			Received: db.LogPositions{"": {File: "log.9", Offset: int64(len(commits))}},
			Applied:  db.LogPositions{"": {File: "log.9", Offset: int64(applied)}},
		}
		for i := range writers {
			switch writer, at := &writers[i], (time.Time{}).Add(now); {
			case writer.ticket == 0:
				writer.ticket = w.join(s, at)
			case writer.done == 0 && w.admits(writer.ticket, s, at):
				writer.done = now + write
			case writer.done != 0 && now >= writer.done:
				commits, writer.ticket, writer.done = append(commits, now), 0, 0
			}
		}
	}
	return worst, float64(worked) / float64(now)
}

func TestLagStaysUnderTheLimitAndTheReplicaBusy(t *testing.T) {
	const maxLag = 5 * time.Second
	steady := func(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }
	for name, apply := range map[string]func(int) time.Duration{
		"twice as slow":  steady(100 * time.Millisecond),
		"8 times":        steady(400 * time.Millisecond),
		"30 times":       steady(1500 * time.Millisecond),
		"slowing 5-fold": func(n int) time.Duration { return time.Duration(1+4*(n/150)) * 100 * time.Millisecond },
	} {
		if worst, busy := simulate(maxLag, apply); worst > maxLag || busy < 0.85 {
			t.Errorf("%s: a lag of %s, and busy for %.2f of the time", name, worst, busy)
		}
	}
}

func TestPositionsFollowTheLogsFiles(t *testing.T) {
	early, late := db.LogPositions{"": {File: "log.999999", Offset: 900}}, db.LogPositions{"": {File: "log.1000000",
		Offset: 4}}
	if early.Reach(late) || !late.Reach(early) || !late.Reach(late) {
		t.Error("a later file is not later")
	}
}
