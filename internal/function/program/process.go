package program

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/function/child"
)

// process is one running process of an instance, and the requests that it has been given.
type process struct {
	*child.Child
	ended chan struct{}

	given   int64 // requests
	records int64
	bytes   int64
	lines   int64 // answers

	echoes        bool
	held          map[int64]*request // with no answer yet, by what an echo names
	holding       int
	maxHeld       int        // the least of the held requests'
	inOrder       []*request // the held ones, as long as answers have come in order
	outOfOrder    bool       // they have not
	placedByOrder bool       // an answer without an echo has been placed by its position
	unproven      []*request // answered by position, which a later line may show to be wrong
	group         [][]byte   // with --per-group, the lines so far
	groupBytes    int

	closesAtOnce bool // its input is closed right after its first requests
	retiring     bool // it gets no more requests
	closed       bool
	silence      time.Duration // after which its input was closed, if that was the reason
	killedFor    string
	strayOutput  []string // what it printed that is no answer
	fault        error    // what they mean, if it does not turn out to have crashed

	started, reading, closedAt time.Time
	lastProgress               time.Time // when it last showed progress
	firstLine, lastLine        time.Time
	memory                     memory
}

func newProcess(c *child.Child, closesAtOnce bool) *process {
	now := time.Now()
	return &process{
		Child: c, ended: make(chan struct{}), held: map[int64]*request{},
		closesAtOnce: closesAtOnce, started: now, memory: memory{measured: now},
	}
}

func (p *process) hasRoomFor(r *request) bool {
	if r.last && r.maxHeld == 1 {
		return p.given == 0
	}
	return (r.maxHeld == 0 || p.holding < r.maxHeld) && (p.maxHeld == 0 || p.holding < p.maxHeld)
}

// hold files a request under its number, which the runner echoes, or else under its records' lines.
func (p *process) hold(r *request, byNumber bool, now time.Time) {
	if byNumber {
		p.held[r.number] = r
	} else {
		for _, in := range r.inputs {
			p.held[in.Line] = r
		}
	}
	if p.holding++; p.holding == 1 {
		p.lastProgress = now
	}
	if r.maxHeld > 0 {
		p.maxHeld = min(cmp.Or(p.maxHeld, r.maxHeld), r.maxHeld)
	}
	if !p.outOfOrder {
		p.inOrder = append(p.inOrder, r)
	}
}

func (p *process) release(r *request, byNumber bool) {
	if byNumber {
		delete(p.held, r.number)
	} else {
		for _, in := range r.inputs {
			delete(p.held, in.Line)
		}
	}
	p.holding--
	p.lines++
	if r.maxHeld > 0 {
		p.maxHeld = 0
		for _, other := range p.held {
			if other.maxHeld > 0 {
				p.maxHeld = min(cmp.Or(p.maxHeld, other.maxHeld), other.maxHeld)
			}
		}
	}
	if !p.outOfOrder && p.inOrder[0] == r {
		p.inOrder[0], p.inOrder = nil, p.inOrder[1:]
	} else {
		p.outOfOrder, p.inOrder = true, nil
	}
}

// unanswered returns the held requests in the order in which they were given.
func (p *process) unanswered() []*request {
	byNumber := func(a, b *request) int { return cmp.Compare(a.number, b.number) }
	return slices.Compact(slices.SortedFunc(maps.Values(p.held), byNumber))
}

func (p *process) closeInput(now time.Time) {
	if !p.closed {
		p.closed, p.retiring, p.closedAt = true, true, now
		p.CloseInput()
	}
}

func (p *process) killFor(reason string) {
	p.killedFor = cmp.Or(p.killedFor, reason)
	p.Kill()
}

// groupSize is the number of records in the input that it is working on, which is 1 without --per-group.
func (p *process) groupSize() int {
	if len(p.inOrder) == 0 {
		return 1
	}
	return bytes.Count(p.inOrder[0].inputs[0].JSON, []byte("\n")) + 1
}
