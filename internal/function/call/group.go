package call

import (
	"fmt"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// A call is kept unless making it again costs less than keeping it, alone or as one record of a batch.
	worthKeeping        = 200 * time.Microsecond
	worthKeepingInBatch = 50 * time.Microsecond
	// A copy that no flag bounds starts its next group while a quick one is still being kept, since
	// waiting for the commit would be a large part of its time.
	quickGroup = 250 * time.Millisecond
	// settleEvery is how long answers wait for the rest of a group that has turned out slow.
	settleEvery = 100 * time.Millisecond
)

// group is the calls that a copy gets at once.
type group struct {
	*Pool
	calls   []*call
	first   int64 // the throttle's number for the first call
	pending []answerAt
	since   time.Time       // of the pending answers' work
	retried bool            // some call is to be tried again
	kept    <-chan struct{} // closed when the answers so far are in the ledger
}

type answerAt struct {
	index int
	Answer
}

func (p *Pool) start(calls []*call) {
	g := &group{Pool: p, calls: calls, first: p.throttle.number(len(calls)), pending: make([]answerAt, 0, len(calls))}
	inputs := make([]Input, len(calls))
	for i, c := range calls {
		inputs[i] = c.input
		c.item.inFlight++
	}
	p.status.Made += int64(len(calls))
	p.status.InFlight += len(calls)
	to := p.freeCopy()
	to.running++
	p.running++
	p.groups.Go(func() {
		g.run(to, inputs)
		p.update(func() {
			to.running--
			p.running--
		})
	})
}

// run returns when the copy may have another group in this one's place.
func (g *group) run(to *copyState, inputs []Input) {
	var took, setup time.Duration
	var err error
	work := func() {
		start := time.Now()
		g.since = start
		setup, err = to.Call(g.ctx, inputs, g.answered)
		took = time.Since(start)
	}
	if g.Spec.Concurrency() > 1 {
		work()
	} else {
		g.Share(g.ctx, work)
	}
	if err != nil || g.ctx.Err() != nil {
		g.stop(err)
		return
	}
	g.update(func() {
		g.settle(setup)
		if !g.retried {
			g.sizer.observe(len(g.calls), took, setup)
		}
	})
	kept := g.kept
	if !g.sizer.fixed && took < quickGroup {
		kept, to.kept = to.kept, kept
	}
	if kept != nil {
		_ = g.await(g.ctx, kept) // the items hear why the pool has stopped
	}
}

func (g *group) answered(i int, a Answer) {
	g.pending = append(g.pending, answerAt{i, a})
	if !g.sizer.fixed && time.Since(g.since) >= settleEvery {
		g.update(func() { g.settle(0) })
	}
}

// settle acts on the pending answers.
func (g *group) settle(setup time.Duration) {
	if len(g.pending) == 0 {
		return
	}
	now := time.Now()
	took := now.Sub(g.since)
	each := took / time.Duration(len(g.pending))
	keep := g.worthKeeping(max(took-setup, 0) / time.Duration(len(g.pending)))

	var ops []job.CallOp
	if a := g.pending[0].Answer; a.OfBatch && len(g.calls) > 1 {
		g.repeatBatch(a, now)
	} else {
		for _, a := range g.pending {
			ops = g.conclude(ops, a, keep, now)
		}
	}
	if len(ops) > 0 && g.Ledger != nil {
		g.kept = g.Ledger.Apply(ops)
	}
	for _, a := range g.pending {
		it := g.calls[a.index].item
		it.Cost += each / time.Duration(g.Spec.Concurrency())
		it.inFlight--
		if len(ops) > 0 {
			it.kept = g.kept
		}
	}
	for _, a := range g.pending {
		if it := g.calls[a.index].item; it.inFlight == 0 {
			g.finishItem(it)
		}
	}
	g.status.InFlight -= len(g.pending)
	g.pending, g.since = g.pending[:0], now
}

// worthKeeping reports whether the ledger is to keep answers that took so long each.
func (g *group) worthKeeping(each time.Duration) bool {
	if g.Spec.Batch > 1 {
		return g.Spec.Remember || each >= worthKeepingInBatch
	}
	return g.Spec.Remember || g.Spec.InFlight > 0 || each >= worthKeeping
}

// conclude acts on one record's own answer, and adds what the ledger is to keep of it.
func (g *group) conclude(ops []job.CallOp, a answerAt, keep bool, now time.Time) []job.CallOp {
	c, number := g.calls[a.index], g.first+int64(a.index)
	switch {
	case a.Failure != "":
		g.crashed(c, a.Failure, now)
		return ops
	case a.Retry != "":
		g.noteRetry(a.Answer, 1, now)
		wait := g.throttle.retry(&c.retry, number, g.running, a.After, now)
		if c.retry.counted > 0 && c.retry.suspect && !c.marked {
			c.marked, ops = true, append(ops, c.keep(job.KeepCall, failingMark))
		}
		if c.retry.counted >= g.Spec.Retries {
			c.finish(Answer{Failure: fmt.Sprintf("%s (tried %d times; see --retries)", a.Retry, c.retry.tries)})
		} else if g.Spec.Batch > 1 && len(g.calls) == 1 { // it fails by itself, and would make any batch fail
			g.requeueAfter(wait, &g.queue.batches, []*call{c})
		} else {
			g.requeueAfter(wait, &g.queue.retries, []*call{c})
		}
		return ops
	}
	g.throttle.succeeded(number)
	g.worked()
	c.finish(a.Answer)
	switch {
	case !keep:
	case !a.Rejected:
		ops = append(ops, c.keep(job.KeepCall, a.JSON))
	case secret.Mask(string(a.JSON)) == string(a.JSON):
		ops = append(ops, c.keep(job.KeepReject, a.JSON))
	}
	return ops
}

func (c *call) finish(a Answer) {
	c.answer = a
	c.item.open--
}

// repeatBatch follows the failure of a whole batch. It goes again in halves, until the record at fault
// is alone. One that asks for a retry first goes again as it is.
func (g *group) repeatBatch(a Answer, now time.Time) {
	var wait time.Duration
	state := g.calls[0].retry
	if a.Retry != "" {
		g.noteRetry(a, len(g.calls), now)
		wait = g.throttle.retry(&state, g.first, g.running, a.After, now)
	}
	half := len(g.calls) / 2
	if a.Retry != "" && state.tries == 1 {
		half, g.calls[0].retry = 0, state
	} else {
		// If one half succeeds, the other is at fault, whichever of them begins first.
		for _, c := range []*call{g.calls[0], g.calls[half]} {
			c.retry = retryState{first: g.first, suspect: c.marked}
		}
	}
	g.requeueAfter(wait, &g.queue.batches, g.calls[:half])
	g.requeueAfter(wait, &g.queue.batches, g.calls[half:])
}

func (g *group) noteRetry(a Answer, records int, now time.Time) {
	g.retried = true
	g.status.Retried += int64(records)
	g.status.Retry = secret.Mask(a.Retry)
	if g.throttle.outageLength(now) > maxOutage {
		g.stop(fmt.Errorf("gave up after %s in which the function only asked for retries: %s", maxOutage, a.Retry))
	}
}

// requeueAfter queues calls again after a wait.
func (p *Pool) requeueAfter(wait time.Duration, list *[][]*call, calls []*call) {
	if wait == 0 {
		p.queue.push(list, calls)
		return
	}
	time.AfterFunc(wait, func() { p.update(func() { p.queue.push(list, calls) }) })
}
