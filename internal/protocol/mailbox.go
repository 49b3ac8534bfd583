package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/towline/towline/internal/bus"
)

// mailboxSize is how many messages from its own process may wait for a receiver. Any more go
// through NATS.
const mailboxSize = 4096

// address is one receiver within a run: a member, or Streamer.
type address struct {
	conn      *bus.Conn
	run, name string
}

// localMessage is a message whose body is shared with its sender. Neither side changes a body.
type localMessage struct{ head, body []byte }

// mailboxes holds a chan localMessage for each address in this process. Passing a message through a NATS
// server, even one in the same process, copies it four times.
var mailboxes sync.Map

// Listen hands a receiver's messages to handle, which may be called from two goroutines at once.
func Listen(conn *bus.Conn, run, name string, handle func(Message)) (stop func(), err error) {
	unsubscribe, err := Subscribe(conn, inbox(run, name), handle)
	if err != nil {
		return nil, err
	}
	at, mailbox := address{conn, run, name}, make(chan localMessage, mailboxSize)
	ctx, cancel := context.WithCancel(context.Background())
	mailboxes.Store(at, mailbox)
	go func() {
		for {
			select {
			case l := <-mailbox:
				if m, err := decode(l.head, l.body); err == nil {
					handle(m)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		mailboxes.Delete(at)
		cancel()
		unsubscribe()
	}, nil
}

// Tell sends m to one receiver. If pieces are given, they are its body.
func Tell(conn *bus.Conn, run, name string, m Message, pieces ...[]byte) error {
	found, _ := mailboxes.Load(address{conn, run, name})
	if mailbox, local := found.(chan localMessage); local {
		head, err := json.Marshal(m)
		if err != nil {
			return fmt.Errorf("encode a message: %w", err)
		}
		l := localMessage{head, m.Body}
		if len(pieces) == 1 {
			l.body = pieces[0]
		} else if len(pieces) > 1 {
			l.body = slices.Concat(pieces...)
		}
		select {
		case mailbox <- l:
			return nil
		default:
		}
	}
	return Publish(conn, inbox(run, name), m, pieces...)
}
