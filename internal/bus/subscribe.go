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

type subscription struct {
	id        uint64
	subject   string
	handle    func(subject string, data []byte)
	answer    func(Request) // in place of handle
	assembler *assembler
	stopped   atomic.Bool
	serial    sync.Mutex         // a broken link's last call may overlap the next link's first
	current   *nats.Subscription // guarded by Conn.mu
}

// Subscribe calls handle with each whole message on subject, which may have wildcards. Calls
// come one at a time, and handle owns data. While it runs, senders of large messages wait, and
// give up after a few seconds. stop does not wait for a call in progress.
func (c *Conn) Subscribe(subject string, handle func(subject string, data []byte)) (stop func(), err error) {
	return c.subscribe(&subscription{id: rand.Uint64(), subject: subject, handle: handle, assembler: &c.assembler})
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
	queue, receive := "", func(m *nats.Msg) { s.receive(l, m) }
	if s.answer != nil {
		queue, receive = answerers, s.request
	}
	current, err := l.QueueSubscribe(s.subject, queue, receive)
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

func (s *subscription) receive(l *link, m *nats.Msg) {
	data := m.Data
	if header := m.Header.Get(partHeader); header != "" {
		p, ok := decodePart(header, len(data))
		if !ok {
			return
		}
		if data, ok = s.assembler.add(s.id, p, data, time.Now()); ok && m.Reply != "" {
			_ = l.Publish(m.Reply, encodeAck(s.id, p.Index)) // the sender copes with a lost one
		}
		if data == nil {
			return
		}
	}
	s.serial.Lock()
	defer s.serial.Unlock()
	if !s.stopped.Load() {
		s.handle(m.Subject, data)
	}
}
