package bus

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
)

const (
	// maxWhole is the most that is sent as one NATS message, whatever the server allows, so that
	// nothing waits long behind it.
	maxWhole = 1 << 20
	// maxPart is smaller still, so that even a slow link carries a part well within ackWait.
	maxPart = 256 << 10
)

var cursors = sync.Pool{New: func() any { return new(cursor) }}

// Publish sends one message: the pieces joined, maxMessage bytes at most. It keeps none of them.
// An error means that the message can never be sent. Losing it is no error, whether the link is
// down or the subscriber stopped reading.
//
// A message past a few MiB goes at its subscribers' pace, and Publish blocks meanwhile. Other
// goroutines' messages pass between its parts.
func (c *Conn) Publish(subject string, pieces ...[]byte) error {
	var total int64
	for _, piece := range pieces {
		total += int64(len(piece))
	}
	if total > maxMessage {
		return fmt.Errorf("a message of %d bytes is past the limit of %d MiB", total, maxMessage>>20)
	}
	l := c.link.Load()
	if !l.up.Load() {
		return nil
	}
	message, _ := cursors.Get().(*cursor)
	defer cursors.Put(message)
	message.pieces = slices.Clone(pieces) // reading uses them up

	var err error
	if limit := l.MaxPayload(); total <= min(limit, maxWhole) {
		err = l.Publish(subject, message.take(int(total)))
	} else if size := min(limit-partOverhead, maxPart); size >= minPart {
		err = l.publishParts(subject, part{Message: rand.Uint64(), Total: uint32(total), Size: uint32(size)}, message)
	} else {
		return fmt.Errorf("the NATS server's max_payload is %d bytes; raise it to at least %d",
			limit, minPart+partOverhead)
	}
	if errors.Is(err, nats.ErrBadSubject) || errors.Is(err, nats.ErrHeadersNotSupported) {
		return fmt.Errorf("publishing to %q: %w", subject, err)
	}
	if err != nil && l.up.Load() {
		c.log.Debug().Err(err).Str("subject", subject).Int64("bytes", total).Msg("dropped a message")
	}
	return nil
}

func (l *link) publishParts(subject string, p part, message *cursor) error {
	m := &nats.Msg{Subject: subject, Header: nats.Header{}}
	var pace *pacer
	if p.Total > window {
		acks, err := l.SubscribeSync(nats.NewInbox())
		if err != nil {
			return err
		}
		defer func() { _ = acks.Unsubscribe() }() // fails only on a broken link
		m.Reply, pace = acks.Subject, &pacer{acks: acks, ahead: window / p.Size, reached: map[uint64]uint32{}}
	}
	for ; p.Index < p.count(); p.Index++ {
		if pace != nil {
			if err := pace.wait(p.Index); err != nil {
				return err
			}
		}
		m.Header.Set(partHeader, p.encode())
		m.Data = message.take(p.length())
		if err := l.PublishMsg(m); err != nil {
			return err
		}
	}
	return nil
}

// cursor reads through pieces as if they were joined.
type cursor struct {
	pieces  net.Buffers
	scratch []byte
}

// take returns the next n bytes, which hold until the next call.
func (c *cursor) take(n int) []byte {
	c.scratch = slices.Grow(c.scratch[:0], n)[:n]
	_, _ = c.pieces.Read(c.scratch) // it has that many
	return c.scratch
}
