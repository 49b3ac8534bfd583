package bus

import "github.com/nats-io/nats.go"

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
	return c.subscribe(&subscription{subject: subject, answer: handle})
}

// answerers names the queue group of those who answer a subject.
const answerers = "towline"

func (s *subscription) request(m *nats.Msg) {
	s.serial.Lock()
	defer s.serial.Unlock()
	if !s.stopped.Load() {
		s.answer(Request{Data: m.Data, Header: m.Header, Reply: func(data []byte) {
			_ = m.Respond(data) // a sender that hears nothing asks again
		}})
	}
}
