package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/row"
)

// A round is sent again after a wait that doubles between these, so that a large one gets through a slow link.
const firstResend, lastResend = time.Second, 16 * time.Second

// callLedger reaches the ledger's finished calls by way of the streamer. One round is under way at a time,
// and all that is asked meanwhile goes into the next, so that many calls share a commit.
type callLedger struct {
	link    *protocol.Link
	wake    chan struct{}
	replies chan protocol.Message

	mu   sync.Mutex
	next *round
}

type round struct {
	ops   row.List
	finds int
	found []row.Cells
	done  chan struct{}
}

func newCallLedger(link *protocol.Link) *callLedger {
	return &callLedger{
		link: link, wake: make(chan struct{}, 1), replies: make(chan protocol.Message, 4),
		next: &round{done: make(chan struct{})},
	}
}

// add returns the round that takes some ops, and the number of its finds before theirs.
func (l *callLedger) add(ops []job.CallOp, finds int) (r *round, first int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, first = l.next, l.next.finds
	r.ops = job.AppendCallOps(r.ops, ops)
	r.finds += finds
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return r, first
}

// Apply implements call.Ledger.
func (l *callLedger) Apply(ops []job.CallOp) <-chan struct{} {
	r, _ := l.add(ops, 0)
	return r.done
}

// Find implements call.Ledger.
func (l *callLedger) Find(ctx context.Context, keys []job.CallKey) ([][]byte, error) {
	r, first := l.add(opsFor(job.FindCall, keys), len(keys))
	select {
	case <-r.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if len(r.found) != r.finds {
		return nil, errors.New("the ledger's reply about finished calls is malformed")
	}
	answers := make([][]byte, len(keys))
	for i := range answers {
		answers[i] = r.found[first+i]
	}
	return answers, nil
}

func opsFor(action job.CallAction, keys []job.CallKey) []job.CallOp {
	ops := make([]job.CallOp, len(keys))
	for i, key := range keys {
		ops[i] = job.CallOp{Action: action, Key: key}
	}
	return ops
}

func (l *callLedger) hear(reply protocol.Message) {
	select {
	case l.replies <- reply:
	default: // it is asked for again
	}
}

func (l *callLedger) run(ctx context.Context) {
	for number := int64(1); ; number++ {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		r := l.next
		l.next = &round{done: make(chan struct{})}
		l.mu.Unlock()
		if len(r.ops) > 0 && !l.exchange(ctx, number, r) {
			return
		}
		r.ops = nil
		close(r.done)
	}
}

// exchange sends a round until it is answered, and reports whether ctx outlasted that.
func (l *callLedger) exchange(ctx context.Context, number int64, r *round) bool {
	id := &protocol.Round{Member: l.link.Member, Number: number}
	request := protocol.Message{Round: id, Body: r.ops}
	resend := time.NewTimer(0)
	defer resend.Stop()
	for wait := firstResend; ; {
		select {
		case <-resend.C:
			l.link.Tell(request)
			resend.Reset(wait)
			wait = min(2*wait, lastResend)
		case reply := <-l.replies:
			if reply.Round.Number == number {
				r.found, _ = row.List(reply.Body).Elements() // Find notices that some are missing
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
}
