//go:build unix

package main

import (
	"regexp"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// The ways in which a run may end.
const (
	endDone        = "done"
	endResumed     = "done, from a watermark"
	endKilled      = "killed"
	endInterrupted = "interrupted"
	endTakenOver   = "taken over"
	endLeaseLost   = "did not get or keep its feed's lease"
	endUnreachable = "could not reach the database to begin"
	endBehind      = "noticed that a failover lost commits"
	endRefused     = "refused, as already finished"
)

// lostCommits matches what a run says that misses its batches, or the table that it created.
var lostCommits = regexp.MustCompile(`lost commits|is gone|doesn't exist`)

// judge says how a run ended, and fails on any end that the guarantees do not allow.
func (l *lane) judge(t testkit.TB, j *job, r run, h *history) (end string) {
	switch {
	case r.Wait() < 0:
		return endKilled
	case j.kind == "serve":
		end = l.judgeFeed(j, r)
	default:
		h.receipts = append(h.receipts, r.Receipt())
		end = l.judgeReceipt(j, r)
	}
	if end == "" {
		t.Fatalf("%s: a run ended with status %d: %v", j.table, r.Wait(), r.Process)
	}
	return end
}

func (l *lane) judgeReceipt(j *job, r run) string {
	switch status, receipt := r.Wait(), r.Receipt(); {
	case receipt.State == "done" && (status == 3 || status == 0 && receipt.Rejected == 0):
		if receipt.Resumed > 0 {
			return endResumed
		}
		return endDone
	case receipt.State == "interrupted" && status == 130:
		return endInterrupted
	case receipt.State == "failed" && status == 2 && strings.Contains(receipt.Error, "several databases") &&
		l.failovers.Load() > r.failovers:
		return endUnreachable // it heard of both servers as it began
	case receipt.State == "failed" && status == 1:
		return l.excuse(j, r, receipt.Error, receipt.Read == 0 && j.query)
	}
	return ""
}

var unreachable = regexp.MustCompile("cannot use the database|cannot reach")

// excuse says why a run was right to fail, if it was. An early one failed as it read the database
// to find out what to do, which is not retried.
func (l *lane) excuse(j *job, r run, failure string, early bool) string {
	switch {
	case strings.Contains(failure, "took over") && l.started.Load() > 1:
		return endTakenOver
	case strings.Contains(failure, "--restart") && j.once && l.started.Load() > 1:
		return endRefused
	case lostCommits.MatchString(failure) && l.failovers.Load() > r.failovers:
		return endBehind
	case (early || unreachable.MatchString(failure)) && l.harmedSince(r):
		l.log.printf("%s: %s", l.streamer.name, failure)
		return endUnreachable
	}
	return ""
}

// harmedSince reports whether a fault has had the lane's way to the database since a run started.
func (l *lane) harmedSince(r run) bool {
	return l.server != nil && (l.server.busy.Load() || l.toData.link.busy.Load() || l.databaseHarms() != r.harms)
}

func (l *lane) databaseHarms() int64 {
	if l.server == nil {
		return 0
	}
	return l.server.harms.Load() + l.toData.link.harms.Load()
}
