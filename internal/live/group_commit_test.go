package live

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASyncWaitsForHalfOfTheCallersAndNeverInVainTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrivals := make(chan *request, maxRequests)
		g := groupCommit{arrivals: arrivals}
		const gap = groupCommitWait / 100
		for _, step := range []struct {
			waiting, coming, group int
			took                   time.Duration
		}{
			{waiting: 2, group: 2},
			{waiting: 1, group: 1},
			{waiting: 64, group: 64},
			{waiting: 2, coming: 30, group: 32, took: 30 * gap},
			{waiting: 1, group: 1, took: groupCommitWait},
			{waiting: 1, group: 1},
		} {
			for range step.waiting {
				arrivals <- new(request)
			}
			go func() {
				for range step.coming {
					time.Sleep(gap)
					arrivals <- new(request)
				}
			}()
			began := time.Now()
			if group := g.next(); len(group) != step.group || time.Since(began) != step.took {
				t.Fatalf("%+v: got %d after %s", step, len(group), time.Since(began))
			}
		}
	})
}
