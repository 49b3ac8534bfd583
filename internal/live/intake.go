package live

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/trust"
)

const (
	// maxBody is what a stock NATS server takes in one message.
	maxBody = 1 << 20
	// maxLines bounds a request's updates, and with them the work and the answer that it can cause.
	maxLines = 10_000
	// maxListed bounds the reasons in an answer. Later lines are listed without theirs.
	maxListed = 1000
	// maxRequests and maxBodies bound the requests in progress, and the bytes that they hold.
	maxRequests = 4096
	maxBodies   = 32 << 20
	// commitWithin bounds wait=commit, beyond the time between flushes.
	commitWithin = 30 * time.Second
)

// answer is what became of a request. Its status is HTTP's, also over NATS.
type answer struct {
	Status   int       `json:"status"`
	Accepted int64     `json:"accepted"`
	Stale    int       `json:"stale,omitempty"`    // of those, how many had no higher version than their row
	Refused  []refusal `json:"refused,omitempty"`  // not in the journal
	Rejected []refusal `json:"rejected,omitempty"` // accepted, and then refused by the database
	Error    string    `json:"error,omitempty"`
}

type refusal struct {
	Line   int    `json:"line"`
	Reason string `json:"reason,omitempty"`
	Retry  bool   `json:"retry,omitempty"` // nothing is wrong with the update
}

func appendRefusal(refusals []refusal, r refusal) []refusal {
	if len(refusals) >= maxListed {
		r.Reason = ""
	}
	return append(refusals, r)
}

func failure(status int, format string, args ...any) *answer {
	return &answer{Status: status, Error: fmt.Sprintf(format, args...)}
}

var (
	unauthorized = failure(http.StatusUnauthorized, "send the token as Authorization: Bearer TOKEN")
	tooLarge     = failure(http.StatusRequestEntityTooLarge,
		"a request holds at most %d bytes and %d lines; send several", maxBody, maxLines)
	overloaded = failure(http.StatusServiceUnavailable, "too many requests are in progress")
	stopping   = failure(http.StatusServiceUnavailable, "the writer is stopping")
	badWait    = failure(http.StatusBadRequest, "wait takes only the value commit")
)

// request is the updates of one message. Once it is submitted, Writer.mu guards it.
type request struct {
	answer
	wait      bool
	held      int64 // its part of Writer.bodies
	parts     []*part
	open      int           // parts that are not committed
	journaled chan struct{} // closed once the journal has it, or has failed
	committed chan struct{}
}

// part is a request's updates for one table.
type part struct {
	chunk
	lineNumbers []int    // each update's line in the request
	request     *request // nil if an earlier process took it
	queue       *queue
}

// admit makes every check that needs no body, and counts a request as in progress until leave.
func (w *Writer) admit(authorization, wait string, size int64) (*request, *answer) {
	switch {
	case !trust.Bears(authorization, w.Token):
		return nil, unauthorized
	case wait != "" && wait != "commit":
		return nil, badWait
	case size > maxBody:
		return nil, tooLarge
	}
	r := &request{wait: wait != "", journaled: make(chan struct{})}
	if w.requests.Add(1) > maxRequests || !w.hold(r, size) {
		w.leave(r)
		return nil, overloaded
	}
	return r, nil
}

func (w *Writer) leave(r *request) {
	w.requests.Add(-1)
	w.hold(r, 0)
}

// hold sets the bytes that a request counts for, and reports whether there is room for them.
func (w *Writer) hold(r *request, size int64) bool {
	bodies := w.bodies.Add(size - r.held)
	r.held = size
	return bodies <= maxBodies
}

// submit checks a request's updates, and puts the good ones in line for the journal.
func (w *Writer) submit(r *request, body []byte) *answer {
	if bytes.Count(bytes.TrimSpace(body), []byte{'\n'}) >= maxLines {
		return tooLarge
	}
	parts := r.groupByTable(w.schema.Load(), bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(parts)+len(r.Refused) == 0 {
		return failure(http.StatusBadRequest, "the request is empty; send one JSON object on each line")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing {
		return stopping
	}
	for _, p := range parts {
		if reason := w.reserve(p); reason != "" {
			for _, line := range p.lineNumbers {
				r.Refused = appendRefusal(r.Refused, refusal{Line: line, Reason: reason, Retry: true})
			}
		} else {
			r.parts, r.Accepted = append(r.parts, p), r.Accepted+p.count
		}
	}
	w.counts.Refused += int64(len(r.Refused))
	r.open = len(r.parts)
	if r.open == 0 {
		close(r.journaled)
		return nil
	}
	if r.wait {
		r.committed = make(chan struct{})
	}
	w.arrivals <- r // it has room for every request in progress
	return nil
}

// groupByTable refuses the bad lines of a body, and groups the others by table.
func (r *request) groupByTable(s *schema, body []byte) (parts []*part) {
	byShard, place := map[string]*part{}, 0
	for line := range bytes.Lines(body) {
		place++
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		err := s.read(line, func(update *row.Row) error {
			if err := s.checkNamed(update.Cells); err != nil {
				return err
			}
			p := byShard[update.Shard]
			if p == nil {
				p = &part{chunk: chunk{shard: update.Shard}, request: r}
				byShard[p.shard], parts = p, append(parts, p)
			}
			p.lines = append(append(slices.Grow(p.lines, len(line)+1), line...), '\n')
			p.count, p.lineNumbers = p.count+1, append(p.lineNumbers, place)
			return nil
		})
		if err != nil {
			if line[0] != '{' || line[len(line)-1] != '}' { // a list, or an object over several lines
				err = fmt.Errorf("%w; send each update as one object on a line of its own", err)
			}
			r.Refused = appendRefusal(r.Refused, refusal{Line: place, Reason: err.Error()})
		}
	}
	return parts
}

// await returns the answer to a submitted request. caller ends once nobody waits for it.
func (w *Writer) await(caller context.Context, r *request) *answer {
	<-r.journaled
	w.hold(r, 0)
	if r.committed != nil {
		select {
		case <-r.committed:
		case <-caller.Done():
		case <-w.stopped:
		case <-time.After(w.Flush + commitWithin):
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	late := r.committed != nil && r.open > 0
	r.wait = false
	if late {
		for _, p := range r.parts {
			p.queue.waiters = slices.DeleteFunc(p.queue.waiters, func(other *part) bool { return other == p })
		}
		r.Error = "the accepted updates are safe in the journal, and not yet committed"
	}
	for _, refusals := range [][]refusal{r.Refused, r.Rejected} {
		slices.SortFunc(refusals, func(a, b refusal) int { return a.Line - b.Line })
	}
	switch {
	case r.Status != 0:
	case slices.ContainsFunc(r.Refused, func(r refusal) bool { return r.Retry }):
		r.Status = http.StatusServiceUnavailable
	case late:
		r.Status = http.StatusGatewayTimeout
	case len(r.Refused)+len(r.Rejected) > 0:
		r.Status = http.StatusUnprocessableEntity
	default:
		r.Status = http.StatusOK
	}
	return &r.answer
}
