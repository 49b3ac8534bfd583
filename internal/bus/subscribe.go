package bus

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// handlerBacklog is how many bytes may wait for one handler before messages are dropped. It
// matches what the embedded server holds for a client.
const handlerBacklog = serverBacklog

// answerers names the queue group of those who answer a subject.
const answerers = "towline"

type subscription struct {
	subject, queue string
	receive        func(*link, *nats.Msg)
	stopped        atomic.Bool
	serial         sync.Mutex         // a broken link's last call may overlap the next link's first
	current        *nats.Subscription // guarded by Conn.mu
}

// Subscribe calls handle with each whole message on subject, which may have wildcards. Calls
// come one at a time, and handle owns data. While it runs, senders of large messages wait, and
// give up after a few seconds. stop does not wait for a call in progress.
func (c *Conn) Subscribe(subject string, handle func(subject string, data []byte)) (stop func(), err error) {
	id := rand.Uint64()
	return c.subscribe(&subscription{subject: subject, receive: func(l *link, m *nats.Msg) {
		header := m.Header.Get(partHeader)
		if header == "" {
			handle(m.Subject, m.Data)
			return
		}
		p, ok := decodePart(header, len(m.Data))
		if !ok {
			return
		}
		whole, taken := c.assembler.add(id, p, m.Data, time.Now())
		if taken && m.Reply != "" {
			_ = l.Publish(m.Reply, encodeAck(id, p.Index)) // the sender copes with a lost one
		}
		if whole != nil {
			handle(m.Subject, whole)
		}
	}})
}

// Request is one plain NATS message, as a client in any language sends it.
type Request struct {
	Data   []byte
	Header nats.Header
	// Reply answers the sender, if it asked for an answer and the link still stands. Any goroutine
	// may call it later.
	Reply func(data []byte)
}

// Answer is Subscribe for plain requests. Of all who answer a subject, NATS gives each request to one.
func (c *Conn) Answer(subject string, handle func(Request)) (stop func(), err error) {
	return c.subscribe(&subscription{subject: subject, queue: answerers, receive: func(_ *link, m *nats.Msg) {
		handle(Request{Data: m.Data, Header: m.Header, Reply: func(data []byte) {
			_ = m.Respond(data) // a sender that hears nothing asks again
		}})
	}})
}

func (c *Conn) subscribe(s *subscription) (stop func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.attach(c.link.Load()); err != nil {
		return nil, err
	}
	c.subscriptions[s] = struct{}{}
	return func() {
		s.stopped.Store(true)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.subscriptions, s)
		_ = s.current.Unsubscribe() // fails only where there is nothing left to undo
	}, nil
}

// attach subscribes on a link. A broken one is no error, since the next gets its turn.
func (s *subscription) attach(l *link) error {
	current, err := l.QueueSubscribe(s.subject, s.queue, func(m *nats.Msg) {
		s.serial.Lock()
		defer s.serial.Unlock()
		if !s.stopped.Load() {
			s.receive(l, m)
		}
	})
	if errors.Is(err, nats.ErrConnectionClosed) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("subscribing to %q: %w", s.subject, err)
	}
	_ = current.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, handlerBacklog) // fails only on a broken link
	s.current = current
	return nil
}
