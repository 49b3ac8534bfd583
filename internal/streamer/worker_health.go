package streamer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/protocol"
)

// A worker is named for its rejects if it gave at least suspectShare of them, and suspectRejects, and
// rejects suspectFactor times as often as the others.
const (
	suspectShare   = 0.9
	suspectRejects = 10
	suspectFactor  = 5
)

// callers is what the coordinator knows of the workers that run the user's code, beside the window's figures.
type callers struct {
	scripts *string // the digest that the first of them has
	// broken is why the last one whose code failed has left, if no other has finished an item since.
	broken  error
	refused map[string]bool  // by name
	tallies map[string]tally // by name
}

type tally struct{ records, rejects int64 }

func (c *coordinator) hearCaller(r *protocol.WorkerRequest, news []protocol.Done) {
	callers := &c.callers
	if callers.scripts == nil {
		callers.scripts = r.Scripts
	}
	if r.Calls == nil {
		return
	}
	if r.Calls.Advice != "" {
		c.notes.caution(r.Calls.Advice)
	}
	for _, done := range news {
		t := callers.tallies[r.Name]
		callers.tallies[r.Name] = tally{t.records + int64(done.Records), t.rejects + int64(done.Rejects)}
		callers.broken = nil
	}
}

// hearRefusal notes that a member will not serve the run. The run goes on with the others, if there are any.
func (c *coordinator) hearRefusal(r *protocol.Refusal) {
	c.meter.refusal = r.Reason
	if c.callers.refused[r.Name+r.Reason] {
		return
	}
	c.callers.refused[r.Name+r.Reason] = true
	own := r.Name == protocol.Name()
	if r.Broken || own {
		if c.callers.broken = errors.New(r.Reason); !own {
			c.callers.broken = fmt.Errorf("%s (on %s)", r.Reason, r.Name)
		}
	}
	if own && !c.window.HasWorkers() {
		c.fail(c.callers.broken)
		return
	}
	c.notes.caution(fmt.Sprintf("%s cannot serve this job: %s", r.Name, r.Reason))
}

// noteSuspect names a worker that gave nearly all the rejects, as one with a wrong key does.
func (c *coordinator) noteSuspect() {
	var all tally
	for _, t := range c.callers.tallies {
		all = tally{all.records + t.records, all.rejects + t.rejects}
	}
	for name, t := range c.callers.tallies {
		others := tally{all.records - t.records, all.rejects - t.rejects}
		if t.rejects >= suspectRejects && float64(t.rejects) >= suspectShare*float64(all.rejects) &&
			others.records >= suspectRejects && t.rejects*others.records > suspectFactor*others.rejects*t.records {
			c.notes.add(fmt.Sprintf("the worker %s gave %s of the function's %s rejects, so the fault may lie with it",
				name, humanize.Comma(t.rejects), humanize.Comma(all.rejects)))
		}
	}
}

// awaitCalls waits until no call is in flight in a halted run, which --timeout bounds.
func (c *coordinator) awaitCalls(alive context.Context) {
	start := time.Now()
	_ = c.await(alive, func() bool {
		calls := c.window.Calls()
		if calls.InFlight > 0 && time.Since(start) > protocol.Heartbeat {
			c.notes.warn("waiting for the calls in flight; Ctrl-C or SIGTERM stops without them")
		}
		return calls.InFlight == 0 && c.window.HaltHeard() || !c.conn.Connected()
	})
}
