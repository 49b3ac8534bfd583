package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// maxBody is the writer's limit, and maxLines the most refusals that it explains in one answer.
	maxBody  = 1 << 20
	maxLines = 1000
	// maxSenders is how many requests are under way at once: one is synced while the next is checked.
	maxSenders = 2
	maxAnswer  = 4 << 20
)

// request is the updates that were sent while earlier requests were under way.
type request struct {
	body     []byte
	lines    int
	deadline time.Time // that of its last update

	done    chan struct{}
	err     error         // of the whole request
	refused map[int]error // by line
}

// post returns nil once the writer has acknowledged a line.
func (c *Client) post(ctx context.Context, line []byte) error {
	r, place := c.join(line)
	timeout := time.NewTimer(c.options.Timeout)
	defer timeout.Stop()
	select {
	case <-r.done:
		if r.err != nil {
			return r.err
		}
		return r.refused[place]
	case <-timeout.C:
		return fmt.Errorf("%w within %s", ErrUnacknowledged, c.options.Timeout)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnacknowledged, ctx.Err())
	}
}

// join adds a line to the next request, and returns its number there.
func (c *Client) join(line []byte) (*request, int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.waiting); n == 0 || c.waiting[n-1].lines == maxLines || len(c.waiting[n-1].body)+len(line) > maxBody {
		c.waiting = append(c.waiting, &request{done: make(chan struct{})})
	}
	r := c.waiting[len(c.waiting)-1]
	r.body, r.lines, r.deadline = append(r.body, line...), r.lines+1, time.Now().Add(c.options.Timeout)
	if c.senders < maxSenders {
		c.senders++
		go func() {
			for r := c.next(); r != nil; r = c.next() {
				r.err = c.send(r)
				close(r.done)
			}
		}()
	}
	return r, r.lines
}

// next returns a sender's next request, or ends the sender.
func (c *Client) next() (r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		c.senders--
		return nil
	}
	r, c.waiting[0], c.waiting = c.waiting[0], nil, c.waiting[1:]
	return r
}

func (c *Client) send(r *request) error {
	ctx, cancel := context.WithDeadline(context.Background(), r.deadline)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.options.URL, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	post.Header.Set("Authorization", "Bearer "+c.options.Token)
	post.Header.Set("Content-Type", "application/jsonl")
	reply, err := c.options.HTTP.Do(post)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnacknowledged, err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswer))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnacknowledged, err)
	}
	r.refused, err = readAnswer(reply.StatusCode, text, r.lines)
	return err
}

// readAnswer returns the refusals of a request's lines, by line. Only an answer that accounts for
// each line once acknowledges the others.
func readAnswer(status int, text []byte, lines int) (map[int]error, error) {
	var answer struct {
		Accepted int
		Error    string
		Refused  []struct {
			Line   int
			Reason string
			Retry  bool
		}
	}
	if json.Unmarshal(text, &answer) != nil { // such as a proxy's page
		return nil, fmt.Errorf("%w: the answer had status %d, and was not the writer's", ErrUnacknowledged, status)
	}
	if status == http.StatusUnauthorized {
		return nil, &RefusedError{Reason: "the token is wrong"}
	}
	refused := make(map[int]error, len(answer.Refused))
	for _, refusal := range answer.Refused {
		switch {
		case refusal.Line < 1 || refusal.Line > lines:
		case refusal.Retry:
			refused[refusal.Line] = fmt.Errorf("%w: %s", ErrUnacknowledged, refusal.Reason)
		default:
			refused[refusal.Line] = &RefusedError{Reason: refusal.Reason}
		}
	}
	if len(refused) != len(answer.Refused) || answer.Accepted != lines-len(refused) {
		return nil, fmt.Errorf("%w: status %d: %s", ErrUnacknowledged, status, answer.Error)
	}
	return refused, nil
}
