package streamer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// A worker is named for its rejects if it gave at least suspectShare of them, and suspectRejects, and
// rejects suspectFactor times as often as the others.
const (
	suspectShare   = 0.9
	suspectRejects = 10
	suspectFactor  = 5
)

// callers is what the hub knows of the workers that run the user's code, beside the window's figures.
type callers struct {
	scripts *string // the digest that the first of them has
	// broken is why the last one whose code failed has left, if no other has finished an item since.
	broken  error
	refused map[string]bool  // by name
	tallies map[string]tally // by name
}

type tally struct{ records, rejects int64 }

func (h *hub) hearCaller(r *protocol.WorkerRequest, news []protocol.Done) {
	c := &h.callers
	if c.scripts == nil {
		c.scripts = r.Scripts
	}
	if r.Calls == nil {
		return
	}
	if r.Calls.Advice != "" {
		h.keep(r.Calls.Advice, true)
	}
	for _, done := range news {
		t := c.tallies[r.Name]
		c.tallies[r.Name], c.broken = tally{t.records + int64(done.Records), t.rejects + int64(done.Rejects)}, nil
	}
}

// hearRefusal notes that a member will not serve the run. The run goes on with the others, if there are any.
func (h *hub) hearRefusal(r *protocol.Refusal) {
	h.meter.refusal = r.Reason
	if h.callers.refused[r.Name+r.Reason] {
		return
	}
	h.callers.refused[r.Name+r.Reason] = true
	own := r.Name == protocol.Name()
	if r.Broken || own {
		if h.callers.broken = errors.New(r.Reason); !own {
			h.callers.broken = fmt.Errorf("%s (on %s)", r.Reason, r.Name)
		}
	}
	if own && !h.window.HasWorkers() {
		h.fail(h.callers.broken)
		return
	}
	h.keep(fmt.Sprintf("%s cannot serve this job: %s", r.Name, r.Reason), true)
}

// noteSuspect names a worker that gave nearly all the rejects, as one with a wrong key does.
func (h *hub) noteSuspect() {
	var all tally
	for _, t := range h.callers.tallies {
		all = tally{all.records + t.records, all.rejects + t.rejects}
	}
	for name, t := range h.callers.tallies {
		others := tally{all.records - t.records, all.rejects - t.rejects}
		if t.rejects >= suspectRejects && float64(t.rejects) >= suspectShare*float64(all.rejects) &&
			others.records >= suspectRejects && t.rejects*others.records > suspectFactor*others.rejects*t.records {
			h.keep(fmt.Sprintf("the worker %s gave %s of the function's %s rejects, so the fault may lie with it",
				name, humanize.Comma(t.rejects), humanize.Comma(all.rejects)), false)
		}
	}
}

// awaitCalls waits until no call is in flight in a halted run, which --timeout bounds.
func (h *hub) awaitCalls(alive context.Context) {
	start := time.Now()
	_ = h.await(alive, func() bool {
		calls := h.window.Calls()
		if calls.InFlight > 0 && time.Since(start) > protocol.Heartbeat {
			h.warn("waiting for the calls in flight; Ctrl-C or SIGTERM stops without them")
		}
		return calls.InFlight == 0 && h.window.HaltHeard() || !h.conn.Connected()
	})
}

// callsBottleneck tells what the function's calls add to the window's reading.
func (h *hub) callsBottleneck(cause job.Bottleneck, detail string) (job.Bottleneck, string) {
	switch calls := h.window.Calls(); {
	case calls.Outage:
		return job.Outage, calls.Retry
	case calls.Retry != "":
		return job.OnRetries, calls.Retry
	case cause == job.OnWorkers:
		return cause, calls.Advice
	}
	return cause, detail
}
