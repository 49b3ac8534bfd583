package call

import (
	"fmt"
	"time"
)

const (
	// Code that crashes on this many records in a row is broken, and the records are not to blame.
	brokenFromStart = 3   // if it has never answered
	brokenLater     = 100 // if it has: bad records do come in runs
	// decideAfter is how long crashes of code that has never answered wait for more records to judge it by.
	decideAfter = time.Second
)

// crashes tells poison records from code that is broken.
type crashes struct {
	worked      bool // the code has answered
	consecutive int  // records that crashed since the last answer
	last        string
	lastAt      time.Time
	undecided   []undecidedCall // crashes before the first answer
}

type undecidedCall struct {
	*call
	reason string
}

func (c *crashes) stopsCalls() bool {
	return c.consecutive >= brokenLater || !c.worked && c.consecutive >= brokenFromStart
}

// crashed rejects a record on which the code crashed, once it is known to work on others.
func (p *Pool) crashed(c *call, reason string, now time.Time) {
	k, in := &p.crashes, c.input
	k.consecutive++
	k.last, k.lastAt = fmt.Sprintf("%s:%d: %s", in.File, in.Line, reason), now
	if k.worked && !k.stopsCalls() {
		c.finish(Answer{Failure: reason})
	} else {
		k.undecided = append(k.undecided, undecidedCall{c, reason})
	}
}

func (p *Pool) worked() {
	p.crashes.worked, p.crashes.consecutive = true, 0
	p.rejectUndecided()
}

func (p *Pool) rejectUndecided() {
	for _, c := range p.crashes.undecided {
		c.finish(Answer{Failure: c.reason})
		p.finishItem(c.item)
	}
	p.crashes.undecided = nil
}

// judgeCrashes decides on the undecided crashes once no call is left that could still succeed. It returns
// when to look again.
func (p *Pool) judgeCrashes(now time.Time) (due time.Time) {
	k := &p.crashes
	switch {
	case len(k.undecided) == 0 || p.running > 0:
	case k.stopsCalls():
		reason := fmt.Sprintf("%s failed on %d records running, last on %s", p.Spec.Code, k.consecutive, k.last)
		p.stop(&BrokenError{reason})
	case now.Sub(k.lastAt) < decideAfter:
		return k.lastAt.Add(decideAfter)
	default:
		p.rejectUndecided()
	}
	return due
}
