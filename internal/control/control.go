// Package control lets a person's command reach the programs of a cluster over NATS: to list and steer
// running jobs, and to read a ledger through a writer. It holds both ends of that exchange.
//
// A request names one of a few fixed actions. Its only text is a filter, which is compared with names
// and never run. A request may be lost or doubled, so each is repeated until it is answered.
//
// It may import bus, db, feeds/leases, job, ledger, protocol and secret.
package control

import (
	"context"
	"encoding/json"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/secret"
)

const (
	// repeatAfter is the first wait for a reply. It doubles, so that a large one gets through a slow link.
	repeatAfter = 300 * time.Millisecond
	// rollCall is how long everyone has to answer a request to all, which is sent three times in that time.
	rollCall = 1200 * time.Millisecond
	// heardReplies is how many replies may wait for a client. One more is dropped, and asked for again.
	heardReplies = 1024
)

// request goes to every job, or to every writer. Only the one that it names answers, if it names one.
type request struct {
	From   string `json:"from"` // the client's id
	Number int64  `json:"number"`
	To     string `json:"to,omitempty"`
	Order  *Order `json:"order,omitempty"`
	Query  query  `json:"query,omitzero"`
}

// reply answers the request of the same number.
type reply struct {
	From    string            `json:"from"`
	Number  int64             `json:"number"`
	Job     *Job              `json:"job,omitempty"`
	Answer  answer            `json:"answer,omitzero"`
	Failure *protocol.Failure `json:"failure,omitempty"`
}

// hearRequests hands on the requests on a subject that are for all, or for id.
func hearRequests(conn *bus.Conn, subject, id string, handle func(request)) (stop func(), err error) {
	return conn.Subscribe(subject, func(_ string, data []byte) {
		var r request
		if json.Unmarshal(data, &r) == nil && protocol.ValidID(r.From) && (r.To == "" || r.To == id) {
			handle(r)
		}
	})
}

// send masks a reply, and sends it to a client.
func (r reply) send(conn *bus.Conn, client string) {
	if data, err := json.Marshal(secret.MaskAll(r)); err == nil {
		_ = conn.Publish(protocol.Replies(client), data) // a client that hears nothing asks again
	}
}

// Client asks the programs on one connection. One goroutine uses it.
type Client struct {
	conn    *bus.Conn
	id      string
	number  int64
	replies chan reply
}

// NewClient returns a client that lasts as long as its connection.
func NewClient(conn *bus.Conn) (*Client, error) {
	c := &Client{conn: conn, id: protocol.NewID(), replies: make(chan reply, heardReplies)}
	_, err := conn.Subscribe(protocol.Replies(c.id), func(_ string, data []byte) {
		var r reply
		if json.Unmarshal(data, &r) != nil {
			return
		}
		select {
		case c.replies <- r:
		default:
		}
	})
	return c, err
}

// ask repeats a request for some time, and returns one reply from each who answered. A request that
// names its receiver returns with the first.
func (c *Client) ask(ctx context.Context, subject string, r request, within time.Duration) (map[string]reply, error) {
	c.number++
	r.From, r.Number = c.id, c.number
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	replies := map[string]reply{}
	over, repeat := time.After(within), time.After(0)
	for wait := repeatAfter; r.To == "" || len(replies) == 0; {
		select {
		case <-repeat:
			if err := c.conn.Publish(subject, data); err != nil {
				return nil, err
			}
			repeat, wait = time.After(wait), 2*wait
		case heard := <-c.replies:
			if heard.Number == r.Number || heard.Number == unasked && heard.From == r.To {
				replies[heard.From] = heard
			}
		case <-over:
			return replies, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return replies, nil
}
