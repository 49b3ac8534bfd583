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
	var answer struct {
		Accepted int
		Error    string
		Refused  []struct {
			Line   int
			Reason string
			Retry  bool
		}
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswer))
	switch {
	case err != nil || json.Unmarshal(text, &answer) != nil: // such as a proxy's page
		return fmt.Errorf("%w: the answer was %s, and not the writer's", ErrUnacknowledged, reply.Status)
	case reply.StatusCode == http.StatusUnauthorized:
		return &RefusedError{Reason: "the token is wrong"}
	case answer.Accepted+len(answer.Refused) != r.lines:
		return fmt.Errorf("%w: %s: %s", ErrUnacknowledged, reply.Status, answer.Error)
	}
	r.refused = make(map[int]error, len(answer.Refused))
	for _, refusal := range answer.Refused {
		if r.refused[refusal.Line] = (&RefusedError{Reason: refusal.Reason}); refusal.Retry {
			r.refused[refusal.Line] = fmt.Errorf("%w: %s", ErrUnacknowledged, refusal.Reason)
		}
	}
	return nil
}
