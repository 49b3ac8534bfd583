package call

import (
	"fmt"
	"time"
)

const (
	// Code that crashes on this many records running is broken, and the records are not to blame.
	brokenFromStart = 3   // if it has never answered
	brokenLater     = 100 // if it has: bad records do come in runs
	// doubtFor is how long crashes of code that has never answered wait for more records to judge it by.
	doubtFor = time.Second
)

// crashes tells poison records from code that is broken.
type crashes struct {
	worked  bool // the code has answered
	running int  // records that crashed since the last answer
	last    string
	lastAt  time.Time
	doubted []doubtedCall // crashes before the first answer
}

type doubtedCall struct {
	*call
	reason string
}

func (c *crashes) stopsCalls() bool {
	return c.running >= brokenLater || !c.worked && c.running >= brokenFromStart
}

// crashed rejects a record on which the code crashed, once it is known to work on others.
func (p *Pool) crashed(c *call, reason string, now time.Time) {
	k, in := &p.crashes, c.input()
	k.running++
	k.last, k.lastAt = fmt.Sprintf("%s:%d: %s", in.File, in.Line, reason), now
	if k.worked && !k.stopsCalls() {
		c.finish(Answer{Failure: reason})
	} else {
		k.doubted = append(k.doubted, doubtedCall{c, reason})
	}
}

func (p *Pool) worked() {
	p.crashes.worked, p.crashes.running = true, 0
	p.rejectDoubted()
}

func (p *Pool) rejectDoubted() {
	for _, c := range p.crashes.doubted {
		c.finish(Answer{Failure: c.reason})
		p.finishItem(c.item)
	}
	p.crashes.doubted = nil
}

// judgeCrashes decides on the doubted crashes once no call is left that could still succeed. It returns
// when to look again.
func (p *Pool) judgeCrashes(now time.Time) (due time.Time) {
	k := &p.crashes
	switch {
	case len(k.doubted) == 0 || p.running > 0:
	case k.stopsCalls():
		p.stop(&BrokenError{fmt.Sprintf("%s failed on %d records running, last on %s", p.Spec.Code, k.running, k.last)})
	case now.Sub(k.lastAt) < doubtFor:
		return k.lastAt.Add(doubtFor)
	default:
		p.rejectDoubted()
	}
	return due
}
