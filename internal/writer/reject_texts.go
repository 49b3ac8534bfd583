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

// textsWithin bounds how long a transaction waits for the streamer. After that it frees its
// locks, and the batch is redone.
const textsWithin = 5 * time.Second

var errNoTexts = fmt.Errorf("the streamer did not send the text of rejected records; %w", db.ErrRedo)

// textRequests is a member's unanswered requests for records' text. It is safe for concurrent use.
type textRequests struct {
	mu      sync.Mutex
	last    int64
	waiting map[int64]chan *protocol.TextRequest
}

func (q *textRequests) open() (number int64, answer <-chan *protocol.TextRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[int64]chan *protocol.TextRequest{}
	}
	q.last++
	q.waiting[q.last] = make(chan *protocol.TextRequest, 1)
	return q.last, q.waiting[q.last]
}

// hear ends a request, with or without its texts.
func (q *textRequests) hear(answer *protocol.TextRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting := q.waiting[answer.Number]; waiting != nil {
		waiting <- answer
		delete(q.waiting, answer.Number)
	}
}

// fetchTexts implements job.Batch.FillTexts. It runs in the background.
func (m *member) fetchTexts(ctx context.Context, batch int64, rejects []job.Reject) error {
	number, answered := m.textRequests.open()
	defer m.textRequests.hear(&protocol.TextRequest{Number: number})
	request := &protocol.TextRequest{Member: m.link.Member, Number: number, Batch: batch}
	for _, r := range rejects {
		request.Rejects = append(request.Rejects, job.Reject{Source: r.Source, Line: r.Line})
	}
	ctx, cancel := context.WithTimeout(ctx, textsWithin)
	defer cancel()
	for ctx.Err() == nil {
		m.link.Tell(protocol.Message{TextRequest: request})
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
	return errNoTexts
}
