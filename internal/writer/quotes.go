package writer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// quoteWithin bounds how long a transaction waits for the streamer. After that it frees its
// locks, and the batch is redone.
const quoteWithin = 5 * time.Second

var errNoQuote = fmt.Errorf("the streamer did not send the text of rejected records; %w", db.ErrRedo)

// quotes is a member's unanswered requests for records' text. It is safe for concurrent use.
type quotes struct {
	mu      sync.Mutex
	last    int64
	waiting map[int64]chan *protocol.Quote
}

func (q *quotes) open() (number int64, answer <-chan *protocol.Quote) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[int64]chan *protocol.Quote{}
	}
	q.last++
	q.waiting[q.last] = make(chan *protocol.Quote, 1)
	return q.last, q.waiting[q.last]
}

// hear ends a request, with or without its texts.
func (q *quotes) hear(answer *protocol.Quote) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting := q.waiting[answer.Number]; waiting != nil {
		waiting <- answer
		delete(q.waiting, answer.Number)
	}
}

// quote implements job.Batch.Quote. It runs beside the member.
func (m *member) quote(ctx context.Context, batch int64, rejects []job.Reject) error {
	number, answered := m.quotes.open()
	defer m.quotes.hear(&protocol.Quote{Number: number})
	request := &protocol.Quote{Member: m.link.Member, Number: number, Batch: batch}
	for _, r := range rejects {
		request.Rejects = append(request.Rejects, job.Reject{Source: r.Source, Line: r.Line})
	}
	ctx, cancel := context.WithTimeout(ctx, quoteWithin)
	defer cancel()
	for ctx.Err() == nil {
		m.link.Tell(protocol.Message{Quote: request})
		select {
		case answer := <-answered:
			for i, r := range answer.Rejects[:min(len(answer.Rejects), len(rejects))] {
				if r.Text != nil {
					rejects[i].Text = r.Text
				}
			}
			return nil
		case <-time.After(protocol.Heartbeat):
		case <-ctx.Done():
		}
	}
	return errNoQuote
}
